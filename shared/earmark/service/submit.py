"""Getting one command committed: alone if the budget is quiet, and in a group if it is not."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from earmark.ledger import rules
from earmark.ledger.book import Book
from earmark.ledger.commands import Authorize, Command, Refund, operation_keys, sub_budgets
from earmark.service import leader
from earmark.service.runtime import Deadline, Refused, Service, accepted, unknown_budget
from earmark.service.writing import write
from earmark.store import inbox, layout
from earmark.store.books import BookRead
from earmark.store.connection import Conflict, StoreError, Transient
from earmark.store.inbox import Lease, Ticket
from earmark.store.items import OPERATIONS
from earmark.vocabulary import Code

# One loss is most often to a settlement, and trying again is quicker than forming a group.
_TRIES_ALONE = 2
# A ticket falls due this long before its caller's deadline, which leaves time to answer.
_ANSWER_MARGIN_MS = 1000
# Other commands fall due sooner than authorizations and so sort first. A flood of requests then
# starves neither its own settlement nor the freeze that is meant to stop it.
_URGENT_PATIENCE_MS = 1000
# A commit that began just before a ticket fell due has this long to show.
_COMMIT_GRACE_MS = 300
# An authorization watches its operation and not its ticket, so it cannot see that thrown out.
_POST_AGAIN_MS = 1000
# A pause between polls is this share of the wait so far, within these bounds.
_POLL_SHARE = 0.25
_SHORTEST_POLL_MS = 12
_LONGEST_POLL_MS = 100


def submit(service: Service, budget_id: str, command: Command, deadline: Deadline) -> Book:
    """Returns a book in which the command has had its effect.

    Raises `Refused` if it has had none and will have none, or `StoreError` if that is unknown.
    """
    submission = _Submission(service, budget_id, command, deadline)
    try:
        return deadline.retry(submission.attempt)
    except Refused as refused:
        # A refund that is refused now can fit later, when more has been consumed. A budget that
        # has expired by this clock had not when the command was first sent.
        may_pass = isinstance(command, Refund) or refused.refusal.code is Code.BUDGET_CLOSED
        if submission.in_doubt and may_pass:
            raise StoreError("A copy of this command may still be on its way") from refused
        raise


@dataclass
class _Submission:
    service: Service
    budget_id: str
    command: Command
    deadline: Deadline
    # Whether a commit or a ticket that could not be accounted for may yet land.
    in_doubt: bool = False

    def attempt(self) -> Book:
        for _ in range(_TRIES_ALONE):
            book, lease = self._read()
            decided = self._apply(book)
            if decided is book:
                return book
            if lease.busy(self.service.clock.now_ms()):
                break
            with suppress(Conflict), self._sending():
                write(self.service.store, book, decided)
                return decided
        if self.deadline.remaining_ms <= _ANSWER_MARGIN_MS:
            raise Transient(f"Budget '{self.budget_id}' is too busy")
        book = self._wait_in_line(book, lease) or self._read()[0]
        # This also raises the refusal, if another request has taken the same key.
        if self._apply(book) is not book:
            raise Transient(f"No group commit to '{self.budget_id}' took this command")
        return book

    @contextmanager
    def _sending(self) -> Iterator[None]:
        try:
            yield
        except Transient as error:
            self.in_doubt |= not isinstance(error, Conflict)
            raise

    def _read(self) -> tuple[Book, Lease]:
        read = BookRead(self.budget_id, operation_keys(self.command), sub_budgets(self.command))
        lease_address = layout.lease(self.budget_id)
        found = self.service.store.read(read.addresses, [lease_address], partial=True)
        book = read.book(found)
        if book is None:
            raise unknown_budget(self.budget_id)
        return book, Lease.of(found.get(lease_address))

    def _apply(self, book: Book) -> Book:
        return accepted(rules.apply(book, self.command, self.service.clock.now_ms()))

    def _wait_in_line(self, book: Book, lease: Lease | None) -> Book | None:
        """Returns the book with an authorization's decision in it, or None to have it read."""
        service, clock = self.service, self.service.clock
        authorizing = isinstance(self.command, Authorize)
        began_ms = posted_ms = clock.now_ms()
        due_ms = self.deadline.at_ms - _ANSWER_MARGIN_MS
        if not authorizing:
            due_ms = min(due_ms, began_ms + _URGENT_PATIENCE_MS)
        shard = service.random.randrange(inbox.SHARDS)
        ticket = inbox.new_ticket(self.budget_id, shard, due_ms, service.nonce(), self.command)
        self.deadline.retry(lambda: self._post(ticket))

        while clock.now_ms() < due_ms + _COMMIT_GRACE_MS:
            with suppress(Transient):
                if lease and not lease.held(clock.now_ms()):
                    lease = None
                    if served := leader.lead(service, self.budget_id).get(ticket.address):
                        return served if authorizing else None
            pause_ms = (clock.now_ms() - began_ms) * _POLL_SHARE
            pause_ms = min(max(pause_ms, _SHORTEST_POLL_MS), _LONGEST_POLL_MS)
            clock.sleep_ms(pause_ms * service.random.uniform(0.5, 1.5))
            with suppress(Transient):
                served, lease = self._poll(book, ticket)
                if served:
                    return served if authorizing else None
                if authorizing and posted_ms + _POST_AGAIN_MS < clock.now_ms() < due_ms:
                    posted_ms = clock.now_ms()
                    self._post(ticket)
        # Once withdrawn, a ticket cannot be committed, so the next read has the last word.
        with self._sending():
            self.deadline.retry(lambda: inbox.withdraw(service.store, ticket))
        return None

    def _post(self, ticket: Ticket) -> None:
        with self._sending():
            inbox.post(self.service.store, ticket, self.service.clock.now_ms())

    def _poll(self, book: Book, ticket: Ticket) -> tuple[Book | None, Lease | None]:
        """The book if the ticket has been served, and the lease if it could be read."""
        store, lease_address = self.service.store, layout.lease(self.budget_id)
        served = None
        if isinstance(self.command, Authorize):
            # A stale read is safe here. The operation was absent when this request began, so any
            # version of it is one that existed while the request was under way.
            key = self.command.request.operation_key
            address = layout.operation(self.budget_id, key)
            found = store.read([address], [lease_address], consistent=False, partial=True)
            if item := found.get(address):
                served = replace(book, operations={key: OPERATIONS.value(item)})
        else:
            found = store.read([], [ticket.address, lease_address], partial=True)
            if ticket.address in found and found[ticket.address] is None:
                served = book
        return served, Lease.of(found[lease_address]) if lease_address in found else None
