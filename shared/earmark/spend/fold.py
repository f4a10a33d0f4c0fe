"""What each operation counts as in a report, and how each journal entry changes that."""

from collections.abc import Iterable, Mapping
from datetime import date, datetime, tzinfo
from typing import NamedTuple

import msgspec

from earmark.spend.entries import Decision, Entry, Posting, Review

LABEL_PREFIX = "label:"


class Sums(NamedTuple):
    """The three figures of a row."""

    consumed: int = 0
    calls: int = 0
    denied: int = 0

    def plus(self, other: Sums) -> Sums:
        return Sums(self[0] + other[0], self[1] + other[1], self[2] + other[2])

    def minus(self, other: Sums) -> Sums:
        return Sums(self[0] - other[0], self[1] - other[1], self[2] - other[2])


NOTHING, _CALL, _DENIAL = Sums(), Sums(calls=1), Sums(denied=1)


class Purchase(msgspec.Struct, gc=False):
    """An operation as a report sees it. `at` is the time of its permit, or else of its request."""

    budget: str
    decided_revision: int
    at: datetime
    agent: str
    resource: str
    labels: Mapping[str, str]
    sums: Sums

    def day(self, zone: tzinfo) -> date:
        return self.at.astimezone(zone).date()

    def keys(self, zone: tzinfo) -> dict[str, str]:
        """The row that it is in, for each dimension. A label that it lacks is left out."""
        keys = {LABEL_PREFIX + name: value for name, value in self.labels.items()}
        day = self.day(zone).isoformat()
        keys.update(day=day, agent=self.agent, resource=self.resource, budget=self.budget)
        return keys


def apply(purchases: dict[str, Purchase], entry: Entry) -> tuple[Purchase, Sums] | None:
    """Bring one budget's `purchases`, which are by operation key, up to its next entry.

    Returns the purchase that the entry is about, and what to add to its rows. Raises KeyError for
    an entry about an operation that is not among them.
    """
    if isinstance(entry, Decision):
        # A delegation is no call. The calls are made, and counted, in its sub-budget.
        if entry.opens:
            return None
        sums = {"permit": _CALL, "deny": _DENIAL, "await": NOTHING}[entry.decision]
        purchase = purchases[entry.operation_key] = Purchase(
            entry.budget,
            entry.state_revision,
            entry.at,
            entry.agent,
            entry.resource,
            entry.labels,
            sums,
        )
        return purchase, sums
    if not isinstance(entry, Posting):
        return None
    purchase = purchases[entry.operation_key]
    before = purchase.sums
    if isinstance(entry, Review) and entry.verdict == "approve":
        # It counted as nothing while it waited, so nothing is left behind on the earlier day.
        purchase.at, purchase.sums = entry.at, _CALL
    elif entry.operation.state == "consumed":
        purchase.sums = Sums(entry.operation.consumed, calls=1)
    elif entry.operation.state != "held":
        purchase.sums = _DENIAL if entry.operation.state == "denied" else NOTHING
    return purchase, purchase.sums.minus(before)


Key = tuple[str | None, ...]


def in_order(rows: Iterable[tuple[Key, Sums]], by: Iterable[str]) -> list[tuple[Key, Sums]]:
    """The rows that count for something: days in order, and otherwise the largest first.

    Each key has one value for each dimension in `by`.
    """
    days = [at for at, dimension in enumerate(by) if dimension == "day"]

    def place(row: tuple[Key, Sums]) -> tuple[object, ...]:
        key, (consumed, calls, denied) = row
        return (*(key[at] for at in days), -consumed, -calls, -denied, *(v or "" for v in key))

    return sorted((row for row in rows if any(row[1])), key=place)
