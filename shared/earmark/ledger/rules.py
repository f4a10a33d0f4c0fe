"""The ledger's one entry point: (book, command, now) to the next book, or a refusal."""

from earmark.ledger import decisions, delegation, periods, settlement, terms
from earmark.ledger.book import Book
from earmark.ledger.commands import (
    Authorize,
    ChangeTerms,
    Close,
    Command,
    Delegate,
    Expire,
    Refund,
    Refusal,
    Settle,
)


def apply(book: Book, command: Command, now_ms: int) -> Book | Refusal:
    """Returns `book` itself if the command has nothing left to do."""
    # Clocks differ between processes, and a budget's own time never runs backwards.
    now_ms = max(now_ms, book.budget.at_ms)
    current = periods.turn(book, now_ms)
    if not isinstance(command, Close | Expire):
        current = terms.expire(current, now_ms)
    result = _apply(current, command, now_ms)
    # A new period or an expiry is recorded along with the next change, so a retry writes nothing.
    return book if result is current else result


def _apply(book: Book, command: Command, now_ms: int) -> Book | Refusal:
    match command:
        case Authorize():
            return decisions.decide(book, command.request, now_ms)
        case Delegate():
            return delegation.delegate(book, command, now_ms)
        case Settle():
            return settlement.settle(book, command, now_ms)
        case Refund():
            return settlement.refund(book, command, now_ms)
        case ChangeTerms():
            return terms.change(book, command, now_ms)
        case Close():
            return terms.close(book, now_ms, "requested", command.by)
        case Expire():
            return terms.expire(book, now_ms)
