"""A person's yes or no to a large request, which is held meanwhile and is no permit."""

from dataclasses import replace

from earmark.definitions import Code, Status, Verdict
from earmark.instant import to_datetime, to_text
from earmark.ledger import transitions
from earmark.ledger.book import Book
from earmark.ledger.commands import Review
from earmark.ledger.operation import Approval, Operation
from earmark.ledger.outcomes import Refusal, Waiting, budget_closed, unknown_operation
from earmark.ledger.periods import earliest
from earmark.ledger.postings import post

LONGEST_WAIT_MS = 24 * 3600 * 1000


def requested(period_end_ms: int | None, now_ms: int) -> Approval:
    return Approval(earliest(period_end_ms, now_ms + LONGEST_WAIT_MS) or now_ms)


def still_waiting(budget_id: str, key: str, approval: Approval) -> Refusal:
    return Refusal(
        Code.AWAITING_APPROVAL,
        f"Operation '{key}' is held and awaits a person's approval, until "
        f"{to_text(approval.review_by_ms)}. This is no permit, so do not do the work. "
        "The agent learns the verdict by sending its request again unchanged.",
        waiting=Waiting(budget_id, key, to_datetime(approval.review_by_ms)),
    )


def review(book: Book, command: Review, now_ms: int) -> Book | Refusal:
    operation = book.operations[command.operation_key]
    if operation is None:
        return unknown_operation(command.operation_key)
    # A delegated key's name begins with the name of the key that delegated it.
    if f"{operation.request.agent}/".startswith(f"{command.by}/"):
        return Refusal(
            Code.FORBIDDEN,
            f"Operation '{operation.key}' was asked for under this key's name, so someone else has "
            "to review it. Nothing was changed.",
        )
    approval = operation.approval
    if approval and approval.verdict is command.verdict:
        return book
    if approval is None or (approval.verdict is None and operation.concluded):
        cause = "has a reported outcome" if approval else "needed no approval"
        detail = f"Operation '{operation.key}' {cause}. Nothing was changed."
        return Refusal(Code.NOT_OPEN, detail)
    if refusal := _too_late(operation.key, approval, now_ms):
        return refusal
    if command.verdict is Verdict.APPROVE and (refusal := _cannot_permit(book, now_ms)):
        return refusal
    given = Approval(approval.review_by_ms, command.verdict, command.by, command.reason, now_ms)
    return _record(book, operation, given, now_ms)


def _too_late(key: str, approval: Approval, now_ms: int) -> Refusal | None:
    if approval.verdict in (Verdict.APPROVE, Verdict.REJECT):
        return Refusal(
            Code.ALREADY_REVIEWED,
            f"Operation '{key}' has the verdict {approval.verdict} from {approval.by!r}, and the "
            "first verdict stands. Nothing was changed.",
        )
    if approval.verdict or now_ms >= approval.review_by_ms:
        return Refusal(
            Code.LAPSED,
            f"Operation '{key}' had no verdict by {to_text(approval.review_by_ms)}, so it gets no "
            "permit and its hold is freed. The agent can ask again under a new operation key.",
        )
    return None


def _cannot_permit(book: Book, now_ms: int) -> Refusal | None:
    for budget in book.lineage:
        if budget.has_expired(now_ms):
            detail = f"Budget '{budget.id}' has expired, so nothing was approved."
            return Refusal(Code.LAPSED, f"{detail} Reject the request, or give it more time.")
        if budget.terms.status is Status.CLOSED:
            return budget_closed(budget.id)
        if budget.terms.frozen:
            detail = f"Budget '{budget.id}' is frozen, so nothing was approved."
            return Refusal(Code.SUSPENDED, f"{detail} The request still waits. Unfreeze it first.")
    return None


def time_out(book: Book, key: str, now_ms: int) -> Book:
    """Free the hold of a request that nobody reviewed in time. No permit was ever given for it."""
    operation = book.operations[key]
    if not (operation and operation.approval and operation.awaiting) or operation.concluded:
        return book
    if now_ms < operation.approval.review_by_ms:
        return book
    timed_out = replace(operation.approval, verdict=Verdict.TIMEOUT, at_ms=now_ms)
    return _record(book, operation, timed_out, now_ms)


def _record(book: Book, operation: Operation, approval: Approval, now_ms: int) -> Book:
    event = None if approval.verdict is Verdict.APPROVE else transitions.Event.REJECTED
    after = transitions.after(replace(operation, approval=approval), event, operation.reserved)
    fields = {"verdict": approval.verdict, "by": approval.by, "reason": approval.reason}
    return post(book, "review", after, (), now_ms, fields)
