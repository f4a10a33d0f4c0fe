"""What people should be told. An alert keeps its id however often it is delivered."""

from typing import NamedTuple

from earmark.definitions import Code, Counts, Flag, Reason
from earmark.digest import digest
from earmark.instant import to_text
from earmark.ledger.budget import Budget
from earmark.ledger.limits import Balance
from earmark.ledger.operation import Approval, Operation
from earmark.units import format_amount

_MEANING = {
    Flag.DISPUTED: "it was reported both as not having happened and as having occurred",
    Flag.OVERRUN: "it cost more than was asked for",
    Flag.SATURATED: "it took the budget's total past what can be shown",
    Flag.UNAUTHORIZED: "it had no permit, yet it occurred",
}


class Alert(NamedTuple):
    """One message for the people who watch a budget."""

    id: str
    kind: str
    budget: str
    message: str
    operation_key: str | None = None
    percent: int | None = None
    limit_name: str | None = None
    member: str | None = None


def threshold_alert(budget: Budget, balance: Balance, percent: int, revision: int) -> Alert:
    return _about(budget, balance, "threshold", f"has spent {percent}% of", revision, percent)


def denial_alert(budget: Budget, balance: Balance, revision: int) -> Alert:
    verb = "denied" if balance.limit.enforced else "would have denied"
    return _about(budget, balance, Reason.OVER_LIMIT.value, f"{verb} a request under", revision)


def _about(
    budget: Budget,
    balance: Balance,
    kind: str,
    event: str,
    revision: int,
    percent: int | None = None,
) -> Alert:
    limit, totals = balance.limit, balance.totals
    unit = budget.terms.unit if limit.counts is Counts.AMOUNT else "calls"
    name = f" '{limit.name}'" if limit.name else ""
    member = f" for {limit.per} {balance.member!r}" if limit.per else ""
    return Alert(
        _id(budget.id, kind, balance.id, percent or 0, revision),
        kind,
        budget.id,
        f"Budget '{budget.id}' {event} its limit{name} of {balance.amount} {unit}{member}: "
        f"{totals.consumed} consumed and {totals.reserved} held.",
        percent=percent,
        limit_name=limit.name or None,
        member=balance.member,
    )


def flag_alert(budget_id: str, operation: Operation, flag: Flag) -> Alert:
    request = operation.request
    return Alert(
        _id(budget_id, flag, operation.key),
        flag.value,
        budget_id,
        f"Operation '{operation.key}' on budget '{budget_id}' is flagged {flag}: {_MEANING[flag]}. "
        f"It asked for {request.amount} {request.unit} and counts as "
        f"{operation.consumed + operation.reserved}.",
        operation_key=operation.key,
    )


def approval_alert(budget_id: str, operation: Operation, approval: Approval) -> Alert:
    request = operation.request
    return Alert(
        _id(budget_id, Code.AWAITING_APPROVAL, operation.key),
        Code.AWAITING_APPROVAL.value,
        budget_id,
        f"Agent {request.agent!r} asks for {format_amount(request.amount, request.unit)} of budget "
        f"'{budget_id}', to {request.action!r} {request.resource!r}. Until "
        f"{to_text(approval.review_by_ms)}, run `earmark approve {budget_id} {operation.key}` or "
        "`earmark reject`.",
        operation_key=operation.key,
    )


def old_holds_alert(budget_id: str, count: int, oldest_key: str, age_seconds: int) -> Alert:
    return Alert(
        _id(budget_id, "old_holds", oldest_key),
        "old_holds",
        budget_id,
        f"Budget '{budget_id}' has old holds: {count}. The oldest, '{oldest_key}', has waited "
        f"{age_seconds} s for an observation. Find out what happened, then run `earmark resolve`.",
        operation_key=oldest_key,
    )


def _id(*parts: str | int) -> str:
    return digest(parts)[:32]
