"""What is true of every book that the rules produce. A commit checks it before it writes."""

from collections.abc import Iterator

from earmark.definitions import State
from earmark.ledger.book import Book


def violations(book: Book) -> Iterator[str]:
    for kept in (book.budget.totals, *(book.members[key].totals for key in book.changed_members)):
        for limit_id, totals in kept.items():
            if totals.consumed < 0 or totals.reserved < 0:
                yield f"limit {limit_id or 'of the budget'} would have a negative total"
    for operation in map(book.operation, book.changed):
        if operation.reserved < 0 or operation.spent < 0:
            yield f"operation '{operation.key}' would count as less than nothing"
        if (operation.reserved > 0) != (operation.state is State.HELD):
            yield f"operation '{operation.key}' is {operation.state} and holds {operation.reserved}"
    for child in book.opened:
        yield from violations(child)
