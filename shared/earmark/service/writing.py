"""Committing a book, together with what a sub-budget owes its parent."""

from collections.abc import Sequence
from dataclasses import replace

from earmark.ledger.book import Book
from earmark.ledger.delegation import report_due
from earmark.ledger.state import parent_id
from earmark.store.books import read_operations
from earmark.store.commit import commit
from earmark.store.connection import Store, Unreadable
from earmark.store.layout import Address


def write(store: Store, read: Book, decided: Book, served: Sequence[Address] = ()) -> None:
    """The report goes onto the parent's hold and not its head, so siblings do not contend."""
    child = decided.budget
    report, parent = report_due(read.budget, child), parent_id(child.id)
    parent_hold = None
    if report and parent and child.grant:
        (hold,) = read_operations(store, parent, [child.grant.operation_key]).values()
        if hold is None:
            raise Unreadable(f"The hold that funds '{child.id}' is missing")
        parent_hold = parent, replace(hold, report=report)
    commit(store, decided, parent_hold, served)
