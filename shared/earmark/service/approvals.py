"""The requests that await a person's approval, and the verdicts on them."""

from functools import partial

from earmark.definitions import EVERY_BUDGET, Code, Verdict
from earmark.ledger.commands import Review, TimeOut
from earmark.ledger.operation import Operation
from earmark.ledger.outcomes import Refusal
from earmark.service import operations
from earmark.service.commits.submission import submit
from earmark.service.runtime import RefusalError, Service
from earmark.service.settlements import follow_up
from earmark.store import approvals
from earmark.store.keys import Key
from earmark.wire.requests import NewReview, ScopedQuery


def review(
    service: Service, budget_id: str, operation_key: str, reviewer: Key, new: NewReview
) -> Operation:
    if reviewer.labels:
        operations.within_reach(reviewer, operations.get(service, budget_id, operation_key))
    command = Review(reviewer.name, operation_key, Verdict(new.verdict), new.reason)
    book = submit(service, budget_id, command, service.deadline())
    follow_up(service, book.budget)
    return book.operation(operation_key)


def time_out(service: Service, budget_id: str, operation_key: str) -> Operation | None:
    book = submit(service, budget_id, TimeOut(operation_key), service.deadline())
    if book.entries:
        follow_up(service, book.budget)
    return book.operations[operation_key]


def page(
    service: Service, reader: Key, query: ScopedQuery
) -> tuple[list[approvals.Queued], str | None]:
    """The requests that can still be reviewed, in a budget and below it, and the next cursor."""
    scope = query.budget or reader.scope
    if not reader.covers(scope):
        detail = f"This key is for budget '{reader.scope}' and its sub-budgets only."
        raise RefusalError(
            Refusal(Code.FORBIDDEN, f"{detail} Nothing was changed. Use another key.")
        )
    within = None if scope == EVERY_BUDGET else scope
    now_ms = service.clock.now_ms()

    def is_open(operation: Operation) -> bool:
        in_time = operation.approval and now_ms < operation.approval.review_by_ms
        return bool(in_time) and operation.awaiting and not operation.concluded

    cursor = query.cursor
    while True:
        found, cursor = service.retry(
            partial(approvals.page, service.store, within, cursor, query.limit)
        )
        reached = [queued for queued in found if reader.reaches(queued.operation.request.labels)]
        if reached or not cursor:
            # A cursor names an operation, so it is taken only from one that this key may see.
            shown = [queued for queued in reached if is_open(queued.operation)]
            return shown, reached[-1].cursor if cursor else None
