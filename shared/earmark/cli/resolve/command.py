"""`earmark resolve`: an operator says what became of holds that nobody reported on."""

import sys
from datetime import UTC, timedelta
from typing import TYPE_CHECKING

import click

from earmark.cli.common.options import json_option, pass_client, reason_option
from earmark.cli.common.output import note
from earmark.cli.holds import search
from earmark.cli.holds.listing import print_holds
from earmark.cli.holds.search import Filter, Found, filter_options, summary
from earmark.cli.resolve.resolution import Resolution, still_held
from earmark.client.errors import InvalidInput
from earmark.definitions import Effect
from earmark.digest import digest

if TYPE_CHECKING:
    from earmark import Client

_SHOWN_BEFORE_ASKING = 20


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
@reason_option
@click.option("--amount", metavar="AMOUNT", help="What one named hold cost, if not what was held.")
@click.option("--each", metavar="AMOUNT", help="What every one of the holds cost.")
@click.option("--total", metavar="AMOUNT", help="What they cost together, to share among them.")
@filter_options
@click.option("--all-budgets", is_flag=True, help="Look in every budget that your key covers.")
@click.option("--include-claimed", is_flag=True, help="Free holds even if their work was started.")
@click.option("--dry-run", is_flag=True, help="List what would be resolved, and change nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@json_option
@pass_client
def resolve(
    client: Client,
    budget: str | None,
    operation_keys: tuple[str, ...],
    effect: str,
    reason: str,
    amount: str | None,
    each: str | None,
    total: str | None,
    only: Filter,
    all_budgets: bool,
    include_claimed: bool,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Settle holds that nobody reported on.

    Name the holds, or pick them with --older-than or --before and confirm. The journal records
    the reason under your key's name. --total is shared in proportion to what each holds.

    \b
      earmark resolve research job-7 --as occurred --reason "on invoice 17"
      earmark resolve research --older-than 1d --as none --reason "tool was down"
      earmark resolve research --before 2030-02-01T00:00Z --as occurred \\
        --total "81.20 USD" --reason "January's invoice"
    """
    if all_budgets == (budget is not None):
        raise click.UsageError("Name one BUDGET, or give --all-budgets.")
    if operation_keys and only != Filter():
        raise click.UsageError("Name the holds or pick them with --older-than, not both.")
    if not operation_keys and only.older_than is None and only.before is None:
        raise click.UsageError("Name the holds, or pick them with --older-than or --before.")
    costs = [cost for cost in (amount, each, total) if cost is not None]
    if len(costs) > 1 or (costs and effect != Effect.OCCURRED):
        raise click.UsageError("Give one of --amount, --each and --total, with --as occurred.")
    if amount is not None and len(operation_keys) != 1:
        raise click.UsageError("--amount is for one named hold. For more, give --each or --total.")
    if total is not None and not operation_keys:
        _require_fixed_selection(client, only)

    each = each if amount is None else amount
    job = Resolution(client, Effect(effect), reason, include_claimed, each, total)
    if budget is not None and operation_keys:
        holds = job.named(budget, operation_keys)
    else:
        selection = _selection(budget, only)
        holds = job.picked(search.holds(client, budget, only), selection)
        if holds and not (yes or dry_run):
            _confirm(holds, job)
            # The question may have waited for hours.
            holds = job.picked(still_held(client, holds), selection)

    if dry_run:
        job.preview(holds, as_json)
    else:
        click.get_current_context().exit(job.carry_out(holds, as_json))


def _require_fixed_selection(client: Client, only: Filter) -> None:
    """Refuses options by which a repeat would pick newer holds, and count the total again."""
    client.health()
    now = client.now()
    if only.older_than is None and only.before is not None and only.before <= now:
        return
    cut_off = now - (only.older_than or timedelta())
    raise click.UsageError(
        "With --total, pick the holds by a time that has passed, so that a repeat cannot share it "
        f"among newer ones: give --before {cut_off.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ} and no "
        "--older-than."
    )


def _selection(budget: str | None, only: Filter) -> str:
    before = only.before and only.before.timestamp()
    return digest([budget, before, only.agent, only.resource, only.labels])[:16]


def _confirm(holds: list[Found], job: Resolution) -> None:
    verb = "free" if job.effect is Effect.NONE else "count as spent"
    what = summary(holds) + job.cost_in_words(holds)
    if not sys.stdin.isatty():
        raise InvalidInput(
            f"This would {verb} {what}, and there is no terminal to ask on. "
            "Nothing was changed. See them with --dry-run, or go ahead with --yes."
        )
    print_holds(holds[:_SHOWN_BEFORE_ASKING], job.client.now(), err=True, costs=job.costs)
    if len(holds) > _SHOWN_BEFORE_ASKING:
        note(f"... and {len(holds) - _SHOWN_BEFORE_ASKING:,} more, which --dry-run lists.")
    click.confirm(f"{verb.capitalize()} {what}?", abort=True, err=True)
