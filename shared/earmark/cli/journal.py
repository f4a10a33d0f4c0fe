"""`earmark journal`."""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import lru_cache, partial
from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from earmark.cli.finding import PAGE_SIZE
from earmark.cli.options import json_option, pass_client
from earmark.cli.output import print_array, print_table
from earmark.client.amounts import format_amount

if TYPE_CHECKING:
    from earmark import Client
    from earmark.wire.answers import JournalEntry

Money = Callable[[int], str]


@click.command()
@click.argument("budget")
@click.option("--from", "start", type=click.IntRange(1), metavar="N", help="Start at revision N.")
@click.option("--last", type=click.IntRange(1), metavar="N", help="Only the newest N entries.")
@json_option
@pass_client
def journal(
    client: "Client", budget: str, start: int | None, last: int | None, as_json: bool
) -> None:
    """List every change to a budget, oldest first, with the totals after each."""
    if start and last:
        raise click.UsageError("Give --from or --last, not both.")
    entries: Iterable[JournalEntry] = client.journal(budget, start=start)
    if last:
        newest = client.journal(budget, newest_first=True, page_size=min(last, PAGE_SIZE))
        entries = reversed(list(islice(newest, min(last, 2**53))))
    if as_json:
        print_array(entries)
        return
    money = lru_cache(partial(format_amount, unit=client.unit(budget)))

    def row(entry: "JournalEntry") -> list[object]:
        members, totals = entry.model_extra or {}, entry.totals
        return [
            entry.state_revision,
            datetime.fromisoformat(entry.at),
            entry.kind,
            money(totals.consumed),
            money(totals.reserved),
            members.get("agent") or members.get("observer") or members.get("by"),
            members.get("operationKey"),
            _what(entry.kind, members, money),
        ]

    headings = [">rev", "at", "kind", ">spent", ">held", "by", "operation", "what"]
    print_table(headings, map(row, entries), "There are no entries from that revision on.")


def _what(kind: str, members: dict[str, Any], money: Money) -> list[str]:
    match kind:
        case "decision":
            asked = money(members["consumption"]["requested"])
            parts = [f"{members['decision']} {asked} for {members['resource']}"]
            parts.append(members.get("reason", ""))
        case "observation":
            cost = f" {money(members['amount'])}" if "amount" in members else ""
            reason = members.get("evidence", {}).get("reason", "")
            parts = [members["effect"] + cost, *members["operation"]["flags"], str(reason)]
        case "refund":
            parts = [money(members["amount"]), members["reason"]]
        case "sub_budget":
            parts = [members["subBudget"], members["operation"]["state"]]
        case "created" | "terms":
            parts = [_term(name, value, money) for name, value in members["terms"].items()]
        case _:
            parts = [members.get("cause", "")]
    return [part for part in parts if part]


def _term(name: str, value: Any, money: Money) -> str:
    match name:
        case "id" | "unit":
            return ""
        case "status":
            return str(value)
        case "limit" | "maxAmount":
            return f"{name} {money(value)}"
        case "period":
            return f"every {value['every']} ({value['timeZone']})"
        case _:
            return f"{name} {value}"
