"""Which ancestor, if any, denies every request on a sub-budget.

A sub-budget's key cannot read its ancestors, so the budget's own answer has to say.
"""

from collections.abc import Iterator, Sequence

from earmark.definitions import Reason, Status
from earmark.ledger.budget import Budget, ancestor_ids
from earmark.ledger.denials import Denial
from earmark.service.runtime import Service
from earmark.store.books import read_budgets


def blocks(service: Service, budgets: Sequence[Budget]) -> dict[str, Denial | None]:
    """By budget id, the denial that an ancestor would give to any request."""
    heads: dict[str, Budget | None] = {budget.id: budget for budget in budgets}
    if unread := {name for budget in budgets for name in ancestor_ids(budget.id)} - heads.keys():
        heads |= service.retry(lambda: read_budgets(service.store, sorted(unread)))
    now_ms = service.clock.now_ms()

    def denials(budget: Budget) -> Iterator[Denial]:
        ancestors = [head for name in ancestor_ids(budget.id) if (head := heads[name])]
        yield from (Denial(Reason.EXPIRED, a.id) for a in ancestors if a.has_expired(now_ms))
        yield from (Denial(Reason.CLOSED, a.id) for a in ancestors if _is_closed(a))
        yield from (Denial(Reason.FROZEN, a.id) for a in ancestors if a.terms.frozen)
        yield from (Denial(Reason.OVER_LIMIT, a.id) for a in ancestors if _allows_nothing(a))

    return {budget.id: next(denials(budget), None) for budget in budgets}


def _is_closed(budget: Budget) -> bool:
    return budget.terms.status is Status.CLOSED


def _allows_nothing(budget: Budget) -> bool:
    return any(
        limit.amount == 0 and limit.enforced and limit.per is None and limit.resources is None
        for limit in budget.terms.all_limits
    )
