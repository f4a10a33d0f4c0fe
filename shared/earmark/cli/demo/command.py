"""`earmark demo`: the failures that Earmark exists to prevent, played against a live stack."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from earmark.cli.common.failures import Exit
from earmark.cli.common.options import json_option
from earmark.cli.common.output import note, print_json, safe
from earmark.client.errors import EarmarkError

if TYPE_CHECKING:
    from earmark.local import Stack

Story = Callable[["Stack", Callable[[str], None]], bool]


@click.command()
@json_option
def demo(as_json: bool) -> None:
    """Watch a race and a lost reply fail to break a limit.

    Starts a stack of its own on this machine and never contacts AWS. Every figure is read from
    that stack over HTTP. Exits 0 only if every failure was prevented.
    """
    from earmark.local import Stack, StackError, gateway

    note("Starting Earmark on this machine, with its data in memory ...")
    try:
        with Stack(gateway_port=None if gateway.missing() else 0) as stack:
            played = [_play(title, story, stack, as_json) for title, story in stories().items()]
    except StackError as error:
        raise click.ClickException(str(error)) from error
    prevented = sum(story["prevented"] for story in played)
    if as_json:
        print_json({"prevented": prevented == len(played), "stories": played})
    else:
        click.echo(f"\n{prevented} of {len(played)} failures were prevented.")
    if prevented < len(played):
        click.get_current_context().exit(Exit.FAILED)


def stories() -> dict[str, Story]:
    from earmark.cli.demo import gateway_story, ledger_stories, proxy_story
    from earmark.local import gateway

    found: dict[str, Story] = {
        "The race": ledger_stories.race,
        "The lost reply": ledger_stories.lost_reply,
    }
    if not gateway.missing():
        found["The runaway agent"] = proxy_story.story
        found["The hired agent"] = gateway_story.story
    return found


def _play(title: str, story: Story, stack: Stack, as_json: bool) -> dict[str, Any]:
    lines = []

    def say(line: str) -> None:
        lines.append(line)
        if not as_json:
            click.echo(f"  {safe(line)}")

    if not as_json:
        click.secho(f"\n{title}", bold=True)
    try:
        prevented = story(stack, say)
    except EarmarkError as error:
        say(f"The story stopped: {error}")
        prevented = False
    if not as_json:
        verdict, colour = ("Prevented.", "green") if prevented else ("NOT PREVENTED.", "red")
        click.secho(f"  {verdict}", fg=colour)
    return {"title": title, "prevented": prevented, "lines": lines}
