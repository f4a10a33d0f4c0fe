"""Permit or deny: once for each operation key, for good."""

from dataclasses import replace
from typing import Any, NamedTuple

from earmark.digest import arguments_digest, request_digest
from earmark.ledger.book import Book, shown
from earmark.ledger.commands import Refusal, unit_mismatch
from earmark.ledger.state import Budget, Decision, Operation, Request
from earmark.ledger.terms import is_expired
from earmark.vocabulary import Code, Reason, State, Status


class Denial(NamedTuple):
    reason: Reason
    by: str


def denial(book: Book, amount: int, resource: str | None, now_ms: int) -> Denial | None:
    """Why a new request is denied. A delegation has no `resource`, and no rule for one call."""
    for reason in Reason:
        for budget in (book.budget,) if reason is Reason.OVER_LIMIT else book.lineage:
            if _applies(reason, budget, amount, resource, now_ms):
                return Denial(reason, budget.id)
    return None


def _applies(
    reason: Reason, budget: Budget, amount: int, resource: str | None, now_ms: int
) -> bool:
    terms = budget.terms
    match reason:
        case Reason.EXPIRED:
            return is_expired(budget, now_ms)
        case Reason.CLOSED:
            return terms.status is Status.CLOSED
        case Reason.FROZEN:
            return terms.status is Status.FROZEN
        case Reason.RESOURCE_NOT_ALLOWED:
            return resource is not None and not _allows(terms.allowed_resources, resource)
        case Reason.OVER_MAX_AMOUNT:
            return (
                resource is not None and terms.max_amount is not None and amount > terms.max_amount
            )
        case Reason.OVER_LIMIT:
            return budget.consumed + budget.reserved + amount > terms.limit


def _allows(patterns: tuple[str, ...] | None, resource: str) -> bool:
    return patterns is None or any(
        resource.startswith(pattern[:-1]) if pattern.endswith("*") else resource == pattern
        for pattern in patterns
    )


def decide(
    book: Book, request: Request, now_ms: int, sub_budget: str | None = None
) -> Book | Refusal:
    budget = book.budget
    if request.unit != budget.terms.unit:
        return unit_mismatch(request.unit, budget.terms.unit)
    if earlier := book.operations[request.operation_key]:
        return _retry_refusal(book, earlier, request, sub_budget) or book

    denied = denial(book, request.amount, None if sub_budget else request.resource, now_ms)
    held = 0 if denied else request.amount
    arguments = arguments_digest(request.amount, request.unit, request.arguments_digest)
    decision = Decision(
        request_digest=request_digest(request.action, request.resource, arguments),
        limit_digest=budget.limit_digest,
        limit=budget.terms.limit,
        consumed=shown(budget.consumed),
        reserved=shown(budget.reserved),
        read_revision=budget.revision,
        resets_at_ms=budget.resets_at_ms,
        reason=denied.reason if denied else None,
        denied_by=denied.by if denied else None,
        at_ms=now_ms,
        receipt="",
    )
    members = {
        "operationKey": request.operation_key,
        "agent": request.agent,
        "keyId": request.key_id,
        "action": request.action,
        "resource": request.resource,
        "argumentsDigest": request.arguments_digest,
        "requestDigest": decision.request_digest,
        "subBudget": sub_budget,
        "decision": "deny" if denied else "permit",
        "reason": decision.reason,
        "deniedBy": decision.denied_by,
        "consumption": consumption(request, decision),
    }
    book = book.record(
        "decision", replace(budget, reserved=budget.reserved + held), now_ms, members
    )
    return book.with_operation(
        Operation(
            request,
            replace(decision, receipt=book.budget.chain or ""),
            State.DENIED if denied else State.HELD,
            reserved=held,
            sub_budget=sub_budget,
        )
    )


def consumption(request: Request, decision: Decision) -> dict[str, Any]:
    return {
        "limitDigest": decision.limit_digest,
        "unit": request.unit,
        "limit": decision.limit,
        "consumed": decision.consumed,
        "reserved": decision.reserved,
        "requested": request.amount,
        "stateRevision": decision.read_revision,
    }


def _retry_refusal(
    book: Book, earlier: Operation, request: Request, sub_budget: str | None
) -> Refusal | None:
    if difference := _difference(earlier, request, sub_budget):
        return Refusal(
            Code.KEY_REUSED,
            f"Key '{earlier.key}' was first used {difference}. Nothing more was reserved. "
            "Resend the first request unchanged, or use a new key.",
        )
    if not earlier.permitted:
        return None
    if earlier.concluded:
        return Refusal(
            Code.ALREADY_OBSERVED,
            f"The outcome of '{earlier.key}' has been reported, so its permit is used up. "
            "Nothing more was reserved. Use a new key to spend again.",
        )
    if earlier.request.attempt == request.attempt:
        # No retry: this very request, finding the decision that was committed for it.
        return None
    return suspension(book, earlier)


def _difference(earlier: Operation, request: Request, sub_budget: str | None) -> str | None:
    first = earlier.request
    if first.agent != request.agent:
        return "by another agent"
    if first.amount != request.amount:
        return f"for {first.amount} {first.unit}, not {request.amount}"
    if (first.action, first.resource, earlier.sub_budget) != (
        request.action,
        request.resource,
        sub_budget,
    ):
        return f"for {first.action!r} on {first.resource!r}"
    if first.arguments_digest != request.arguments_digest:
        return "with other arguments"
    return None


def suspension(book: Book, operation: Operation) -> Refusal | None:
    for budget in book.lineage:
        if budget.closed_while_frozen:
            return Refusal(
                Code.SUSPENDED,
                f"Budget '{budget.id}' was frozen when it closed, so the permit for "
                f"'{operation.key}' can never be used. Its hold remains. Report what happened.",
            )
        if budget.terms.status is Status.FROZEN:
            return Refusal(
                Code.SUSPENDED,
                f"Budget '{budget.id}' is frozen, so the permit for '{operation.key}' cannot be "
                "used. Its hold remains. Try again under the same key once the budget is active.",
            )
    return None
