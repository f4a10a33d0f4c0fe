"""Permits, denials and checks as the API shows them."""

from http import HTTPStatus
from typing import Any

from earmark.definitions import Code, Counts, Reason
from earmark.instant import optional_datetime, to_text
from earmark.ledger.decisions import consumption
from earmark.ledger.limits import OWN
from earmark.ledger.operation import Decision, Operation
from earmark.ledger.outcomes import Refusal
from earmark.service.authorizations import Decided
from earmark.wire import answers

_ASK_AGAIN = "under a new operation key"
_DENIED = {
    Reason.EXPIRED: ("has expired", "Ask an admin for more time, or use another budget."),
    Reason.CLOSED: ("is closed", "Use another budget."),
    Reason.FROZEN: ("is frozen", f"Once it is active, ask again {_ASK_AGAIN}."),
    Reason.RESOURCE_NOT_ALLOWED: ("does not allow this resource", "Ask an admin to allow it."),
    Reason.OVER_MAX_AMOUNT: ("does not allow so much in one call", f"Ask for less {_ASK_AGAIN}."),
    Reason.APPROVAL_REQUIRED: (
        "wants a person's approval for so much, and this caller cannot wait for one",
        f"Ask for less {_ASK_AGAIN}.",
    ),
}


def decision(budget_id: str, decided: Decided) -> answers.Permit | answers.Denial:
    operation, made = decided.operation, decided.operation.decision
    common: dict[str, Any] = {
        "replayed": decided.replayed,
        "budget": budget_id,
        "operation_key": operation.key,
        "request_digest": made.request_digest,
        "consumption": consumption(operation.request, made),
        "resets_at": optional_datetime(operation.shares[OWN].resets_at_ms),
        "receipt": made.receipt,
        "room": made.room,
        "max_amount": made.max_amount,
        "approval_above": made.approval_above,
        "would_deny": bool(made.would_deny_by),
        "would_deny_by": made.would_deny_by,
    }
    if (reason := operation.reason) is None:
        return answers.Permit(decision="permit", **common)
    return answers.Denial(
        decision="deny",
        reason=reason,
        denied_by=made.denied_by or budget_id,
        limit_name=made.limit_name,
        member=made.member,
        title=HTTPStatus.PAYMENT_REQUIRED.phrase,
        status=HTTPStatus.PAYMENT_REQUIRED.value,
        code=reason,
        detail=_why_denied(operation, reason),
        **common | _limit_that_denied(made),
    )


def _limit_that_denied(made: Decision) -> dict[str, Any]:
    if made.exceeded is None:
        by_ancestor = made.reason is Reason.OVER_LIMIT
        return {"limit": 0, "available": 0, "resets_at": None} if by_ancestor else {}
    counts, limit, consumed, reserved, resets_at_ms = made.exceeded
    return {
        "counts": counts,
        "limit": limit,
        "consumed": consumed,
        "reserved": reserved,
        "available": max(0, limit - consumed - reserved),
        "resets_at": optional_datetime(resets_at_ms),
    }


def _why_denied(operation: Operation, reason: Reason) -> str:
    request, made = operation.request, operation.decision
    budget = f"Budget '{made.denied_by}'"
    if approval := operation.approval:
        cause = f"{approval.by!r} rejected it: {approval.reason!r}"
        return (
            f"Operation '{operation.key}' needed a person's approval, and "
            f"{cause if approval.by else 'had no verdict in time'}. Its hold has been freed."
        )
    if reason in _DENIED:
        cause, advice = _DENIED[reason]
        return f"{budget} {cause}. Nothing was reserved. {advice}"
    name = f" '{made.limit_name}'" if made.limit_name else ""
    member = f" for {made.member!r}" if made.member else ""
    if reason is Reason.LABEL_MISSING:
        return (
            f"{budget} has a limit{name} that is per {made.missing_label}, and the request lacks "
            f"that label. Nothing was reserved. Ask again with the label, {_ASK_AGAIN}."
        )
    if made.exceeded is None:
        return (
            f"{budget} has a limit{name} of 0{member}, which stops its sub-budgets too. "
            "Nothing was reserved. Ask an admin to raise it."
        )
    counts, limit, consumed, reserved, resets_at_ms = made.exceeded
    calls = counts is Counts.CALLS
    remedies = [] if calls or not limit else ["ask for less"]
    if reserved and not calls:
        remedies.append("wait for holds to settle")
    if resets_at_ms and limit:
        remedies.append(f"wait for the reset at {to_text(resets_at_ms)}")
    asked = "One more call" if calls else f"{request.amount} {request.unit}"
    advice = f"Under a new operation key, {' or '.join(remedies)}." if remedies else ""
    return (
        f"{asked} does not fit budget '{made.denied_by}': of its limit{name} of "
        f"{limit}{' calls' if calls else ''}{member}, {consumed} is spent and {reserved} is held, "
        f"not spent. Nothing was reserved. {advice or 'Ask an admin to raise the limit.'}"
    )


def check(result: Operation | Refusal) -> answers.Check:
    if isinstance(result, Refusal):
        return answers.Check(would_permit=False, reason=result.code)
    made = result.decision
    return answers.Check(
        would_permit=result.permitted,
        reason=Code.AWAITING_APPROVAL if result.awaiting else result.reason,
        room=made.room,
        max_amount=made.max_amount,
        approval_above=made.approval_above,
        limit_name=made.limit_name,
        member=made.member,
        would_deny=bool(made.would_deny_by),
        would_deny_by=made.would_deny_by,
    )
