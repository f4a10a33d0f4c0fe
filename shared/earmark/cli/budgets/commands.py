"""`earmark budgets` and `earmark delegate`."""

from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from earmark.cli.budgets.expiry import from_now, send_repeatably
from earmark.cli.budgets.limit_output import print_limits
from earmark.cli.budgets.rule_options import CLEARABLE, rule_options
from earmark.cli.common.failures import repeatable_under
from earmark.cli.common.options import (
    amount_argument,
    json_option,
    label_option,
    operation_key_option,
    pass_client,
)
from earmark.cli.common.output import print_fields, print_json, print_list
from earmark.cli.common.periods import period_in_words, period_options
from earmark.cli.keys import print_secret
from earmark.client.amounts import format_amount
from earmark.definitions import Status

if TYPE_CHECKING:
    from earmark import Client
    from earmark.wire.answers import Budget


@click.group()
def budgets() -> None:
    """Create, read, change, freeze and close budgets."""


@budgets.command()
@click.argument("budget")
@amount_argument("limit")
@click.option("--unit", help="What to count in, if not millionths: GBP for pence, or USD/4.")
@period_options("in UTC")
@rule_options
@json_option
@pass_client
def create(
    client: Client, budget: str, limit: str, rules: dict[str, Any], as_json: bool, **fixed: Any
) -> None:
    """Create a budget with a LIMIT such as 50 USD or 100000 tokens.

    The unit and the period cannot be changed later.
    """
    created = send_repeatably(
        client,
        rules,
        lambda terms: client.create_budget(budget, limit, **fixed, **terms),
        lambda: datetime.fromisoformat(next(iter(client.journal(budget, page_size=1))).at),
    )
    _print(created, as_json)


@budgets.command("list")
@json_option
@pass_client
def list_budgets(client: Client, as_json: bool) -> None:
    """List the budgets that your key covers."""

    def row(budget: Budget) -> list[object]:
        totals = (budget.limit, budget.consumed, budget.reserved, budget.available)
        amounts = [format_amount(total, budget.unit) for total in totals]
        return [budget.id, _status(budget), *amounts, budget.resets_at]

    headings = ["budget", "status", ">limit", ">spent", ">held", ">available", "resets"]
    print_list(client.budgets(), as_json, headings, row, "There are no budgets.")


@budgets.command()
@click.argument("budget")
@json_option
@pass_client
def show(client: Client, budget: str, as_json: bool) -> None:
    """Show a budget's balance and terms."""
    _print(client.budget(budget), as_json)


@budgets.command("set")
@click.argument("budget")
@click.option("--limit", metavar="AMOUNT", help="The new limit.")
@rule_options
@click.option(
    "--clear",
    type=click.Choice(list(CLEARABLE)),
    multiple=True,
    help="Remove a rule. Alerts go back to 80,100.",
)
@json_option
@pass_client
def set_terms(
    client: Client,
    budget: str,
    limit: str | None,
    rules: dict[str, Any],
    clear: tuple[str, ...],
    as_json: bool,
) -> None:
    """Change a budget's limit or rules.

    What you leave out stays as it is. --allow replaces the whole list.
    """
    rules = from_now(client, rules)
    for rule in clear:
        if CLEARABLE[rule] in rules:
            raise click.UsageError(f"The rule {rule} cannot be both set and cleared.")
    terms: dict[str, Any] = rules | {CLEARABLE[rule]: None for rule in clear}
    if limit is not None:
        terms["limit"] = limit
    if not terms:
        raise click.UsageError("Name something to change, such as --limit '100 USD'.")
    _print(client.change_budget(budget, **terms), as_json)


@budgets.command()
@click.argument("budget")
@json_option
@pass_client
def freeze(client: Client, budget: str, as_json: bool) -> None:
    """Deny every new request and claim, also in sub-budgets. Holds stay.

    Freezing a closed budget stops its open permits from being claimed.
    """
    _print(client.freeze(budget), as_json)


@budgets.command()
@click.argument("budget")
@json_option
@pass_client
def unfreeze(client: Client, budget: str, as_json: bool) -> None:
    """Permit requests again. A closed budget stays closed."""
    _print(client.unfreeze(budget), as_json)


@budgets.command()
@click.argument("budget")
@json_option
@pass_client
def close(client: Client, budget: str, as_json: bool) -> None:
    """Stop new permits for good.

    A sub-budget gives back what it has not used. To pause a budget, freeze it.
    """
    _print(client.close_budget(budget), as_json)


@click.command()
@click.argument("budget")
@click.argument("name")
@amount_argument("limit")
@operation_key_option
@label_option("Add this label to the delegation, and to all that the sub-budget spends.")
@rule_options
@json_option
@pass_client
def delegate(
    client: Client,
    budget: str,
    name: str,
    limit: str,
    operation_key: str | None,
    labels: dict[str, str] | None,
    rules: dict[str, Any],
    as_json: bool,
) -> None:
    """Hand part of a budget to another agent.

    Holds LIMIT on BUDGET, and creates BUDGET.NAME with an agent key of its own.
    """
    with repeatable_under("--operation-key", operation_key) as key:
        made = send_repeatably(
            client,
            rules,
            lambda terms: client.delegate(
                budget, name, limit, operation_key=key, labels=labels, **terms
            ),
            lambda: client.operation(budget, key).decided_at,
        )
    if as_json:
        print_json(made)
    else:
        print_secret(made.key, _fields(made.budget))


def _print(budget: Budget, as_json: bool) -> None:
    if as_json:
        print_json(budget)
        return
    print_fields(_fields(budget))
    if budget.limits:
        click.echo()
        print_limits(budget)


def _fields(budget: Budget) -> dict[str, object]:
    money, period = partial(format_amount, unit=budget.unit), budget.period
    return {
        "Budget": budget.id,
        "Status": _status(budget),
        "Limit": money(budget.limit),
        "Spent": money(budget.consumed),
        "Held": money(budget.reserved),
        "Available": money(budget.available),
        "Period": period and period_in_words(period.every, period.time_zone),
        "Resets": budget.resets_at,
        "Max amount": None if budget.max_amount is None else money(budget.max_amount),
        "Approval above": None if budget.approval_above is None else money(budget.approval_above),
        "Allows": "nothing" if budget.allowed_resources == [] else budget.allowed_resources,
        "Expires": budget.expires_at,
        "Alerts at": [f"{percent}%" for percent in budget.alert_at] or "never",
        "Labels": budget.labels or None,
        "Unit": budget.unit,
        "Revision": budget.state_revision,
    }


def _status(budget: Budget) -> str:
    expired = budget.expires_at is not None and budget.expires_at <= datetime.now(UTC)
    status = "expired" if expired and budget.status is Status.ACTIVE else budget.status
    also = {"frozen": budget.frozen and status != Status.FROZEN, "saturated": budget.saturated}
    return ", ".join([status, *(word for word, applies in also.items() if applies)])
