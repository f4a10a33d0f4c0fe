"""Settlement and refunds, and carrying their results up to every ancestor."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from earmark.ledger.book import Book
from earmark.ledger.commands import Refund, Settle
from earmark.ledger.state import Budget, Operation, parent_id
from earmark.service import operations
from earmark.service.runtime import Refused, Service
from earmark.service.submit import submit
from earmark.store.connection import StoreError, Transient, Unreadable
from earmark.store.keys import Key
from earmark.wire.requests import NewRefund

# Leaves a group room for other commands.
KEYS_PER_SETTLEMENT = 24


def settle_all(
    service: Service, pending: Iterable[tuple[str, str]], stop_at_ms: int
) -> dict[tuple[str, str], Exception]:
    """Apply what is pending on each (budget, operation key). Returns those that failed, and why."""
    by_budget: dict[str, list[str]] = {}
    for budget_id, key in dict.fromkeys(pending):
        by_budget.setdefault(budget_id, []).append(key)
    batches = [
        (budget_id, keys[start : start + KEYS_PER_SETTLEMENT])
        for budget_id, keys in by_budget.items()
        for start in range(0, len(keys), KEYS_PER_SETTLEMENT)
    ]
    failures: dict[tuple[str, str], Exception] = {}
    while batches:
        budget_id, keys = batches.pop(0)
        try:
            if service.clock.now_ms() >= stop_at_ms:
                raise Transient("No time is left in this run")
            follow_up(service, settle(service, budget_id, keys).budget)
        except (StoreError, Refused) as error:
            if isinstance(error, Unreadable) and len(keys) > 1:
                # One damaged operation must not hold up its neighbours.
                batches += [(budget_id, [key]) for key in keys]
            else:
                failures |= {(budget_id, key): error for key in keys}
    return failures


def settle(service: Service, budget_id: str, keys: Sequence[str]) -> Book:
    deadline = service.deadline()
    while True:
        book = submit(service, budget_id, Settle(tuple(keys)), deadline)
        found = book.operations.items()
        keys = [key for key, op in found if op and op.pending_since_ms is not None]
        if not keys:
            return book


def follow_up(service: Service, budget: Budget) -> None:
    """Apply a sub-budget's report to its ancestors now. The stream does it otherwise."""
    with suppress(StoreError):
        while budget.grant and (parent := parent_id(budget.id)):
            budget = settle(service, parent, [budget.grant.operation_key]).budget


def refund(
    service: Service, budget_id: str, operation_key: str, admin: Key, new: NewRefund
) -> tuple[Operation, bool]:
    """The operation, and whether the refund is new."""
    earlier = operations.get(service, budget_id, operation_key).refunds
    command = Refund(admin.name, operation_key, new.refund_key, new.amount, new.unit, new.reason)
    book = submit(service, budget_id, command, service.deadline())
    follow_up(service, book.budget)
    return book.operation(operation_key), all(key != new.refund_key for key, _, _ in earlier)
