"""Settlement, and carrying its results up to every ancestor."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import batched

from earmark.ledger.book import Book
from earmark.ledger.budget import Budget, parent_id
from earmark.ledger.commands import Settle
from earmark.service.commits.submission import submit
from earmark.service.runtime import RefusalError, Service
from earmark.store.commit import NotCommittable
from earmark.store.connection import StoreError, Transient, Unreadable

# Leaves a group room for other commands.
KEYS_PER_SETTLEMENT = 25
_BATCHES_AT_ONCE = 4
_BUDGETS_AT_ONCE = 10

Failures = dict[tuple[str, str], Exception]


def settle_all(service: Service, pending: Iterable[tuple[str, str]], stop_at_ms: int) -> Failures:
    """Apply what is pending on each (budget, operation key). Returns those that failed, and why."""
    by_budget: dict[str, list[str]] = {}
    for budget_id, key in dict.fromkeys(pending):
        by_budget.setdefault(budget_id, []).append(key)
    # Side by side, so that a busy budget does not hold up the others on its stream shard.
    results = service.threads.map(
        lambda budget_id: _settle_budget(service, budget_id, by_budget[budget_id], stop_at_ms),
        list(by_budget),
        _BUDGETS_AT_ONCE,
    )
    return _merged(results)


def _settle_budget(service: Service, budget_id: str, keys: list[str], stop_at_ms: int) -> Failures:
    def settle_batch(batch: list[str]) -> Failures:
        try:
            if service.clock.now_ms() >= stop_at_ms:
                raise Transient("No time is left in this run")
            follow_up(service, settle(service, budget_id, batch).budget)
        except (StoreError, RefusalError) as error:
            if isinstance(error, Unreadable | NotCommittable) and len(batch) > 1:
                # One damaged operation must not hold up its neighbours.
                return _merged(settle_batch([key]) for key in batch)
            return {(budget_id, key): error for key in batch}
        return {}

    batches = [list(batch) for batch in batched(keys, KEYS_PER_SETTLEMENT)]
    # So much is pending only on a busy budget, where each batch spends its time waiting in line.
    return _merged(service.threads.map(settle_batch, batches, _BATCHES_AT_ONCE))


def _merged(failures: Iterable[Failures]) -> Failures:
    return {operation: error for some in failures for operation, error in some.items()}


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
