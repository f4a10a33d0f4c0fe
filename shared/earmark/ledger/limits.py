"""A limit with its totals and its period, and all the arithmetic on them.

A budget's own `limit` is one such limit, and each of its named `limits` is another.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from earmark.definitions import Counts, Mode
from earmark.ledger.periods import Period, next_boundary_ms

# The name and the id of a budget's own limit.
OWN = ""


@dataclass(frozen=True)
class Limit:
    """A limit as an admin sets it. With `per`, each member has the whole `amount` to itself."""

    name: str
    amount: int
    period: Period | None = None
    per: str | None = None
    counts: Counts = Counts.AMOUNT
    resources: tuple[str, ...] | None = None
    mode: Mode = Mode.ENFORCE

    @property
    def enforced(self) -> bool:
        return self.mode is Mode.ENFORCE

    @property
    def caps_amounts(self) -> bool:
        return self.enforced and self.counts is Counts.AMOUNT

    def size_of(self, amount: int) -> int:
        """How much of this limit a request for `amount` takes."""
        return amount if self.counts is Counts.AMOUNT else 1


def matches(patterns: tuple[str, ...] | None, resource: str) -> bool:
    return patterns is None or any(
        resource.startswith(pattern[:-1]) if pattern.endswith("*") else resource == pattern
        for pattern in patterns
    )


@dataclass(frozen=True)
class Alerted:
    """The alerts that one period has had, while the limit was `amount`."""

    amount: int
    percents: tuple[int, ...] = ()
    denial: bool = False


@dataclass(frozen=True)
class Totals:
    """What one period has counted. The totals are exact, even past 2^53."""

    consumed: int = 0
    reserved: int = 0
    resets_at_ms: int | None = None
    alerted: Alerted | None = None

    def as_of(self, period: Period | None, now_ms: int) -> Totals:
        """The totals of the period that `now_ms` falls in. A slow clock never turns one back."""
        if period is None or (self.resets_at_ms is not None and now_ms < self.resets_at_ms):
            return self
        return Totals(resets_at_ms=next_boundary_ms(period, now_ms))


class Count(NamedTuple):
    """What one operation counts as on one limit."""

    reserved: int
    consumed: int


@dataclass(frozen=True)
class Share:
    """An operation's place on one limit: the period that it belongs to, and what came after.

    `covered` is what the operation counted as when that period ended. `late_charge` is what a
    later period has paid for the rest: (that period's end, the amount).
    """

    resets_at_ms: int | None = None
    covered: int | None = None
    late_charge: tuple[int, int] | None = None


@dataclass(frozen=True)
class Balance:
    """One limit as it stands now for one member. `amount` is the member's own, if it has one."""

    id: str
    limit: Limit
    member: str | None
    amount: int
    totals: Totals

    @property
    def committed(self) -> int:
        return self.totals.consumed + self.totals.reserved

    @property
    def available(self) -> int:
        return max(0, self.amount - self.committed)

    @property
    def unspent(self) -> int:
        """What would be available if every hold were released."""
        return max(0, self.amount - self.totals.consumed)

    def fits(self, requested: int) -> bool:
        return self.limit.size_of(requested) <= self.available

    def holding(self, requested: int) -> Balance:
        return self._plus(reserved=self.limit.size_of(requested), consumed=0)

    def posted(self, share: Share, before: Count, after: Count) -> tuple[Balance, Share]:
        """The balance once an operation counts as `after`, where it counted as `before`."""
        period = self.totals.resets_at_ms
        if period is None or period == share.resets_at_ms:
            moved = self._plus(after.reserved - before.reserved, after.consumed - before.consumed)
            return moved, share

        # The operation's own period is over. This one pays for all that that one did not cover,
        # and never gets back more than it paid.
        covered = sum(before) if share.covered is None else share.covered
        charged_in, charged = share.late_charge or (period, 0)
        charged = charged if charged_in == period else 0
        change = max(max(sum(after), covered) - max(sum(before), covered), -charged)
        late = Share(share.resets_at_ms, covered, (period, charged + change))
        return self._plus(reserved=0, consumed=change), late

    def news(
        self, thresholds: Sequence[int], denied: bool
    ) -> tuple[Balance, tuple[int, ...], bool]:
        """Notes and returns what is worth an alert: percentages reached, and a first denial."""
        consumed, earlier = self.totals.consumed, self.totals.alerted or Alerted(self.amount)
        reached = [p for p in thresholds if consumed and consumed * 100 >= self.amount * p]
        if earlier.amount != self.amount:
            # A new amount has thresholds of its own to reach.
            earlier = Alerted(self.amount, tuple(p for p in reached if p in earlier.percents))
        percents = tuple(p for p in reached if p not in earlier.percents)
        first_denial = denied and not earlier.denial
        if not (percents or first_denial or self.totals.alerted):
            return self, (), False
        alerted = Alerted(self.amount, earlier.percents + percents, earlier.denial or denied)
        return self._with(replace(self.totals, alerted=alerted)), percents, first_denial

    def _plus(self, reserved: int, consumed: int) -> Balance:
        old = self.totals
        return self._with(
            Totals(old.consumed + consumed, old.reserved + reserved, old.resets_at_ms, old.alerted)
        )

    def _with(self, totals: Totals) -> Balance:
        return Balance(self.id, self.limit, self.member, self.amount, totals)
