"""`earmark limits`: a budget's named limits, and their members' own limits."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from earmark.cli.budgets.limit_output import print_balance, print_limit, print_limits
from earmark.cli.budgets.limit_terms import counted_in_words, counts_of, read_counted, read_per
from earmark.cli.budgets.rule_options import resource_list
from earmark.cli.common.failures import refusal
from earmark.cli.common.options import amount_argument, json_option, pass_client, read_name
from earmark.cli.common.output import print_json, print_list
from earmark.cli.common.periods import period_options
from earmark.client.errors import Conflict
from earmark.definitions import Code, Counts, Mode

if TYPE_CHECKING:
    from earmark import Client, Limit
    from earmark.wire.answers import Budget, BudgetLimit

# How often an edit is worked out afresh because another admin's change came first.
_ATTEMPTS = 5

_mode_option = click.option(
    "--mode",
    type=click.Choice([mode.value for mode in Mode], case_sensitive=False),
    help="watch counts and alerts, and denies nothing.",
)
_resource_option = click.option(
    "--resource",
    "resources",
    multiple=True,
    callback=resource_list,
    help="Apply only to this resource, or a prefix ending in *. Repeat it for more.",
)


@click.group()
def limits() -> None:
    """Add, read, change and remove a budget's named limits.

    A request has to fit every limit that applies to it, and the budget's own.
    """


@limits.command()
@click.argument("budget")
@click.argument("name", type=read_name)
@amount_argument("limit")
@period_options("where the budget's does")
@click.option(
    "--per", metavar="LABEL", help="Count apart by this label, or agent, resource or request."
)
@click.option(
    "--counts",
    type=click.Choice([counts.value for counts in Counts], case_sensitive=False),
    help="What it counts, if LIMIT does not say.",
)
@_resource_option
@_mode_option
@json_option
@pass_client
def add(
    client: Client,
    budget: str,
    name: str,
    limit: str,
    every: str | None,
    time_zone: str | None,
    per: str | None,
    counts: str | None,
    resources: list[str] | None,
    mode: str | None,
    as_json: bool,
) -> None:
    """Add a LIMIT such as 50 USD or 100 calls, which counts from now.

    Its period, what it is per and what it counts cannot be changed later.
    """
    from earmark import Limit

    def with_limit(read: Budget) -> list[Limit]:
        its_counts = counts or counts_of(limit, read.unit)
        budgets_zone = read.period.time_zone if read.period and every else "UTC"
        terms: dict[str, Any] = {
            "every": every,
            "time_zone": time_zone or budgets_zone,
            "per": None if per is None else read_per(per, every is not None),
            "counts": its_counts,
            "resources": resources,
            "mode": mode or Mode.ENFORCE,
        }
        new, now = Limit(name, read_counted(limit, its_counts, read.unit), **terms), _limits(read)
        if new in now:
            return now
        if any(each.name == name for each in now):
            raise refusal(
                409,
                Code.LIMIT_FIXED,
                f"Budget '{budget}' has a limit '{name}' with other terms. Nothing was changed. "
                "Change it with `earmark limits set`, or choose another name.",
            )
        return [*now, new]

    _print_limit(_edit(client, budget, with_limit), name, as_json)


@limits.command("list")
@click.argument("budget")
@json_option
@pass_client
def list_limits(client: Client, budget: str, as_json: bool) -> None:
    """List a budget's named limits."""
    print_limits(client.budget(budget), as_json)


@limits.command()
@click.argument("budget")
@click.argument("name")
@click.option("--member", metavar="VALUE", help="Show where this member stands: acme.")
@json_option
@pass_client
def show(client: Client, budget: str, name: str, member: str | None, as_json: bool) -> None:
    """Show a limit, or where one of its members stands."""
    if member is None:
        _print_limit(client.budget(budget), name, as_json)
    else:
        print_balance(client.balance(budget, name, member), as_json)


