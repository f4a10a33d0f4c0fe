"""Group commit: one waiting caller takes the lease and commits for the others."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import Enum, auto
from functools import partial

from earmark.ledger.book import Book
from earmark.service.commits.groups import Group, next_group
from earmark.service.runtime import Service
from earmark.store import commit, inbox, layout
from earmark.store.commit import Cancelled
from earmark.store.connection import Transient
from earmark.store.inbox import Lease, Ticket
from earmark.store.layout import Address, Item

# A leader has a caller of its own waiting, but a change of leader keeps everyone waiting. So the
# larger the crowd, the longer a leader goes on starting new groups.
_TENURE_MS_PER_TICKET = 15
_SHORTEST_TENURE_MS = 300
_LONGEST_TENURE_MS = 3000
# Callers keep using the inbox this long after a busy tenure, and none after a quiet one.
_BUSY_MS = 100
_QUIET_COMMANDS = 3
# A commit gets this far ahead before the next group is read. After a full one, which has plenty
# waiting behind it, that is only to leave it the CPU.
_HEAD_START_MS = 20
_FULL_HEAD_START_MS = 3
_TICKETS_PER_SHARD = 150
# A ticket that has spoilt this many groups is left to a later leader.
_MOST_STRIKES = 2


class _CommitResult(Enum):
    """What became of a group's transaction."""

    COMMITTED = auto()
    CANCELLED = auto()
    # The lease has passed to another caller, or the commit may yet land.
    GIVE_UP = auto()


def lead(service: Service, budget_id: str, spare_ms: int) -> dict[Address, Book]:
    """Serve the inbox for at most `spare_ms`. Returns the book in which each ticket was served."""
    tenure = _Tenure(service, budget_id, spare_ms)
    inbox.take_lease(service.store, budget_id, tenure.holder, tenure.lease(), tenure.started_ms)
    with suppress(Transient):
        tenure.serve()
    tenure.end()
    return tenure.served


class _Tenure:
    """One caller's time as the leader of a budget's inbox."""

    def __init__(self, service: Service, budget_id: str, spare_ms: int) -> None:
        self._service, self._store, self._budget_id = service, service.store, budget_id
        self.holder, self.started_ms = service.nonce(), service.clock.now_ms()
        self.served: dict[Address, Book] = {}
        self._to_delete: list[Address] = []
        self._spare_ms, self._crowd = spare_ms, 0
        self._strikes: Counter[Address] = Counter()

    def lease(self) -> Lease:
        until_ms = self._service.clock.now_ms() + inbox.lease_ms(self._crowd)
        return Lease(until_ms, until_ms + _BUSY_MS, self._crowd)

    def serve(self) -> None:
        group = self._next_group(None)
        while group:
            following = None
            if self._has_time():
                sent, following = self._service.threads.both(
                    partial(self._send, group), partial(self._group_to_follow, group)
                )
            else:
                sent = self._send(group)
            if sent is _CommitResult.GIVE_UP:
                return
            # A group that was decided on top of one that failed is worth nothing.
            following = following if sent is _CommitResult.COMMITTED else None
            group = following or (self._next_group(None) if self._has_time() else None)

    def end(self) -> None:
        busy_ms = _BUSY_MS if len(self.served) > _QUIET_COMMANDS else 0

        def release() -> None:
            # A lease that is not released lapses.
            with suppress(Transient):
                lease = Lease(0, self._service.clock.now_ms() + busy_ms, self._crowd)
                inbox.release_lease(self._store, self._budget_id, self.holder, lease)

        self._service.threads.all([release, *self._deletions()])

    def _has_time(self) -> bool:
        tenure_ms = max(self._crowd * _TENURE_MS_PER_TICKET, _SHORTEST_TENURE_MS)
        elapsed_ms = self._service.clock.now_ms() - self.started_ms
        return elapsed_ms < min(tenure_ms, _LONGEST_TENURE_MS, self._spare_ms)

    def _send(self, group: Group) -> _CommitResult:
        transaction, lease_address = group.transaction, layout.lease(self._budget_id)
        if transaction:
            # With this condition, no commit can include a ticket that a later leader has refused.
            renewal = inbox.renewal(self._store, self._budget_id, self.holder, self.lease())
            try:
                commit.send(self._store, transaction | {lease_address: renewal})
            except Cancelled as cancelled:
                if layout.head(self._budget_id) not in cancelled.culprits:
                    self._strikes.update(t.address for t in group.blamed_for(cancelled.culprits))
                return (
                    _CommitResult.GIVE_UP
                    if lease_address in cancelled.culprits
                    else _CommitResult.CANCELLED
                )
            except Transient:
                return _CommitResult.GIVE_UP
        bound = {ticket.address for ticket in group.bound}
        self.served |= {ticket.address: group.book for ticket in group.tickets}
        self._to_delete += [t.address for t in group.tickets if t.address not in bound]
        return _CommitResult.COMMITTED

    def _group_to_follow(self, in_flight: Group) -> Group | None:
        """Timed to be ready as the commit ends, so that it takes in as many tickets as it can."""
        self._service.clock.sleep_ms(_FULL_HEAD_START_MS if in_flight.full else _HEAD_START_MS)
        with suppress(Transient):
            return self._next_group(in_flight)
        return None

    def _next_group(self, in_flight: Group | None) -> Group | None:
        group = next_group(self._service, self._budget_id, self._waiting(in_flight), in_flight)
        self._strikes.update(ticket.address for ticket in (group.failed if group else ()))
        return group

    def _waiting(self, in_flight: Group | None) -> Iterator[Ticket]:
        """The tickets that are still to be served, in order. Served ones are deleted meanwhile."""
        taken = {ticket.address for ticket in in_flight.tickets} if in_flight else set()
        found: list[Item] = []

        def read(shard: int) -> None:
            now_ms = self._service.clock.now_ms()
            found.extend(
                inbox.waiting(self._store, self._budget_id, shard, now_ms, _TICKETS_PER_SHARD)
            )

        reads: list[Callable[[], None]] = [partial(read, shard) for shard in range(inbox.SHARDS)]
        self._service.threads.all([*reads, *self._deletions()])
        self._crowd = max(self._crowd, len(found))
        for item in sorted(found, key=lambda item: item["sk"]["S"]):
            address = Address.of(item)
            if address in taken or address in self.served:
                continue
            if self._strikes[address] < _MOST_STRIKES and (ticket := inbox.ticket_in(item)):
                yield ticket

    def _deletions(self) -> list[Callable[[], None]]:
        # The thread that commits can add to the list meanwhile.
        count, size = len(self._to_delete), inbox.MOST_DELETED_AT_ONCE
        addresses = self._to_delete[:count]
        del self._to_delete[:count]
        return [
            partial(inbox.discard, self._store, addresses[start : start + size])
            for start in range(0, count, size)
        ]
