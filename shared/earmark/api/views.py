"""Ledger state as the API shows it."""

from collections.abc import Iterable
from typing import Any

from earmark.definitions import MAX_TOTAL, Verdict
from earmark.instant import optional_datetime, to_datetime
from earmark.ledger.book import shown
from earmark.ledger.budget import Budget, parent_id
from earmark.ledger.denials import Denial
from earmark.ledger.limits import OWN, Balance, Limit
from earmark.ledger.operation import Operation
from earmark.ledger.periods import Period
from earmark.store.keys import Key
from earmark.wire import answers

# A Lambda's answer is at most 6 MB, after its body has been escaped once more.
_LARGEST_PAGE_BYTES = 1_500_000

_APPROVAL_STATUS = {
    Verdict.APPROVE: "approved",
    Verdict.REJECT: "rejected",
    Verdict.TIMEOUT: "timed_out",
}


def budget(budget: Budget, block: Denial | None = None) -> answers.Budget:
    """`budget` has to be as of now. `block` is what an ancestor answers to every request."""
    terms, own = budget.terms, budget.own
    return answers.Budget(
        id=budget.id,
        unit=terms.unit,
        limit=terms.limit,
        **_totals(own),
        state_revision=budget.revision,
        limit_digest=budget.limit_digest,
        status=terms.status,
        frozen=terms.frozen,
        period=_period(terms.period),
        max_amount=terms.max_amount,
        approval_above=terms.approval_above,
        allowed_resources=terms.allowed_resources,
        expires_at=optional_datetime(budget.ends_at_ms),
        alert_at=terms.thresholds,
        limits=[_limit(budget, limit) for limit in terms.limits],
        labels=budget.grant.labels if budget.grant else {},
        parent=parent_id(budget.id),
        saturated=own.committed > MAX_TOTAL,
        blocked_by=answers.Block(budget=block.by, reason=block.reason) if block else None,
        last_denied_at=optional_datetime(budget.denied_ms),
        last_flagged_at=optional_datetime(budget.flagged_ms),
    )


def _limit(budget: Budget, limit: Limit) -> answers.BudgetLimit:
    totals = _totals(budget.balance(limit, budget.at_ms))
    if limit.per:
        totals |= dict.fromkeys(("consumed", "reserved", "available"))
    return answers.BudgetLimit(
        name=limit.name,
        limit=limit.amount,
        period=_period(limit.period),
        per=limit.per,
        counts=limit.counts,
        resources=limit.resources,
        mode=limit.mode,
        since=to_datetime(budget.starts[limit.name].at_ms),
        **totals,
    )


def balance(budget: Budget, balance: Balance, own_limit: int | None) -> answers.Balance:
    limit = balance.limit
    return answers.Balance(
        name=limit.name,
        member=balance.member,
        unit=budget.terms.unit,
        counts=limit.counts,
        mode=limit.mode,
        limit=balance.amount,
        own_limit=own_limit,
        since=to_datetime(budget.starts[limit.name].at_ms),
        **_totals(balance),
    )


def _totals(balance: Balance) -> dict[str, Any]:
    return {
        "consumed": shown(balance.totals.consumed),
        "reserved": shown(balance.totals.reserved),
        "available": balance.available,
        "resets_at": optional_datetime(balance.totals.resets_at_ms),
    }


def _period(period: Period | None) -> answers.BudgetPeriod | None:
    return answers.BudgetPeriod(every=period.every, time_zone=period.time_zone) if period else None


def operation(budget_id: str, operation: Operation) -> answers.Operation:
    request, made = operation.request, operation.decision
    return answers.Operation(
        budget=budget_id,
        operation_key=operation.key,
        agent=request.agent,
        state=operation.state,
        amount=request.amount,
        unit=request.unit,
        action=request.action,
        resource=request.resource,
        arguments_digest=request.arguments_digest,
        labels=request.labels,
        request_digest=made.request_digest,
        reason=operation.reason,
        limit_name=made.limit_name,
        member=made.member,
        would_deny_by=made.would_deny_by,
        decided_at=to_datetime(made.at_ms),
        resets_at=optional_datetime(operation.shares[OWN].resets_at_ms),
        state_revision=made.read_revision + 1,
        reserved=operation.reserved,
        consumed=operation.consumed,
        refunded=operation.refunded,
        flags=operation.flags,
        flagged_at=to_datetime(operation.flagged[1]) if operation.flagged else None,
        claimed=operation.claim is not None,
        approval=_approval(operation),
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
                resolves=seen.resolves,
            )
            for seen in operation.observations
        ],
    )


def _approval(operation: Operation) -> answers.Approval | None:
    if (approval := operation.approval) is None:
        return None
    undecided = "withdrawn" if operation.concluded else "awaiting"
    return answers.Approval(
        status=_APPROVAL_STATUS[approval.verdict] if approval.verdict else undecided,
        review_by=to_datetime(approval.review_by_ms),
        by=approval.by,
        reason=approval.reason,
        at=optional_datetime(approval.at_ms),
    )


def key(key: Key) -> answers.Key:
    return answers.Key(
        id=key.id,
        name=key.name,
        roles=key.roles,
        budget=key.scope,
        created_at=to_datetime(key.created_at_ms),
        delegated_by=key.delegators[-1] if key.delegators else None,
        labels=key.labels,
    )


def issued_key(issued: Key, secret: str) -> answers.IssuedKey:
    return answers.IssuedKey(**dict(key(issued)), secret=secret)


def page(items: Iterable[tuple[str | int, str]], next_cursor: str | int | None) -> str:
    """A page from (the cursor that resumes after an item, its JSON), cut short if it is huge."""
    texts: list[str] = []
    size, resume = 0, next_cursor
    for cursor, text in items:
        size += len(text.encode())
        if texts and size > _LARGEST_PAGE_BYTES and cursor != resume:
            next_cursor = resume
            break
        texts.append(text)
        resume = cursor
    # A cursor is an id or a revision, so it needs no escaping.
    cursor_json = "null" if next_cursor is None else f'"{next_cursor}"'
    return f'{{"items":[{",".join(texts)}],"next":{cursor_json}}}'
