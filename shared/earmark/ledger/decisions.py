"""Permit or deny: once for each operation key, for good."""

from dataclasses import replace
from typing import Any

from earmark.definitions import GRACE_MS, Code, Reason, State
from earmark.instant import to_text
from earmark.ledger import approvals, scope
from earmark.ledger.alerts import approval_alert
from earmark.ledger.book import Book, describe_balances, moment, shown
from earmark.ledger.budget import Budget
from earmark.ledger.commands import Authorize, Delegate
from earmark.ledger.denials import Assessment
from earmark.ledger.limits import OWN, Balance, Share
from earmark.ledger.operation import Decision, Exceeded, Operation, Request
from earmark.ledger.outcomes import Refusal, unit_mismatch
from earmark.ledger.periods import earliest


def decide(book: Book, command: Authorize | Delegate, now_ms: int) -> Book | Refusal:
    budget = book.budget
    sub_budget = command.sub_budget if isinstance(command, Delegate) else None
    if command.request.unit != budget.terms.unit:
        return unit_mismatch(command.request.unit, budget.terms.unit)
    request = scope.as_made_in(budget, command.request)
    if isinstance(request, Refusal):
        return request
    if earlier := book.operations[request.operation_key]:
        refusal = _retry_refusal(book, earlier, request, sub_budget, now_ms)
        return refusal or approvals.time_out(book, earlier.key, now_ms)

    assessed = Assessment(book, command, request, now_ms)
    denial, balances = assessed.denial, assessed.balances
    if denial and denial.reason is Reason.OVER_LIMIT and command.tentative:
        return assessed.no_room(denial)
    decision = _decision(budget, request, assessed, now_ms)
    approval = (
        approvals.requested(decision.period_end_ms, now_ms) if assessed.awaits_approval else None
    )
    if not denial:
        balances = [balance.holding(request.amount) for balance in balances]
    fields = _entry(request, decision) | {
        "decision": "deny" if denial else "await" if approval else "permit",
        "reviewBy": approval and moment(approval.review_by_ms),
        "subBudget": sub_budget,
        "limits": describe_balances(balances),
    }
    # A denial stores its members too, unchanged. A read is no snapshot, and only a member's own
    # condition shows that it was as fresh as the head.
    head = replace(budget, denied_ms=now_ms) if denial else budget
    book = book.record(
        "decision", now_ms, fields, balances, budget=head, exceeded=assessed.worth_an_alert
    )
    claim = command.claim if isinstance(command, Authorize) and not (denial or approval) else None
    operation = Operation(
        request,
        replace(decision, receipt=book.budget.chain or ""),
        State.DENIED if denial else State.HELD,
        {balance.id: Share(balance.totals.resets_at_ms) for balance in balances},
        reserved=0 if denial else request.amount,
        claim=claim and replace(claim, at_ms=now_ms),
        approval=approval,
        sub_budget=sub_budget,
    )
    if approval:
        book = replace(book, alerts=(*book.alerts, approval_alert(budget.id, operation, approval)))
    return book.with_operation(operation)


def _decision(budget: Budget, request: Request, assessed: Assessment, now_ms: int) -> Decision:
    own, denial, exceeded = budget.totals[OWN], assessed.denial, assessed.exceeded
    period_ends = [b.totals.resets_at_ms for b in assessed.balances if b.limit.caps_amounts]
    return Decision(
        request_digest=request.digest,
        limit_digest=budget.limit_digest,
        limit=budget.terms.limit,
        consumed=shown(own.consumed),
        reserved=shown(own.reserved),
        read_revision=budget.revision,
        at_ms=now_ms,
        receipt="",
        room=assessed.room,
        reason=denial.reason if denial else None,
        denied_by=denial.by if denial else None,
        limit_name=denial.limit_name if denial else None,
        member=denial.member if denial else None,
        missing_label=denial.missing_label if denial else None,
        exceeded=_as_read(exceeded) if exceeded else None,
        would_deny_by=assessed.would_deny_by,
        period_end_ms=earliest(*period_ends, budget.funded_until_ms),
        max_amount=assessed.max_amount,
        approval_above=assessed.approval_above,
    )


def _as_read(balance: Balance) -> Exceeded:
    totals = balance.totals
    consumed, reserved = shown(totals.consumed), shown(totals.reserved)
    return Exceeded(balance.limit.counts, balance.amount, consumed, reserved, totals.resets_at_ms)


def _entry(request: Request, decision: Decision) -> dict[str, Any]:
    return {
        "operationKey": request.operation_key,
        "agent": request.agent,
        "keyId": request.key_id,
        "action": request.action,
        "resource": request.resource,
        "argumentsDigest": request.arguments_digest,
        "labels": request.labels or None,
        "requestDigest": decision.request_digest,
        "reason": decision.reason,
        "deniedBy": decision.denied_by,
        "limitName": decision.limit_name,
        "member": decision.member,
        "wouldDenyBy": decision.would_deny_by or None,
        "room": decision.room,
        "periodEndsAt": moment(decision.period_end_ms),
        "consumption": consumption(request, decision),
    }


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
    book: Book, earlier: Operation, request: Request, sub_budget: str | None, now_ms: int
) -> Refusal | None:
    if difference := _difference(earlier, request, sub_budget):
        return Refusal(
            Code.KEY_REUSED,
            f"Operation key '{earlier.key}' was first used {difference}. "
            "Nothing more was reserved. Resend the first request unchanged, or use a new "
            "operation key.",
        )
    if earlier.reason:
        return None
    if earlier.concluded:
        return Refusal(
            Code.ALREADY_OBSERVED,
            f"The outcome of '{earlier.key}' has been reported, so its permit is used up. "
            "Nothing more was reserved. Use a new operation key to spend again.",
        )
    if earlier.awaiting:
        return None
    if earlier.request.attempt == request.attempt:
        # No retry: this very request, finding the decision that was committed for it.
        return None
    return why_unusable(book, earlier, now_ms)


def _difference(earlier: Operation, request: Request, sub_budget: str | None) -> str | None:
    first = earlier.request
    if first.agent != request.agent:
        return "by another agent"
    # Before the rest, which would tell one customer's key about another customer's request.
    if first.labels != request.labels:
        return "with other labels"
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


def why_unusable(book: Book, permit: Operation, now_ms: int) -> Refusal | None:
    """Why no work may begin under an open permit now."""
    # A decision of format 1 in a sub-budget knows nothing of the grant's end.
    end_ms = earliest(permit.decision.period_end_ms, book.budget.funded_until_ms)
    if end_ms is not None and now_ms > end_ms + GRACE_MS:
        return Refusal(
            Code.LAPSED,
            f"The permit for '{permit.key}' has lapsed: its period ended at {to_text(end_ms)}. "
            "Its hold remains until someone reports what happened. To spend now, ask again under "
            "a new operation key.",
        )
    for budget in book.lineage:
        if budget.terms.frozen:
            return Refusal(
                Code.SUSPENDED,
                f"Budget '{budget.id}' is frozen, so the permit for '{permit.key}' cannot be "
                "used. Its hold remains. Try again unchanged once the freeze is lifted.",
            )
    return None
