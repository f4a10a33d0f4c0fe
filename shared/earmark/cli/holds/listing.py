"""`earmark operation`, `earmark holds`, `earmark flagged` and `earmark resolved`."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

import click

from earmark.cli.budgets.limit_terms import denial_in_words
from earmark.cli.common.options import json_option, pass_client
from earmark.cli.common.output import (
    cell,
    note,
    print_array,
    print_fields,
    print_json,
    print_list,
    print_table,
)
from earmark.cli.common.times import age
from earmark.cli.holds import search
from earmark.cli.holds.search import Filter, Found, filter_options
from earmark.client.amounts import format_amount
from earmark.definitions import State

if TYPE_CHECKING:
    from earmark import Client
    from earmark.wire.answers import Approval, Observation, Operation


@click.command()
@click.argument("budget")
@click.argument("operation_key")
@json_option
@pass_client
def operation(client: Client, budget: str, operation_key: str, as_json: bool) -> None:
    """Show an operation and its reports."""
    print_operation(client.operation(budget, operation_key), as_json)


@click.command()
@click.argument("budget", required=False)
@filter_options
@json_option
@pass_client
def holds(client: Client, budget: str | None, only: Filter, as_json: bool) -> None:
    """List open holds, oldest first.

    Without BUDGET, looks in every budget that your key covers.
    """
    found = search.holds(client, budget, only)
    if as_json:
        print_array(map(Found.document, found))
    elif found:
        print_holds(found, client.now())
        note(f"{search.summary(found)}.")
        note_sub_budgets(found)
    else:
        note("No open holds." if only == Filter() else "No open holds match.")


@click.command()
@click.argument("budget", required=False)
@json_option
@pass_client
def flagged(client: Client, budget: str | None, as_json: bool) -> None:
    """List operations that need a look, the latest to be flagged first.

    Without BUDGET, looks in every budget that your key covers.
    """

    def row(name: str, each: Operation) -> list[object]:
        amounts = [format_amount(amount, each.unit) for amount in (each.amount, each.consumed)]
        return [
            name,
            each.operation_key,
            each.decided_at,
            each.flags,
            *amounts,
            each.agent,
            each.labels,
        ]

    found = search.flagged(client, budget)
    if as_json:
        print_array(map(Found.document, found))
    else:
        headings = [
            "budget",
            "operation",
            "decided",
            "flags",
            ">asked",
            ">spent",
            "agent",
            "labels",
        ]
        print_table(headings, (row(*each) for each in found), "Nothing is flagged.")


@click.command()
@click.argument("budget")
@json_option
@pass_client
def resolved(client: Client, budget: str, as_json: bool) -> None:
    """List the holds that admins have resolved, with their reasons, the latest first."""

    def row(each: Operation) -> list[object]:
        report = [seen for seen in each.observations if seen.resolves][-1]
        return [
            each.operation_key,
            report.observed_at,
            report.observer,
            report.effect,
            *(format_amount(amount, each.unit) for amount in (each.amount, each.consumed)),
            (report.evidence or {}).get("reason"),
        ]

    headings = ["operation", "resolved", "by", "as", ">asked", ">spent", "reason"]
    found = client.resolved(budget)
    print_list(found, as_json, headings, row, "No hold has been resolved.")


def print_holds(
    found: Sequence[Found], now: datetime, err: bool = False, costs: Mapping[str, int] | None = None
) -> None:
    """Prints a table of holds, and if `costs` are given, what each is said to have cost."""

    def row(each: Found) -> list[object]:
        budget, hold = each
        amounts = [hold.reserved, costs[each.name]] if costs else [hold.reserved]
        return [
            budget,
            hold.operation_key,
            age(now - hold.decided_at),
            *(format_amount(amount, hold.unit) for amount in amounts),
            hold.agent,
            hold.resource,
            hold.labels,
            _remarks(hold),
        ]

    amounts = [">held", ">cost"] if costs else [">held"]
    headings = ["budget", "operation", ">age", *amounts, "agent", "resource", "labels", "note"]
    print_table(headings, map(row, found), err=err)


def note_sub_budgets(found: Sequence[Found]) -> None:
    """Says how to end the holds among these that fund sub-budgets, which no report can."""
    if names := [hold.sub_budget for _, hold in found if hold.sub_budget]:
        name = names[0] if len(names) == 1 else "SUB_BUDGET"
        note(
            "A sub-budget's hold ends once it is closed and its own holds are settled. If it is "
            f"abandoned, run `earmark budgets close {name}`, then `earmark holds {name}`."
        )


def print_operation(shown: Operation, as_json: bool) -> None:
    def row(seen: Observation) -> list[object]:
        amount = None if seen.amount is None else format_amount(seen.amount, shown.unit)
        evidence = seen.evidence and json.dumps(seen.evidence, ensure_ascii=False)
        return [seen.observed_at, seen.observer, seen.effect, amount, evidence]

    if as_json:
        print_json(shown)
        return
    print_fields(operation_fields(shown))
    if shown.observations:
        click.echo()
        print_table(
            ["reported", "by", "effect", ">amount", "evidence"], map(row, shown.observations)
        )


def operation_fields(shown: Operation) -> dict[str, object]:
    money = partial(format_amount, unit=shown.unit)
    why = denial_in_words(shown.reason, shown.limit_name, shown.member)
    return {
        "Operation": shown.operation_key,
        "State": f"{shown.state} ({why})" if shown.reason else shown.state,
        "Agent": shown.agent,
        "Action": shown.action,
        "Resource": shown.resource,
        "Labels": shown.labels or None,
        "Decided": shown.decided_at,
        "Approval": shown.approval and _approval_in_words(shown.approval),
        "Asked": money(shown.amount),
        "Held": money(shown.reserved) if shown.state is State.HELD else None,
        "Spent": money(shown.consumed) if shown.state is State.CONSUMED else None,
        "Refunded": money(shown.refunded) if shown.refunded else None,
        "Would be denied by": shown.would_deny_by or None,
        "Flags": shown.flags or None,
        "Note": _remarks(shown) or None,
    }


def is_awaiting(shown: Operation) -> bool:
    return shown.approval is not None and shown.approval.status == "awaiting"


def _approval_in_words(approval: Approval) -> str:
    if approval.status == "awaiting":
        return f"needed by {cell(approval.review_by)}"
    if approval.by is None:
        return approval.status.replace("_", " ")
    return f"{approval.status} by {approval.by} at {cell(approval.at)}: {approval.reason}"


def _remarks(shown: Operation) -> list[str]:
    remarks = {
        "sub-budget": shown.sub_budget,
        "awaits approval": is_awaiting(shown),
        "claimed": shown.claimed,
        "a report is being applied": shown.pending,
    }
    return [remark for remark, applies in remarks.items() if applies]
