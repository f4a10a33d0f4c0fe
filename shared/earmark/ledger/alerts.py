"""What people should be told. An alert keeps its id however often it is delivered."""

from typing import NamedTuple

from earmark.digest import digest
from earmark.ledger.state import Budget, Operation
from earmark.vocabulary import Flag

_MEANING = {
    Flag.DISPUTED: "it was reported both as not having happened and as having occurred",
    Flag.OVERRUN: "it cost more than was asked for",
    Flag.SATURATED: "it took the budget's total past what can be shown",
    Flag.SELF_REPORTED: "the agent reported its own spending",
    Flag.UNAUTHORIZED: "it was denied, yet it occurred",
}


class Alert(NamedTuple):
    id: str
    kind: str
    budget: str
    message: str
    operation_key: str | None = None
    percent: int | None = None


def crossed(budget: Budget) -> tuple[int, ...]:
    """Holds count, because they are what denies the next request."""
    limit = budget.terms.limit
    return tuple(
        percent
        for percent in budget.terms.thresholds
        if budget.committed and budget.committed * 100 >= limit * percent
    )


def threshold_alert(budget: Budget, percent: int) -> Alert:
    return Alert(
        _id(budget.id, "threshold", percent, budget.revision),
        "threshold",
        budget.id,
        f"Budget '{budget.id}' has reached {percent}% of its limit of {budget.terms.limit} "
        f"{budget.terms.unit}: {budget.consumed} consumed and {budget.reserved} held.",
        percent=percent,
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
