"""The transaction for a book, together with what a sub-budget owes its parent."""

from dataclasses import replace

from earmark.ledger.book import Book
from earmark.ledger.budget import parent_id
from earmark.ledger.delegation import report_due
from earmark.store import commit
from earmark.store.books import read_operations
from earmark.store.connection import Store, Unreadable


def transaction_for(store: Store, read: Book, decided: Book) -> commit.Transaction:
    """The report goes onto the parent's hold and not its head, so siblings do not contend."""
    child = decided.budget
    report, parent = report_due(read.budget, child), parent_id(child.id)
    parent_hold = None
    if report and parent and child.grant:
        (hold,) = read_operations(store, parent, [child.grant.operation_key]).values()
        if hold is None:
            raise Unreadable(f"The hold that funds '{child.id}' is missing")
        parent_hold = parent, replace(hold, report=report)
    return commit.transaction(store, decided, parent_hold)
