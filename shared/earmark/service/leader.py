"""Group commit: one waiting caller takes the lease and commits for the others."""

from collections.abc import Sequence
from contextlib import suppress

from earmark.ledger import rules
from earmark.ledger.book import Book
from earmark.ledger.commands import Refusal, operation_keys, sub_budgets
from earmark.service.runtime import Service
from earmark.service.writing import write
from earmark.store import inbox, layout
from earmark.store.books import BookRead
from earmark.store.commit import MAX_ACTIONS, Cancelled, TooLarge
from earmark.store.connection import StoreError, Transient
from earmark.store.inbox import Lease, Ticket
from earmark.store.layout import Address

# A leader has a caller of its own waiting, so it starts no new group after this long.
_TENURE_MS = 100
# Callers keep using the inbox this long after a busy tenure, and none after a quiet one.
_BUSY_MS = 100
_QUIET_COMMANDS = 3
# The head, the journal and a parent's hold.
_ACTIONS_OF_ANY_GROUP = 3
# A sub-budget's head, journal and directory entry.
_ACTIONS_PER_SUB_BUDGET = 3
_TICKETS_PER_SHARD = 25


def lead(service: Service, budget_id: str, own: Ticket) -> Book | None:
    """Serve the inbox for a while. Returns the book in which `own` was served, if it was."""
    store, clock = service.store, service.clock
    holder, started_ms = service.nonce(), clock.now_ms()
    until_ms = started_ms + inbox.LEASE_MS
    inbox.take_lease(store, budget_id, holder, Lease(until_ms, until_ms + _BUSY_MS), started_ms)
    own_book, commands = None, 0
    with suppress(Transient):
        while tickets := inbox.waiting(store, budget_id, clock.now_ms(), _TICKETS_PER_SHARD):
            commands += len(tickets)
            book, served = _serve(service, budget_id, _first_group(tickets))
            if own in served:
                own_book = book
            if not served or clock.now_ms() - started_ms >= _TENURE_MS:
                break
    busy_ms = _BUSY_MS if commands > _QUIET_COMMANDS else 0
    # A lease that is not released lapses.
    with suppress(StoreError):
        inbox.release_lease(store, budget_id, holder, clock.now_ms() + busy_ms)
    return own_book


def _first_group(tickets: Sequence[Ticket]) -> list[Ticket]:
    group, room = [], MAX_ACTIONS - _ACTIONS_OF_ANY_GROUP
    for ticket in tickets:
        room -= 1 + len(operation_keys(ticket.command))
        room -= _ACTIONS_PER_SUB_BUDGET * len(sub_budgets(ticket.command))
        if room < 0:
            break
        group.append(ticket)
    return group


def _serve(
    service: Service, budget_id: str, group: list[Ticket]
) -> tuple[Book | None, list[Ticket]]:
    """Commit as much of the group as can be. The rest stays in the inbox."""
    # Read after the tickets were, so that every freeze set before a request began binds it.
    read = BookRead(
        budget_id,
        (key for ticket in group for key in operation_keys(ticket.command)),
        (child for ticket in group for child in sub_budgets(ticket.command)),
    )
    book = read.readable_part(service.store.read(read.addresses, partial=True))
    group = [ticket for ticket in group if book and _was_read(book, ticket)]
    while book and group:
        decided = _decide(book, group, service.clock.now_ms())
        try:
            write(service.store, book, decided, [ticket.address for ticket in group])
        except TooLarge:
            group = group[: len(group) // 2]
        except Cancelled as cancelled:
            blameless = [t for t in group if cancelled.culprits.isdisjoint(_touches(budget_id, t))]
            if layout.head(budget_id) in cancelled.culprits or len(blameless) == len(group):
                raise
            group = blameless
        else:
            return decided, group
    return None, []


def _was_read(book: Book, ticket: Ticket) -> bool:
    return all(key in book.operations for key in operation_keys(ticket.command)) and all(
        child in book.children for child in sub_budgets(ticket.command)
    )


def _decide(book: Book, group: list[Ticket], now_ms: int) -> Book:
    for ticket in group:
        # A refused command changes nothing, and its caller works the refusal out for itself.
        result = rules.apply(book, ticket.command, now_ms)
        book = book if isinstance(result, Refusal) else result
    return book


def _touches(budget_id: str, ticket: Ticket) -> list[Address]:
    children = sub_budgets(ticket.command)
    return [
        ticket.address,
        *(layout.operation(budget_id, key) for key in operation_keys(ticket.command)),
        *(layout.head(child) for child in children),
        *(Address(layout.BUDGET_DIRECTORY, child) for child in children),
    ]
