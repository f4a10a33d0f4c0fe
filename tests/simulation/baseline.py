"""What group commit is measured against: read, transact, and retry with full jitter."""

from contextlib import contextmanager
from unittest.mock import patch

from earmark.ledger import rules
from earmark.ledger.outcomes import NOTHING_TO_DO
from earmark.service.commits.books import load
from earmark.service.commits.transactions import transaction_for
from earmark.service.runtime import accepted
from earmark.store import commit

# The caps on its pauses that the benchmark tries, to give it the best one in each row.
BACKOFF_CAPS_MS = (50, 100, 200, 400, 1000, 2000)


def _submit(service, budget_id, command, deadline):
    def attempt():
        book, _ = load(service, budget_id, [command])
        outcome = accepted(rules.apply(book, command, service.clock.now_ms()))
        if outcome is NOTHING_TO_DO:
            return book
        commit.send(service.store, transaction_for(service.store, book, outcome))
        return outcome

    return deadline.retry(attempt)


def _submit_authorization(service, budget_id, command, deadline):
    return _submit(service, budget_id, command, deadline).operation(command.request.operation_key)


@contextmanager
def plain_compare_and_set(backoff_cap_ms=400):
    with (
        patch("earmark.service.authorizations.submit_authorization", _submit_authorization),
        patch("earmark.service.settlements.submit", _submit),
        # Batches that retry side by side would only spoil each other's commits.
        patch("earmark.service.settlements._BATCHES_AT_ONCE", 1),
        patch("earmark.service.runtime._LONGEST_BACKOFF_MS", backoff_cap_ms),
    ):
        yield
