"""`earmark journal`."""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import lru_cache, partial
from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from earmark.cli.budgets.limit_terms import counted_in_words, denial_in_words, limit_in_words
from earmark.cli.common.journal_pages import PAGE_ENTRIES
from earmark.cli.common.options import json_option, pass_client
from earmark.cli.common.output import cell, print_array, print_table
from earmark.cli.common.periods import period_in_words
from earmark.client.amounts import format_amount

if TYPE_CHECKING:
    from earmark import Client
    from earmark.wire.answers import Budget, JournalEntry


@click.command()
@click.argument("budget")
@click.option("--from", "start", type=click.IntRange(1), metavar="N", help="Start at revision N.")
@click.option("--last", type=click.IntRange(1), metavar="N", help="Only the newest N entries.")
@json_option
@pass_client
def journal(
    client: Client, budget: str, start: int | None, last: int | None, as_json: bool
) -> None:
    """List every change to a budget, oldest first, with the totals after each."""
    if start and last:
        raise click.UsageError("Give --from or --last, not both.")
    entries: Iterable[JournalEntry] = client.journal(budget, start=start)
    if last:
        newest = client.journal(budget, newest_first=True, page_size=min(last, PAGE_ENTRIES))
        entries = reversed(list(islice(newest, min(last, 2**53))))
    if as_json:
        print_array(entries)
        return
    wording = _BudgetWording(client.budget(budget))

    def row(entry: JournalEntry) -> list[object]:
        members, totals = entry.model_extra or {}, entry.totals
        return [
            entry.state_revision,
            datetime.fromisoformat(entry.at),
            entry.kind,
            wording.money(totals.consumed),
            wording.money(totals.reserved),
            members.get("agent") or members.get("observer") or members.get("by"),
            members.get("operationKey"),
            _what(entry.kind, members, wording),
        ]

    headings = [">rev", "at", "kind", ">spent", ">held", "by", "operation", "what"]
    print_table(headings, map(row, entries), "There are no entries from that revision on.")


def _what(kind: str, members: dict[str, Any], wording: _BudgetWording) -> list[str]:
    money = wording.money
    match kind:
        case "decision":
            asked = money(members["consumption"]["requested"])
            why = map(members.get, ("reason", "limitName", "member"))
            by = members.get("reviewBy")
            watching = " and ".join(members.get("wouldDenyBy", ()))
            parts = [
                f"{members['decision']} {asked} for {members['resource']}",
                cell(members["labels"]) if "labels" in members else "",
                denial_in_words(*why) if "reason" in members else "",
                watching and f"{watching} would deny",
                f"review by {cell(datetime.fromisoformat(by))}" if by else "",
            ]
        case "observation":
            cost = f" {money(members['amount'])}" if "amount" in members else ""
            reason = members.get("evidence", {}).get("reason", "")
            parts = [members["effect"] + cost, *members["operation"]["flags"], str(reason)]
        case "review":
            parts = [members["verdict"], members.get("reason", "")]
        case "refund":
            parts = [money(members["amount"]), members["reason"]]
        case "sub_budget":
            parts = [members["subBudget"], members["operation"]["state"]]
        case "created" | "terms":
            parts = [wording.term(name, value) for name, value in members["terms"].items()]
        case "member_limit":
            own_limit = wording.own_limit(members["limitName"], members.get("ownLimit"))
            parts = [f"limit {members['limitName']}", f"member {members['member']}: {own_limit}"]
        case _:
            parts = [members.get("cause", ""), "frozen" if members.get("frozen") else ""]
    return [part for part in parts if part]


class _BudgetWording:
    """Puts one budget's amounts and terms into words."""

    def __init__(self, budget: Budget) -> None:
        self._unit = budget.unit
        self.money: Callable[[int], str] = lru_cache(partial(format_amount, unit=budget.unit))
        # What each named limit counts. It is learnt from `terms` as the entries go by.
        self._counts = {limit.name: limit.counts for limit in budget.limits}

    def own_limit(self, limit_name: str, amount: int | None) -> str:
        if amount is None:
            return "default"
        counts = self._counts.get(limit_name)
        return counted_in_words(amount, counts, self._unit) if counts else f"{amount:,}"

    def term(self, name: str, value: Any) -> str:
        from earmark.wire.requests import Limit

        match name:
            case "id" | "unit":
                return ""
            case "status":
                return str(value)
            case "frozen":
                return name
            case "limit" | "maxAmount" | "approvalAbove":
                return f"{name} {self.money(value)}"
            case "period":
                return period_in_words(value["every"], value["timeZone"])
            case "limits":
                limits = [Limit.model_validate(each) for each in value]
                self._counts = {limit.name: limit.counts for limit in limits}
                each = (f"{limit.name}: {limit_in_words(limit, self._unit)}" for limit in limits)
                return f"limits [{'; '.join(each)}]"
            case _:
                return f"{name} {value}"
