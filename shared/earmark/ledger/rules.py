"""The ledger's one entry point: (book, command, now) to the next book, or why there is none."""

from earmark.ledger import approvals, decisions, delegation, members, scope, settlement, terms
from earmark.ledger.book import Book
from earmark.ledger.budget import MemberKey
from earmark.ledger.commands import (
    Authorize,
    ChangeTerms,
    Close,
    Command,
    Delegate,
    Expire,
    Refund,
    Review,
    SetMemberLimits,
    Settle,
    TimeOut,
)
from earmark.ledger.outcomes import NOTHING_TO_DO, Refusal, Unchanged


def apply(book: Book, command: Command, now_ms: int) -> Book | Unchanged | Refusal:
    # Clocks differ between processes, and a budget's own time never runs backwards.
    now_ms = max(now_ms, book.budget.at_ms)
    current = terms.turn(book, now_ms)
    if not isinstance(command, Close | Expire):
        current = terms.expire(current, now_ms)
    result = _apply(current, command, now_ms)
    # A new period or an expiry is recorded along with the next change, so a retry writes nothing.
    if isinstance(result, Book) and len(result.entries) == len(current.entries):
        return NOTHING_TO_DO
    return result


def _apply(book: Book, command: Command, now_ms: int) -> Book | Refusal:
    match command:
        case Authorize():
            return decisions.decide(book, command, now_ms)
        case Delegate():
            return delegation.delegate(book, command, now_ms)
        case Settle():
            return settlement.settle(book, command, now_ms)
        case Refund():
            return settlement.refund(book, command, now_ms)
        case Review():
            return approvals.review(book, command, now_ms)
        case TimeOut():
            return approvals.time_out(book, command.operation_key, now_ms)
        case ChangeTerms():
            return terms.change(book, command, now_ms)
        case SetMemberLimits():
            return members.set_own_limits(book, command, now_ms)
        case Close():
            return terms.close(book, now_ms, "requested", command.by)
        case Expire():
            return terms.expire(book, now_ms)


def members_needed(book: Book, command: Command) -> list[MemberKey]:
    """The members that `apply` reads. They follow from the book's heads and operations."""
    if not any(limit.per for budget in book.lineage for limit in budget.terms.limits):
        return list(command.touches.members)
    known = [op for key in command.touches.operations if (op := book.operations.get(key))]
    places = []
    for operation in known:
        settling = isinstance(command, Settle) and operation.pending_since_ms is not None
        if settling or operation.awaiting or isinstance(command, Refund):
            places += scope.of_operation(book.budget, operation)
    if isinstance(command, Authorize | Delegate) and not known:
        request = scope.as_made_in(book.budget, command.request)
        if not isinstance(request, Refusal):
            delegating = isinstance(command, Delegate)
            places += scope.of_request(book.budget, request, delegating)
            places += scope.in_ancestors(book, request, delegating)
    return [*command.touches.members, *(place.key for place in places if place.key)]
