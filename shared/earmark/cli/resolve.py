"""`earmark resolve`: an operator says what became of holds that nobody reported on."""

import sys
from typing import TYPE_CHECKING

import click

from earmark.cli import finding
from earmark.cli.finding import Filter, Found, filter_options, summary
from earmark.cli.operations import print_holds
from earmark.cli.options import json_option, pass_client
from earmark.cli.output import note, safe
from earmark.cli.resolving import Resolution, still_held
from earmark.client.errors import InvalidInput
from earmark.vocabulary import Effect

if TYPE_CHECKING:
    from earmark import Client

_LONGEST_REASON = 250
_SHOWN_BEFORE_ASKING = 20


def _reason(_: click.Context, __: click.Parameter, text: str) -> str:
    reason = " ".join(text.split())
    if not reason or len(reason) > _LONGEST_REASON or safe(reason) != reason:
        raise click.BadParameter(f"Say why, in 1 to {_LONGEST_REASON} printable characters.")
    return reason


@click.command()
@click.argument("budget", required=False)
@click.argument("operation_keys", metavar="[OPERATION_KEY]...", nargs=-1)
@click.option(
    "--as",
    "effect",
    type=click.Choice([Effect.OCCURRED.value, Effect.NONE.value], case_sensitive=False),
    required=True,
    help="occurred counts the money as spent. none frees it.",
)
@click.option("--reason", required=True, callback=_reason, help="Why, for the journal.")
@click.option("--amount", metavar="AMOUNT", help="What one named hold cost, if not what was held.")
@filter_options
@click.option("--all-budgets", is_flag=True, help="Look in every budget that your key covers.")
@click.option("--include-claimed", is_flag=True, help="Free holds even if their work was started.")
@click.option("--dry-run", is_flag=True, help="List what would be resolved, and change nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@json_option
@pass_client
def resolve(
    client: "Client",
    budget: str | None,
    operation_keys: tuple[str, ...],
    effect: str,
    reason: str,
    amount: str | None,
    only: Filter,
    all_budgets: bool,
    include_claimed: bool,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Settle holds that nobody reported on.

    Name the holds, or pick them with --older-than and confirm. The journal records the reason
    under your key's name.

    \b
      earmark resolve research job-7 --as occurred --reason "on invoice 17"
      earmark resolve research --older-than 1d --as none --reason "tool was down"
    """
    if all_budgets == (budget is not None):
        raise click.UsageError("Name one BUDGET, or give --all-budgets.")
    if operation_keys and only != Filter(None, None, None):
        raise click.UsageError("Name the holds or pick them with --older-than, not both.")
    if not operation_keys and only.older_than is None:
        raise click.UsageError("Name the holds, or pick them with --older-than.")
    if amount is not None and (len(operation_keys) != 1 or effect != Effect.OCCURRED):
        raise click.UsageError("--amount goes with --as occurred and exactly one named hold.")

    job = Resolution(client, Effect(effect), reason, include_claimed)
    if budget is not None and operation_keys:
        holds = job.named(budget, operation_keys, amount)
    else:
        holds = job.open_among(finding.holds(client, budget, only))
        if holds and not (yes or dry_run):
            _confirm(holds, job)
            # The question may have waited for hours.
            holds = job.open_among(still_held(client, holds))

    if dry_run:
        job.preview(holds, as_json)
    else:
        click.get_current_context().exit(job.carry_out(holds, as_json))


def _confirm(holds: list[Found], job: Resolution) -> None:
    verb = "free" if job.effect is Effect.NONE else "count as spent"
    if not sys.stdin.isatty():
        raise InvalidInput(
            f"This would {verb} {summary(holds)}, and there is no terminal to ask on. "
            "Nothing was changed. See them with --dry-run, or go ahead with --yes."
        )
    print_holds(holds[:_SHOWN_BEFORE_ASKING], job.client.now(), err=True)
    if len(holds) > _SHOWN_BEFORE_ASKING:
        note(f"... and {len(holds) - _SHOWN_BEFORE_ASKING:,} more, which --dry-run lists.")
    click.confirm(f"{verb.capitalize()} {summary(holds)}?", abort=True, err=True)
