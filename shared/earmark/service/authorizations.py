"""Asking to spend."""

from dataclasses import replace
from typing import NamedTuple

from earmark.definitions import Code
from earmark.ledger import approvals, rules, scope
from earmark.ledger.book import Book
from earmark.ledger.budget import Labels
from earmark.ledger.commands import Authorize
from earmark.ledger.operation import Operation, Request
from earmark.ledger.outcomes import Refusal
from earmark.service.commits.books import load
from earmark.service.commits.submission import submit_authorization
from earmark.service.runtime import RefusalError, Service, accepted, unknown_budget
from earmark.store import listings
from earmark.store.connection import Transient
from earmark.store.keys import Key
from earmark.wire.requests import Authorization

_REPORT_POLL_MS = 50
# Until then, a report that the index does not show may only be on its way there.
_INDEX_LAG_MS = 1000
# The sweep settles what the stream has lost, but only after a minute. No caller waits for that.
_LONGEST_WAIT_FOR_REPORTS_MS = 20_000
# Another function's clock stamped the report.
_CLOCK_SLACK_MS = 1000

# A check is refused for these as the authorization would be. Other refusals are its answer.
_FAULTS_OF_THE_REQUEST = (Code.UNIT_MISMATCH, Code.FORBIDDEN, Code.INVALID_REQUEST)


class Decided(NamedTuple):
    """An operation as it is stored, and whether an earlier request was the one that made it."""

    operation: Operation
    replayed: bool

    @classmethod
    def for_request(cls, request: Request, operation: Operation) -> Decided:
        # An operation that this process has just decided is stored as its first version.
        stored = operation if operation.version else replace(operation, version=1)
        return cls(stored, operation.request.attempt != request.attempt)


def authorize(service: Service, budget_id: str, agent: Key, asked: Authorization) -> Decided:
    return decide(service, budget_id, _command(service, agent, asked))


def decide(service: Service, budget_id: str, command: Authorize) -> Decided:
    """A permit or a denial. A request that is neither yet is refused as awaiting approval."""
    operation = submit_authorization(service, budget_id, command, service.deadline())
    if operation.approval and not operation.approval.verdict:
        raise RefusalError(approvals.still_waiting(budget_id, operation.key, operation.approval))
    return Decided.for_request(command.request, operation)


def decide_after_reports(service: Service, budget_id: str, command: Authorize) -> Decided:
    """Like `decide`, but a hold whose outcome was stored before this call denies nothing.

    It waits for the stream to settle those, and raises `Transient` if that takes too long.
    """
    clock, began_ms = service.clock, service.clock.now_ms()

    def reports_pending() -> bool:
        return listings.has_pending(service.store, budget_id, began_ms + _CLOCK_SLACK_MS)

    while True:
        try:
            return decide(service, budget_id, replace(command, tentative=True))
        except RefusalError as refused:
            shortfall = refused.refusal.shortfall
            if shortfall is None or (command.tentative and not shortfall.only_holds):
                raise
        waited_ms = clock.now_ms() - began_ms
        if not shortfall.only_holds or (
            waited_ms >= _INDEX_LAG_MS and not service.retry(reports_pending)
        ):
            return decide(service, budget_id, command)
        if waited_ms > _LONGEST_WAIT_FOR_REPORTS_MS:
            raise Transient(f"Reports on '{budget_id}' are not being settled")
        clock.sleep_ms(max(_REPORT_POLL_MS, waited_ms / 4))


def check(
    service: Service, budget_id: str, agent: Key, asked: Authorization
) -> Operation | Refusal:
    """What the authorization would get now. Writes nothing."""
    command = replace(_command(service, agent, asked), tentative=False)
    book, _ = service.retry(lambda: load(service, budget_id, [command]))
    if book is None:
        raise unknown_budget(budget_id)
    decided = rules.apply(book, command, service.clock.now_ms())
    if not isinstance(decided, Refusal):
        return (decided if isinstance(decided, Book) else book).operation(asked.operation_key)
    if decided.code in _FAULTS_OF_THE_REQUEST:
        raise RefusalError(decided)
    return decided


def labels_for(key: Key, asked: Labels | None) -> Labels:
    """A request's labels together with its key's."""
    return accepted(scope.with_labels(asked or {}, key.labels, "This key"))


def request_for(
    service: Service,
    agent: Key,
    operation_key: str,
    amount: int,
    unit: str,
    action: str,
    resource: str,
    arguments_digest: str | None = None,
    labels: Labels | None = None,
) -> Request:
    return Request(
        service.nonce(),
        agent.name,
        agent.id,
        operation_key,
        amount,
        unit,
        action,
        resource,
        arguments_digest,
        labels_for(agent, labels),
    )


def _command(service: Service, agent: Key, asked: Authorization) -> Authorize:
    request = request_for(
        service,
        agent,
        asked.operation_key,
        asked.amount,
        asked.unit,
        asked.action,
        asked.resource,
        asked.arguments_digest,
        asked.labels,
    )
    return Authorize(request, asked.tentative, await_approval=asked.await_approval)
