"""Which limits, and which of their members, a request or an operation falls under."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from earmark.definitions import MAX_LABELS, Code, Counts
from earmark.ledger.book import Book
from earmark.ledger.budget import Budget, Labels, MemberKey
from earmark.ledger.limits import Limit, matches
from earmark.ledger.operation import Operation, Request
from earmark.ledger.outcomes import Refusal


class Place(NamedTuple):
    """A limit that applies, and the member on it. A request can lack the label that names one."""

    budget: Budget
    limit: Limit
    key: MemberKey | None

    @property
    def lacks_label(self) -> bool:
        return self.limit.per is not None and self.key is None


def with_labels(asked: Labels, fixed: Labels, owner: str) -> Labels | Refusal:
    """A request's labels together with those that `owner` fixes for all its requests."""
    for name, value in fixed.items():
        if asked.get(name, value) != value:
            return Refusal(
                Code.FORBIDDEN,
                f"{owner} is for {name}={value!r}, and the request says {asked[name]!r}. "
                "Nothing was changed. Leave that label out.",
            )
    if len(labels := asked | fixed) > MAX_LABELS:
        return Refusal(
            Code.INVALID_REQUEST,
            f"{owner} adds labels, which makes {len(labels)} in all, and the most is {MAX_LABELS}. "
            "Nothing was changed. Send fewer.",
        )
    return labels


def as_made_in(budget: Budget, request: Request) -> Request | Refusal:
    """A sub-budget's money was held for the labels of its delegation, and is for no others."""
    if not (budget.grant and budget.grant.labels):
        return request
    labels = with_labels(request.labels, budget.grant.labels, f"Budget '{budget.id}'")
    return labels if isinstance(labels, Refusal) else replace(request, labels=labels)


def of_request(budget: Budget, request: Request, delegating: bool) -> list[Place]:
    """A delegation can be spent on any resource, and is no call."""
    return [
        _place(budget, limit, request)
        for limit in budget.terms.all_limits
        if (
            limit.counts is Counts.AMOUNT
            if delegating
            else matches(limit.resources, request.resource)
        )
    ]


def in_ancestors(book: Book, request: Request, delegating: bool) -> Iterator[Place]:
    """The ancestors' enforced limits that the request would fall under, nearest first."""
    for child, ancestor in zip(book.lineage, book.ancestors, strict=False):
        # An ancestor knows a sub-budget's agents by the agent that delegated to them.
        as_seen = replace(request, agent=child.grant.creator) if child.grant else request
        for place in of_request(ancestor, as_seen, delegating):
            if place.limit.enforced and not place.lacks_label:
                yield place


def of_operation(budget: Budget, operation: Operation) -> list[Place]:
    """The limits that an operation was decided on, as far as they still exist."""
    return [
        _place(budget, limit, operation.request)
        for limit in budget.terms.all_limits
        if budget.limit_id(limit) in operation.shares
    ]


def _place(budget: Budget, limit: Limit, request: Request) -> Place:
    if limit.per is None or (value := request.member(limit.per)) is None:
        return Place(budget, limit, None)
    return Place(budget, limit, MemberKey(budget.id, limit.per, value))
