"""Making one transaction out of the tickets that wait in a budget's inbox."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from earmark.ledger import rules
from earmark.ledger.book import Book
from earmark.ledger.commands import Authorize, Settle
from earmark.ledger.outcomes import Refusal
from earmark.service.commits.books import load
from earmark.service.commits.transactions import transaction_for
from earmark.service.runtime import Service
from earmark.store import commit, inbox, layout
from earmark.store.commit import MAX_ACTIONS, NotCommittable, Transaction
from earmark.store.inbox import Ticket
from earmark.store.layout import Address

log = logging.getLogger(__name__)

# One place is the lease's.
_PLACES = MAX_ACTIONS - 1


@dataclass
class Group:
    """Tickets that were decided one after another, and the book that they led to.

    The transaction deletes the `bound` tickets, on the condition that their callers have not
    withdrawn them. The others take no place, and are deleted afterwards.
    """

    read: Book
    book: Book
    tickets: list[Ticket] = field(default_factory=list)
    bound: list[Ticket] = field(default_factory=list)
    # These could not be decided, and would spoil any group that they were in.
    failed: list[Ticket] = field(default_factory=list)
    # Whether tickets were left waiting for lack of room.
    full: bool = False
    transaction: Transaction = field(default_factory=dict)

    def blamed_for(self, culprits: set[Address]) -> list[Ticket]:
        """The tickets whose own items cancelled the transaction."""
        return [t for t in self.tickets if not culprits.isdisjoint(_addresses(self.read, t))]


def next_group(
    service: Service, budget_id: str, waiting: Iterable[Ticket], in_flight: Group | None
) -> Group | None:
    """The first tickets that fit, decided on top of the group that is being committed, if any."""
    chosen, full = _choose(service, budget_id, waiting, in_flight)
    if not chosen:
        return None
    # Read after the tickets were, so that every freeze set before a request began binds it.
    commands, after = [ticket.command for ticket in chosen], in_flight.book if in_flight else None
    book, _ = load(service, budget_id, commands, strict=False, after=after)
    if book is None:
        return None
    while True:
        group = _decide(book, chosen, service.clock.now_ms())
        group.full |= full
        try:
            group.transaction = transaction_for(service.store, book, group.book)
        except NotCommittable as error:
            if len(group.tickets) == 1:
                log.info("A command to '%s' cannot be committed now: %s", budget_id, error)
                return Group(book, book, failed=group.failed + group.tickets)
            chosen, full = group.tickets[: len(group.tickets) // 2], True
        else:
            group.transaction |= {t.address: inbox.deletion(service.store, t) for t in group.bound}
            return group


def _choose(
    service: Service, budget_id: str, waiting: Iterable[Ticket], in_flight: Group | None
) -> tuple[list[Ticket], bool]:
    """The tickets that are worth reading for, by a guess at their places, and if any are left."""
    kinds_of_member = service.limits_per.get(budget_id, ())
    being_written = in_flight.transaction.keys() if in_flight else None
    chosen: list[Ticket] = []
    room, full = _PLACES - commit.LEAST_PLACES, False
    members: set[tuple[str, str | None]] = set()
    for ticket in waiting:
        command = ticket.command
        if being_written and not being_written.isdisjoint(_own_addresses(budget_id, ticket)):
            continue
        if isinstance(command, Authorize):
            its_members = {(per, command.request.member(per)) for per in kinds_of_member}
            places = 1 + len(its_members - members)
        else:
            its_members = set()
            operations, _, changed_members = command.touches
            places = ticket.binds + len(operations) * (1 + len(kinds_of_member))
            places += 2 * len(changed_members)
        if places <= room or not chosen:
            chosen.append(ticket)
            members |= its_members
            room -= places
        elif isinstance(command, Settle):
            full = True
        else:
            return chosen, True
    return chosen, full


def _decide(read: Book, tickets: Sequence[Ticket], now_ms: int) -> Group:
    group = Group(read, read)
    for ticket in tickets:
        try:
            outcome = rules.apply(group.book, ticket.command, now_ms)
        except KeyError as missing:
            log.info("A command to '%s' waits, since %s was not read", read.budget.id, missing)
            group.failed.append(ticket)
            continue
        except Exception:
            # The other commands need not suffer for a bug that this one meets.
            log.exception("A command to '%s' could not be decided", read.budget.id)
            group.failed.append(ticket)
            continue
        book = outcome if isinstance(outcome, Book) else group.book
        # The caller of a refused command works the refusal out for itself once its ticket is gone.
        bound = ticket.binds or isinstance(outcome, Refusal)
        if commit.places(book) + len(group.bound) + bound > _PLACES:
            group.full = True
            break
        group.book = book
        group.tickets.append(ticket)
        if bound:
            group.bound.append(ticket)
    return group


def _own_addresses(budget_id: str, ticket: Ticket) -> list[Address]:
    touches = ticket.command.touches
    return [
        ticket.address,
        *(layout.operation(budget_id, key) for key in touches.operations),
        *map(layout.head, touches.sub_budgets),
    ]


def _addresses(book: Book, ticket: Ticket) -> list[Address]:
    members = (layout.member(*key) for key in rules.members_needed(book, ticket.command))
    return [*_own_addresses(book.budget.id, ticket), *members]
