"""Carrying a change in what one operation counts as into every limit that it counts on."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from earmark.definitions import MAX_TOTAL, Flag
from earmark.ledger import scope
from earmark.ledger.alerts import flag_alert
from earmark.ledger.book import Book, describe_balances
from earmark.ledger.operation import Operation


def post(
    book: Book,
    kind: str,
    after: Operation,
    flags: Iterable[Flag],
    now_ms: int,
    fields: dict[str, Any],
) -> Book:
    """Replace an operation with `after`, adding `flags`, in one journal entry."""
    budget, before = book.budget, book.operation(after.key)
    balances, shares = [], {}
    for place in scope.of_operation(budget, before):
        balance = book.balance(*place, now_ms)
        balance, shares[balance.id] = balance.posted(
            before.shares[balance.id], before.count_on(place.limit), after.count_on(place.limit)
        )
        balances.append(balance)
    raised = set(flags)
    own = balances[0]
    if own.committed > max(MAX_TOTAL, budget.own.committed):
        raised.add(Flag.SATURATED)
    after = replace(after, shares=shares, flags=tuple(sorted(raised.union(before.flags))))
    outcome = {
        "state": after.state,
        "reserved": after.reserved,
        "consumed": after.consumed,
        "flags": after.flags,
    }
    posting = {"operationKey": after.key, "operation": outcome}
    book = book.record(
        kind, now_ms, {**fields, **posting, "limits": describe_balances(balances)}, balances
    )
    new_flags = [flag for flag in after.flags if flag.needs_attention and flag not in before.flags]
    head = book.budget
    if new_flags:
        after = replace(after, flagged=(head.revision, now_ms))
        head = replace(head, flagged_ms=now_ms)
    if after.reason and not before.reason:
        head = replace(head, denied_ms=now_ms)
    alerts = [flag_alert(budget.id, after, flag) for flag in new_flags]
    return replace(book.with_operation(after), budget=head, alerts=(*book.alerts, *alerts))
