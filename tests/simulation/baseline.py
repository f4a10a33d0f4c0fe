"""What group commit is measured against: read, transact, and retry with full jitter."""

from contextlib import contextmanager
from unittest.mock import patch

from earmark.ledger import rules
from earmark.ledger.commands import operation_keys
from earmark.service.runtime import accepted
from earmark.service.writing import write
from earmark.store.books import read_book


def _submit(service, budget_id, command, deadline):
    def attempt():
        book = read_book(service.store, budget_id, operation_keys(command))
        decided = accepted(rules.apply(book, command, service.clock.now_ms()))
        if decided is not book:
            write(service.store, book, decided)
        return decided

    return deadline.retry(attempt)


@contextmanager
def plain_compare_and_set():
    with (
        patch("earmark.service.authorizing.submit", _submit),
        patch("earmark.service.settling.submit", _submit),
    ):
        yield
