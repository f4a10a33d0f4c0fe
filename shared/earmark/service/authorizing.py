"""Asking to spend."""

from typing import NamedTuple

from earmark.ledger import rules
from earmark.ledger.commands import Authorize
from earmark.ledger.state import Operation, Request
from earmark.service.budgets import load_book
from earmark.service.runtime import Refused, Service, accepted
from earmark.service.submit import submit
from earmark.store.keys import Key
from earmark.vocabulary import Code
from earmark.wire.requests import Authorization


class Decided(NamedTuple):
    operation: Operation
    replayed: bool

    @classmethod
    def for_request(cls, request: Request, operation: Operation) -> "Decided":
        return cls(operation, operation.request.attempt != request.attempt)


def authorize(service: Service, budget_id: str, agent: Key, asked: Authorization) -> Decided:
    request = _request(service, agent, asked)
    book = submit(service, budget_id, Authorize(request), service.deadline())
    return Decided.for_request(request, book.operation(request.operation_key))


def check(service: Service, budget_id: str, agent: Key, asked: Authorization) -> str | None:
    """Why the authorization would get no permit now, or None if it would. Writes nothing."""
    request = _request(service, agent, asked)
    book = load_book(service, budget_id, [request.operation_key])
    try:
        decided = accepted(rules.apply(book, Authorize(request), service.clock.now_ms()))
    except Refused as refused:
        if refused.refusal.code is Code.UNIT_MISMATCH:
            raise
        return refused.refusal.code
    return decided.operation(request.operation_key).decision.reason


def _request(service: Service, agent: Key, asked: Authorization) -> Request:
    return Request(
        service.nonce(),
        agent.name,
        agent.id,
        asked.operation_key,
        asked.amount,
        asked.unit,
        asked.action,
        asked.resource,
        asked.arguments_digest,
    )
