"""Carrying a change in what one operation counts as into its budget's totals."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from earmark.ledger.alerts import flag_alert
from earmark.ledger.book import Book
from earmark.ledger.state import Budget, Operation
from earmark.vocabulary import MAX_TOTAL, Flag


def post(
    book: Book,
    kind: str,
    after: Operation,
    flags: Iterable[Flag],
    now_ms: int,
    members: dict[str, Any],
) -> Book:
    """Replace an operation with `after`, adding `flags`, in one journal entry."""
    before = book.operation(after.key)
    budget, after = _rebalance(book.budget, before, after)
    raised = set(flags)
    if budget.committed > max(MAX_TOTAL, book.budget.committed):
        raised.add(Flag.SATURATED)
    after = replace(after, flags=tuple(sorted(raised.union(before.flags))))
    outcome = {
        "state": after.state,
        "reserved": after.reserved,
        "consumed": after.consumed,
        "flags": after.flags,
    }
    book = book.record(
        kind, budget, now_ms, {**members, "operationKey": after.key, "operation": outcome}
    )
    alerts = [flag_alert(budget.id, after, f) for f in after.flags if f not in before.flags]
    return replace(book.with_operation(after), alerts=(*book.alerts, *alerts))


def _rebalance(budget: Budget, before: Operation, after: Operation) -> tuple[Budget, Operation]:
    period = budget.resets_at_ms
    if period is None or period == before.decision.resets_at_ms:
        consumed = budget.consumed + after.consumed - before.consumed
        reserved = budget.reserved + after.reserved - before.reserved
        return replace(budget, consumed=consumed, reserved=reserved), after

    # The operation's own period is over. This one pays only for spend above what was held, and
    # never gets back more than it paid.
    charged_in, charged = before.late_charge or (period, 0)
    charged = charged if charged_in == period else 0
    change = max(_above_hold(after) - _above_hold(before), -charged)
    return (
        replace(budget, consumed=budget.consumed + change),
        replace(after, late_charge=(period, charged + change)),
    )


def _above_hold(operation: Operation) -> int:
    held = operation.request.amount if operation.permitted else 0
    return max(0, operation.consumed + operation.reserved - held)
