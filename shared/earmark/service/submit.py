"""Getting one command committed: alone if the budget is quiet, and in a group if it is not."""

from contextlib import suppress
from dataclasses import replace

from earmark.ledger import rules
from earmark.ledger.book import Book
from earmark.ledger.commands import Authorize, Command, Settle, operation_keys, sub_budgets
from earmark.service import leader
from earmark.service.runtime import Deadline, Service, accepted, unknown_budget
from earmark.service.writing import write
from earmark.store import inbox, layout
from earmark.store.books import BookRead
from earmark.store.connection import Conflict, Transient
from earmark.store.inbox import Lease, Ticket
from earmark.store.items import OPERATIONS

# A ticket falls due this long before its caller's deadline, which leaves time to answer.
_ANSWER_MARGIN_MS = 1000
# Settlements fall due sooner, so they sort first and a flood of requests cannot starve them.
_SETTLEMENT_PATIENCE_MS = 2000
# A commit that began just before a ticket fell due has this long to show.
_COMMIT_GRACE_MS = 300
_FIRST_POLL_MS = 20
_LONGEST_POLL_MS = 100


def submit(service: Service, budget_id: str, command: Command, deadline: Deadline) -> Book:
    """Returns a book in which the command has had its effect.

    Raises `Refused` if it has had none and will have none, or `StoreError` if that is unknown.
    """
    return deadline.retry(lambda: _attempt(service, budget_id, command, deadline))


def _attempt(service: Service, budget_id: str, command: Command, deadline: Deadline) -> Book:
    read = BookRead(budget_id, operation_keys(command), sub_budgets(command))
    lease_address = layout.lease(budget_id)
    while True:
        found = service.store.read(read.addresses, [lease_address], partial=True)
        book = read.book(found)
        if book is None:
            raise unknown_budget(budget_id)
        now_ms = service.clock.now_ms()
        decided = accepted(rules.apply(book, command, now_ms))
        if decided is book:
            return book
        if not Lease.of(found.get(lease_address)).busy(now_ms):
            with suppress(Conflict):
                write(service.store, book, decided)
                return decided
        if deadline.remaining_ms <= _ANSWER_MARGIN_MS:
            raise Transient(f"Budget '{budget_id}' is too busy")
        if served := _wait_in_line(service, book, command, deadline):
            # The decision may be that of another request under the same key.
            accepted(rules.apply(served, command, service.clock.now_ms()))
            return served


def _wait_in_line(
    service: Service, book: Book, command: Command, deadline: Deadline
) -> Book | None:
    """Returns the book with an authorization's decision in it, or None to have it read afresh."""
    clock, budget_id = service.clock, book.budget.id
    due_ms = deadline.at_ms - _ANSWER_MARGIN_MS
    if isinstance(command, Settle):
        due_ms = min(due_ms, clock.now_ms() + _SETTLEMENT_PATIENCE_MS)
    shard = service.random.randrange(layout.INBOX_SHARDS)
    ticket = inbox.new_ticket(budget_id, shard, due_ms, service.nonce(), command)
    deadline.retry(lambda: inbox.post(service.store, ticket, clock.now_ms()))

    pause_ms: float = _FIRST_POLL_MS
    while clock.now_ms() < due_ms + _COMMIT_GRACE_MS:
        with suppress(Transient):
            served, lease = _poll(service, book, ticket)
            if not served and lease and not lease.held(clock.now_ms()):
                served = leader.lead(service, budget_id, ticket)
            if served:
                return served if isinstance(command, Authorize) else None
        clock.sleep_ms(pause_ms * service.random.uniform(0.5, 1.5))
        pause_ms = min(pause_ms * 1.5, _LONGEST_POLL_MS)
    # Once withdrawn, a ticket cannot be committed, so the next read has the last word.
    deadline.retry(lambda: inbox.withdraw(service.store, ticket))
    return None


def _poll(service: Service, book: Book, ticket: Ticket) -> tuple[Book | None, Lease | None]:
    """The book if the ticket has been served, and the lease if it could be read."""
    budget_id, command = book.budget.id, ticket.command
    lease_address = layout.lease(budget_id)
    served = None
    if isinstance(command, Authorize):
        # A stale read is safe here. The operation was absent when this request began, so any
        # version of it is one that existed while the request was under way.
        key = command.request.operation_key
        address = layout.operation(budget_id, key)
        found = service.store.read([address], [lease_address], consistent=False, partial=True)
        if item := found.get(address):
            served = replace(book, operations={key: OPERATIONS.value(item)})
    else:
        found = service.store.read([], [ticket.address, lease_address], partial=True)
        if ticket.address in found and found[ticket.address] is None:
            served = book
    return served, Lease.of(found[lease_address]) if lease_address in found else None
