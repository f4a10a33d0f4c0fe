"""Ledger state as the API shows it."""

from collections.abc import Iterable
from datetime import datetime
from http import HTTPStatus
from typing import Any

from earmark.instant import to_datetime, to_text
from earmark.ledger.book import shown
from earmark.ledger.decisions import consumption
from earmark.ledger.state import Budget, Operation, parent_id
from earmark.service.authorizing import Decided
from earmark.store.keys import Key
from earmark.vocabulary import MAX_TOTAL, Reason
from earmark.wire import answers

# A Lambda's answer is at most 6 MB, after its body has been escaped once more.
_LARGEST_PAGE_BYTES = 1_500_000

_DENIED = {
    Reason.EXPIRED: ("has expired", "Ask an admin for more time."),
    Reason.CLOSED: ("is closed", "Use another budget."),
    Reason.FROZEN: ("is frozen", "Once it is active, ask again under a new key."),
    Reason.RESOURCE_NOT_ALLOWED: ("does not allow this resource", "Ask an admin to allow it."),
    Reason.OVER_MAX_AMOUNT: ("does not allow so much in one call", "Ask for less under a new key."),
}


def _moment(instant_ms: int | None) -> datetime | None:
    return None if instant_ms is None else to_datetime(instant_ms)


def budget(budget: Budget) -> answers.Budget:
    terms, period = budget.terms, budget.terms.period
    return answers.Budget(
        id=budget.id,
        unit=terms.unit,
        limit=terms.limit,
        consumed=shown(budget.consumed),
        reserved=shown(budget.reserved),
        available=budget.available,
        state_revision=budget.revision,
        limit_digest=budget.limit_digest,
        status=terms.status,
        period=period and answers.BudgetPeriod(every=period.every, time_zone=period.time_zone),
        resets_at=_moment(budget.resets_at_ms),
        max_amount=terms.max_amount,
        allowed_resources=terms.allowed_resources,
        expires_at=_moment(terms.expires_at_ms),
        alert_at=terms.thresholds,
        parent=parent_id(budget.id),
        saturated=budget.committed > MAX_TOTAL,
    )


def decision(decided: Decided) -> answers.Permit | answers.Denial:
    operation, made = decided.operation, decided.operation.decision
    common: dict[str, Any] = {
        "replayed": decided.replayed,
        "operation_key": operation.key,
        "request_digest": made.request_digest,
        "consumption": consumption(operation.request, made),
        "resets_at": _moment(made.resets_at_ms),
        "receipt": made.receipt,
    }
    if made.reason is None:
        return answers.Permit(decision="permit", **common)
    return answers.Denial(
        decision="deny",
        reason=made.reason,
        denied_by=made.denied_by,
        title=HTTPStatus.PAYMENT_REQUIRED.phrase,
        status=HTTPStatus.PAYMENT_REQUIRED.value,
        code=made.reason,
        detail=_why_denied(operation, made.reason),
        **common,
    )


def _why_denied(operation: Operation, reason: Reason) -> str:
    request, made = operation.request, operation.decision
    if reason in _DENIED:
        cause, advice = _DENIED[reason]
        return f"Budget '{made.denied_by}' {cause}. Nothing was reserved. {advice}"
    remedies = ["ask for less"]
    if made.reserved:
        remedies.append("wait for holds to settle")
    if made.resets_at_ms:
        remedies.append(f"wait for the reset at {to_text(made.resets_at_ms)}")
    return (
        f"{request.amount} {request.unit} does not fit budget '{made.denied_by}': of its limit of "
        f"{made.limit}, {made.consumed} is spent and {made.reserved} is held, not spent. "
        f"Nothing was reserved. Under a new key, {' or '.join(remedies)}."
    )


def operation(operation: Operation) -> answers.Operation:
    request, made = operation.request, operation.decision
    return answers.Operation(
        operation_key=operation.key,
        agent=request.agent,
        state=operation.state,
        amount=request.amount,
        unit=request.unit,
        action=request.action,
        resource=request.resource,
        arguments_digest=request.arguments_digest,
        request_digest=made.request_digest,
        reason=made.reason,
        decided_at=to_datetime(made.at_ms),
        state_revision=made.read_revision + 1,
        reserved=operation.reserved,
        consumed=operation.consumed,
        refunded=operation.refunded,
        flags=operation.flags,
        claimed=operation.claim_digest is not None,
        pending=operation.pending_since_ms is not None,
        sub_budget=operation.sub_budget if operation.permitted else None,
        observations=[
            answers.Observation(
                observer=seen.observer,
                effect=seen.effect,
                amount=seen.amount,
                evidence=seen.evidence,
                observed_at=to_datetime(seen.at_ms),
                state_revision=seen.revision,
            )
            for seen in operation.observations
        ],
    )


def key(key: Key) -> answers.Key:
    return answers.Key(
        id=key.id,
        name=key.name,
        roles=key.roles,
        budget=key.scope,
        created_at=to_datetime(key.created_at_ms),
        delegated_by=key.delegators[-1] if key.delegators else None,
    )


def issued_key(issued: Key, secret: str) -> answers.IssuedKey:
    return answers.IssuedKey(**dict(key(issued)), secret=secret)


def page(items: Iterable[tuple[str | int, str]], next_cursor: str | int | None) -> str:
    """A page from (the cursor that resumes after an item, its JSON), cut short if it is huge."""
    texts: list[str] = []
    size, resume = 0, next_cursor
    for cursor, text in items:
        size += len(text.encode())
        if texts and size > _LARGEST_PAGE_BYTES:
            next_cursor = resume
            break
        texts.append(text)
        resume = cursor
    # A cursor is an id or a revision, so it needs no escaping.
    cursor_json = "null" if next_cursor is None else f'"{next_cursor}"'
    return f'{{"items":[{",".join(texts)}],"next":{cursor_json}}}'
