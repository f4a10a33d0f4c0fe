"""Getting one command committed: alone if the budget is quiet, and in a group if it is not."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from earmark.definitions import Code
from earmark.ledger import rules
from earmark.ledger.book import Book
from earmark.ledger.commands import Authorize, Command, Refund, Review
from earmark.ledger.operation import Operation
from earmark.ledger.outcomes import NOTHING_TO_DO, Unchanged
from earmark.service.commits import leader
from earmark.service.commits.books import load
from earmark.service.commits.transactions import transaction_for
from earmark.service.runtime import Deadline, RefusalError, Service, accepted, unknown_budget
from earmark.store import commit, inbox, layout
from earmark.store.books import Found
from earmark.store.connection import StoreError, Transient, WriteConflict
from earmark.store.inbox import Lease, Ticket
from earmark.store.items import OPERATIONS

# A loss or two is most often to a settlement, and trying again is quicker than forming a group.
_TRIES_ALONE = 3
# A ticket falls due this long before its caller's deadline, which leaves time to answer.
_ANSWER_MARGIN_MS = 1000
# Other commands fall due sooner than authorizations and so sort first. A flood of requests then
# starves neither its own settlement nor the freeze that is meant to stop it.
_URGENT_PATIENCE_MS = 1000
# Nor does their caller lead for long, since a settlement that leads holds up its stream.
_URGENT_LEAD_MS = 300
# A commit that began just before a ticket fell due has this long to show.
_COMMIT_GRACE_MS = 300
# An authorization watches its operation, which a refusal never writes. So this often it looks
# whether its ticket is gone.
_LOOK_AT_TICKET_MS = 1000
_LOOK_AT_TENTATIVE_TICKET_MS = 150
# A pause between polls is this share of the wait so far, within these bounds.
_POLL_SHARE = 0.1
_SHORTEST_POLL_MS = 5
_LONGEST_POLL_MS = 100
# No ticket is served sooner.
_FIRST_POLL_MS = 30
# The lease is one item, and would be throttled if a crowd read it at every poll. So only about
# this many do.
_LEASE_WATCHERS = 30

# Room comes and goes, limits change, and a budget that has expired by this clock may not have
# when the command was first sent.
_REFUSALS_THAT_PASS = (Code.BUDGET_CLOSED, Code.NO_ROOM, Code.FORBIDDEN)


def submit(service: Service, budget_id: str, command: Command, deadline: Deadline) -> Book:
    """Returns a book in which the command has had its effect.

    Raises `RefusalError` if it has had none and will have none, or `StoreError` if that is unknown.
    """
    result = _Submission(service, budget_id, command, deadline).run()
    assert isinstance(result, Book), "Authorizations go through `submit_authorization`"
    return result


def submit_authorization(
    service: Service, budget_id: str, command: Authorize, deadline: Deadline
) -> Operation:
    """Like `submit`, but it returns the operation alone, which is quicker to wait for."""
    result = _Submission(service, budget_id, command, deadline).run()
    return result.operation(command.request.operation_key) if isinstance(result, Book) else result


@dataclass
class _Submission:
    """One caller's attempts to get one command committed."""

    service: Service
    budget_id: str
    command: Command
    deadline: Deadline
    # Whether a commit or a ticket that could not be accounted for may yet land.
    in_doubt: bool = False

    def run(self) -> Book | Operation:
        try:
            return self.deadline.retry(self._attempt)
        except RefusalError as refused:
            # A refund that is refused now can fit later, and so can a review.
            may_pass = isinstance(self.command, Refund | Review)
            if self.in_doubt and (may_pass or refused.refusal.code in _REFUSALS_THAT_PASS):
                raise StoreError("A copy of this command may still be on its way") from refused
            raise

    def _attempt(self) -> Book | Operation:
        for _ in range(_TRIES_ALONE):
            book, lease = self._read()
            outcome = self._apply(book)
            if outcome is NOTHING_TO_DO:
                return book
            if lease.busy(self.service.clock.now_ms()):
                break
            transaction = transaction_for(self.service.store, book, outcome)
            with suppress(WriteConflict), self._sending():
                commit.send(self.service.store, transaction)
                return outcome
        if self.deadline.remaining_ms <= _ANSWER_MARGIN_MS:
            raise Transient(f"Budget '{self.budget_id}' is too busy")
        decided = self._wait_in_line(lease)
        if decided and self._is_own_decision(decided):
            return decided
        # This also raises the refusal, if the leader met one or another request has the same key.
        book, _ = self._read()
        if self._apply(book) is not NOTHING_TO_DO:
            raise Transient(f"No group commit to '{self.budget_id}' took this command")
        return book

    def _is_own_decision(self, operation: Operation) -> bool:
        attempt = self.command.request.attempt if isinstance(self.command, Authorize) else None
        return operation.request.attempt == attempt and not operation.concluded

    @contextmanager
    def _sending(self) -> Iterator[None]:
        try:
            yield
        except Transient as error:
            self.in_doubt |= not isinstance(error, WriteConflict)
            raise

    def _read(self) -> tuple[Book, Lease]:
        lease_address = layout.lease(self.budget_id)
        book, found = load(self.service, self.budget_id, [self.command], inbox=[lease_address])
        if book is None:
            raise unknown_budget(self.budget_id)
        return book, Lease.of(found.get(lease_address))

    def _apply(self, book: Book) -> Book | Unchanged:
        return accepted(rules.apply(book, self.command, self.service.clock.now_ms()))

    def _wait_in_line(self, lease: Lease | None) -> Operation | None:
        """Returns when the ticket is served or gone, with an authorization's operation if seen."""
        service, clock, command = self.service, self.service.clock, self.command
        began_ms = looked_ms = clock.now_ms()
        due_ms = self.deadline.at_ms - _ANSWER_MARGIN_MS
        if isinstance(command, Authorize):
            watched, longest_lead_ms = command.request.operation_key, due_ms - began_ms
            look_ms = _LOOK_AT_TENTATIVE_TICKET_MS if command.tentative else _LOOK_AT_TICKET_MS
        else:
            watched, look_ms, longest_lead_ms = None, 0, _URGENT_LEAD_MS
            due_ms = min(due_ms, began_ms + _URGENT_PATIENCE_MS)
        shard = service.random.randrange(inbox.SHARDS)
        ticket = inbox.new_ticket(self.budget_id, shard, due_ms, service.nonce(), command)
        self.deadline.retry(lambda: self._post(ticket))
        crowd = lease.crowd if lease else 0

        while clock.now_ms() < due_ms + _COMMIT_GRACE_MS:
            with suppress(Transient):
                if lease and self._should_lead(lease, clock.now_ms() - began_ms):
                    lease = None
                    spare_ms = min(due_ms - clock.now_ms(), longest_lead_ms)
                    if served := leader.lead(service, self.budget_id, spare_ms).get(ticket.address):
                        return served.operations.get(watched) if watched else None
            waited_ms = clock.now_ms() - began_ms
            pause_ms = max(waited_ms * _POLL_SHARE, _SHORTEST_POLL_MS, _FIRST_POLL_MS - waited_ms)
            pause_ms = min(pause_ms, _LONGEST_POLL_MS)
            clock.sleep_ms(pause_ms * service.random.uniform(0.5, 1.5))
            crowd = lease.crowd if lease else crowd
            with_lease = service.random.random() * crowd < _LEASE_WATCHERS
            with suppress(Transient):
                if watched and clock.now_ms() < looked_ms + look_ms:
                    decided, lease = self._poll_operation(watched, with_lease)
                    if decided:
                        return decided
                else:
                    gone, lease = self._poll_ticket(ticket)
                    looked_ms = clock.now_ms()
                    if gone:
                        return None
        self._withdraw(ticket)
        return None

    def _should_lead(self, lease: Lease, waited_ms: int) -> bool:
        # In a crowd an authorization will, and can go on for longer.
        defers = lease.crowd > _LEASE_WATCHERS and not isinstance(self.command, Authorize)
        return not lease.held(self.service.clock.now_ms()) and (
            not defers or waited_ms > _URGENT_LEAD_MS or not lease.busy(self.service.clock.now_ms())
        )

    def _post(self, ticket: Ticket) -> None:
        with self._sending():
            inbox.post(self.service.store, ticket, self.service.clock.now_ms())

    def _withdraw(self, ticket: Ticket) -> None:
        """This cancels any commit that has the ticket, if it is one that binds."""
        self.in_doubt |= not ticket.binds
        with self._sending():
            self.deadline.retry(lambda: inbox.withdraw(self.service.store, ticket))

    def _poll_operation(self, key: str, with_lease: bool) -> tuple[Operation | None, Lease | None]:
        # A stale read is safe here. Only an operation that this very request made is taken as its
        # answer, so any version of it is one that existed while the request was under way.
        address = layout.operation(self.budget_id, key)
        lease = [layout.lease(self.budget_id)] if with_lease else []
        found = self.service.store.read([address], lease, consistent=False, partial=True)
        item = found.get(address)
        return OPERATIONS.value(item) if item else None, self._lease_in(found)

    def _poll_ticket(self, ticket: Ticket) -> tuple[bool, Lease | None]:
        """Whether the ticket is gone, because it has been served or refused."""
        wanted = [ticket.address, layout.lease(self.budget_id)]
        found = self.service.store.read([], wanted, partial=True)
        return ticket.address in found and found[ticket.address] is None, self._lease_in(found)

    def _lease_in(self, found: Found) -> Lease | None:
        address = layout.lease(self.budget_id)
        return Lease.of(found[address]) if address in found else None
