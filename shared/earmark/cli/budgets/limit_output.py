"""Prints named limits and where their members stand."""

from typing import TYPE_CHECKING

from earmark.cli.budgets.limit_terms import counted_in_words, limit_in_words
from earmark.cli.common.output import note, print_fields, print_json, print_list
from earmark.definitions import Mode

if TYPE_CHECKING:
    from earmark.wire.answers import Balance, Budget, BudgetLimit


def print_limits(budget: Budget, as_json: bool = False) -> None:
    def row(limit: BudgetLimit) -> list[object]:
        totals = _totals(limit, budget.unit).values()
        return [limit.name, *totals, limit.resets_at, limit_in_words(limit, budget.unit)]

    headings = ["limit", ">spent", ">held", ">available", "resets", "terms"]
    print_list(budget.limits, as_json, headings, row, "It has no named limits.")


def print_limit(budget: Budget, limit: BudgetLimit, as_json: bool) -> None:
    if as_json:
        print_json(limit)
        return
    terms = {"Name": limit.name, "Limit": limit_in_words(limit, budget.unit)}
    times = {"Resets": limit.resets_at, "Counts since": limit.since}
    print_fields(terms | _totals(limit, budget.unit) | times)
    if limit.per:
        command = f"earmark limits show {budget.id} {limit.name} --member VALUE"
        note(f"For one {limit.per}'s totals: {command}")


def print_balance(balance: Balance, as_json: bool) -> None:
    if as_json:
        print_json(balance)
        return
    limit = counted_in_words(balance.limit, balance.counts, balance.unit)
    print_fields(
        {
            "Name": balance.name,
            "Member": balance.member,
            "Limit": limit if balance.own_limit is None else f"{limit} (its own)",
            "Mode": balance.mode if balance.mode is Mode.WATCH else None,
            **_totals(balance, balance.unit),
            "Resets": balance.resets_at,
            "Counts since": balance.since,
        }
    )


def _totals(shown: BudgetLimit | Balance, unit: str) -> dict[str, object]:
    totals = {"Spent": shown.consumed, "Held": shown.reserved, "Available": shown.available}
    return {
        label: None if total is None else counted_in_words(total, shown.counts, unit)
        for label, total in totals.items()
    }
