"""What the checks across records keep of each record that read a limit."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from earmark.audit.records.consumption import ConsumptionState, HeldPermit
from earmark.audit.records.statements import Predicate


class KeyScope(NamedTuple):
    """Whose operation keys these are. Earmark's keys are a budget's, whoever set its limit."""

    budget: str | None
    subject: str | None = None
    signers: frozenset[str] = frozenset()


class SpendRecord(Struct, gc=False):
    """A valid record with consumption. `entry_revision` is known only of Earmark's records."""

    key: str
    scope: KeyScope
    request_digest: str
    requested: int
    at: datetime
    permit: bool
    observed: str
    settled: int | None
    limit_digest: str
    supersedes: str | None
    unit: str
    limit: int
    consumed: int
    reserved: int
    revision: int
    held: dict[str, HeldPermit]
    boundary: str | None
    entry_revision: int | None

    @property
    def is_new_permit(self) -> bool:
        return self.permit and self.key not in self.held


class SpendRecords:
    """Collects records. Many list the same holds, and each of those is kept once."""

    def __init__(self) -> None:
        self.all: list[SpendRecord] = []
        self._holds: dict[HeldPermit, HeldPermit] = {}
        self._held_at: dict[tuple[str, int], dict[str, HeldPermit]] = {}

    def add(self, predicate: Predicate, read: ConsumptionState) -> None:
        decision, ours = predicate.decision, predicate.earmark
        boundary = predicate.sequence.boundary if predicate.sequence else None
        theirs = KeyScope(None, predicate.delegation.subject, frozenset(predicate.agent.signers))
        self.all.append(
            SpendRecord(
                key=str(decision.operation_key),
                scope=KeyScope(boundary) if ours and boundary else theirs,
                request_digest=decision.request_digest,
                requested=read.requested,
                at=decision.reported_at,
                permit=decision.reported != "deny",
                observed=predicate.effect.observed,
                settled=read.settled.amount if read.settled else None,
                limit_digest=read.limit_digest,
                supersedes=read.supersedes or None,
                unit=read.counted_in,
                limit=read.limit,
                consumed=read.consumed,
                reserved=read.reserved,
                revision=read.state_revision,
                held=self._held_in(read),
                boundary=boundary,
                entry_revision=ours.state_revision if ours else None,
            )
        )

    def _held_in(self, read: ConsumptionState) -> dict[str, HeldPermit]:
        state = read.limit_digest, read.state_revision
        held = self._held_at.get(state)
        if held is None or list(held.values()) != read.held:
            holds = map(self._holds.setdefault, read.held, read.held, strict=True)
            held = self._held_at[state] = {hold.operation_key: hold for hold in holds}
        return held

    def by_limit(self) -> list[list[SpendRecord]]:
        """Groups by limit digest, joined through `supersedes`, each in the order of revisions."""
        # Sorted, so that the order of a set does not change what is said of it.
        self.all.sort(
            key=lambda r: (r.revision, r.key, r.request_digest, r.requested, r.consumed, r.at)
        )
        joined: dict[str, set[str]] = defaultdict(set)
        for record in self.all:
            if record.supersedes:
                joined[record.limit_digest].add(record.supersedes)
                joined[record.supersedes].add(record.limit_digest)
        groups: list[list[SpendRecord]] = []
        group_of: dict[str, list[SpendRecord]] = {}
        for record in self.all:
            if record.limit_digest not in group_of:
                groups.append([])
                group_of |= dict.fromkeys(_reachable(record.limit_digest, joined), groups[-1])
            group_of[record.limit_digest].append(record)
        return groups


def _reachable(start: str, joined: dict[str, set[str]]) -> Iterator[str]:
    # Terms can change back, so the links can form a ring.
    seen, waiting = {start}, [start]
    while waiting:
        yield (digest := waiting.pop())
        waiting += joined[digest] - seen
        seen |= joined[digest]


class Endings:
    """The records that say how the operations of one limit, or of one Earmark budget, ended."""

    def __init__(self) -> None:
        self._by_key: dict[str, list[SpendRecord]] = {}

    def extend(self, records: Iterable[SpendRecord]) -> None:
        for record in records:
            if record.observed != "unknown" or record.settled == 0:
                self._by_key.setdefault(record.key, []).append(record)

    def of(self, key: str, at: datetime, hold: HeldPermit | None) -> Iterator[SpendRecord]:
        """Those that have ended an operation by the time `at`. `hold` is how it was last listed.

        A permit that settled 0 on a chain can still be spent there until its deadline.
        """
        for record in self._by_key.get(key, ()):
            listed = (each for each in (hold, record.held.get(key)) if each)
            deadline = max((each.deadline for each in listed if each.deadline), default=None)
            if record.settled != 0 or (deadline and at >= deadline):
                yield record

    def frees_key(self, permit: SpendRecord, hold: HeldPermit | None) -> bool:
        """Whether an earlier use of this permit's key came to nothing, so that it is new again."""
        ended = self.of(permit.key, permit.at, hold)
        return any(each.observed == "none" for each in ended)

    def settled_at_zero(self, key: str) -> bool:
        return any(record.settled == 0 for record in self._by_key.get(key, ()))