@limits.command("set")
@click.argument("budget")
@click.argument("name")
@click.option("--limit", metavar="AMOUNT", help="The new amount.")
@_resource_option
@click.option("--all-resources", is_flag=True, help="Apply to every resource again.")
@_mode_option
@json_option
@pass_client
def set_terms(
    client: Client,
    budget: str,
    name: str,
    limit: str | None,
    all_resources: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Change a limit's amount, resources or mode. Its totals stay."""
    terms = {term: new for term, new in options.items() if new is not None}
    if all_resources:
        if "resources" in terms:
            raise click.UsageError("Give --resource or --all-resources, not both.")
        terms["resources"] = None
    if not terms and limit is None:
        raise click.UsageError("Name something to change, such as --limit '100 USD'.")

    def changed(read: Budget) -> list[Limit]:
        counts = _named(read, name).counts
        if limit is not None:
            terms["limit"] = read_counted(limit, counts, read.unit)
        return [replace(each, **terms) if each.name == name else each for each in _limits(read)]

    _print_limit(_edit(client, budget, changed), name, as_json)


@limits.command()
@click.argument("budget")
@click.argument("name")
@json_option
@pass_client
def remove(client: Client, budget: str, name: str, as_json: bool) -> None:
    """Remove a limit, with its totals and its members' own limits.

    One that is added again starts from nothing. To pause it, set its mode to watch.
    """

    def without_limit(read: Budget) -> list[Limit]:
        gone = _named(read, name)
        return [each for each in _limits(read) if each.name != gone.name]

    _edit(client, budget, without_limit)
    if as_json:
        print_json({"budget": budget, "name": name, "removed": True})
    else:
        click.echo(f"Removed limit '{name}', with its totals and its members' own limits.")


@limits.command()
@click.argument("budget")
@click.argument("name")
@json_option
@pass_client
def members(client: Client, budget: str, name: str, as_json: bool) -> None:
    """List the members that have a limit of their own."""
    read = client.budget(budget)
    counts = _named(read, name).counts
    print_list(
        client.member_limits(budget, name),
        as_json,
        ["member", ">own limit"],
        lambda each: [each.member, counted_in_words(each.own_limit, counts, read.unit)],
        "No member has a limit of its own.",
    )


@limits.command("set-member")
@click.argument("budget")
@click.argument("name")
@click.argument("member")
@amount_argument("limit")
@json_option
@pass_client
def set_member(
    client: Client, budget: str, name: str, member: str, limit: str, as_json: bool
) -> None:
    """Give one member a LIMIT of its own. 0 blocks it."""
    print_balance(client.set_member_limit(budget, name, member, limit), as_json)


@limits.command("clear-member")
@click.argument("budget")
@click.argument("name")
@click.argument("member")
@json_option
@pass_client
def clear_member(client: Client, budget: str, name: str, member: str, as_json: bool) -> None:
    """Give one member the limit's usual amount again."""
    print_balance(client.set_member_limit(budget, name, member, None), as_json)


def _edit(client: Client, budget: str, edit: Callable[[Budget], list[Limit]]) -> Budget:
    """Reads the limits, edits them and writes them back, without undoing another's change."""
    for _ in range(_ATTEMPTS):
        read = client.budget(budget)
        if (edited := edit(read)) == _limits(read):
            return read
        try:
            return client.change_budget(budget, limits=edited, supersedes=read.limit_digest)
        except Conflict as conflict:
            if conflict.code != Code.TERMS_CHANGED:
                raise
            last_conflict = conflict
    raise last_conflict


def _limits(budget: Budget) -> list[Limit]:
    from earmark import Limit

    def terms(shown: BudgetLimit) -> dict[str, Any]:
        others = shown.model_dump(include={"per", "counts", "resources", "mode"})
        return others | dict(shown.period or {})

    return [Limit(shown.name, shown.limit, **terms(shown)) for shown in budget.limits]


def _named(budget: Budget, name: str) -> BudgetLimit:
    for limit in budget.limits:
        if limit.name == name:
            return limit
    names = ", ".join(limit.name for limit in budget.limits) or "none"
    detail = f"Budget '{budget.id}' has no limit '{name}'. Nothing was changed. It has {names}."
    raise refusal(404, Code.NOT_FOUND, detail)


def _print_limit(budget: Budget, name: str, as_json: bool) -> None:
    print_limit(budget, _named(budget, name), as_json)
