"""Limits and their totals. A balance is one limit for one member."""

from dataclasses import dataclass, field
from datetime import datetime

from earmark.audit.journals.entries import Decision, LimitTerms, Totals
from earmark.audit.journals.replay import periods
from earmark.definitions import MAX_TOTAL

# A difference in limit, consumed and reserved.
Drift = tuple[int, int, int]
NO_DRIFT = (0, 0, 0)


@dataclass(slots=True, eq=False)
class ReplayedLimit:
    """The budget's own limit, whose name is empty, or a named one. `period` counts its turns."""

    terms: LimitTerms
    resets_at: datetime | None
    period: int = 0
    removed: bool = False
    balances: dict[str | None, ReplayedBalance] = field(default_factory=dict)

    def balance(self, member: str | None) -> ReplayedBalance:
        balance = self.balances.get(member)
        if balance is None:
            balance = self.balances[member] = ReplayedBalance(self, member, self.period)
        balance.catch_up()
        return balance

    def turn_if_due(self, at: datetime) -> None:
        if self.resets_at and at >= self.resets_at and self.terms.period:
            self.period += 1
            self.resets_at = periods.end_of(self.terms.period, at)

    def applies_to(self, entry: Decision) -> bool:
        if entry.sub_budget is not None:
            return self.terms.counts == "amount"
        return matches(self.terms.resources, entry.resource)

    def member_in(self, entry: Decision) -> str | None:
        """Whose totals a request counts on. It is None without `per`, or without the label."""
        match self.terms.per:
            case None:
                return None
            case "agent":
                return entry.agent
            case "resource":
                return entry.resource
            case "request":
                return entry.request_digest
            case label:
                return entry.labels.get(label) if entry.labels else None


@dataclass(slots=True, eq=False)
class ReplayedBalance:
    """Exact totals in the period numbered `period`."""

    limit: ReplayedLimit
    member: str | None
    period: int
    own_limit: int | None = None
    consumed: int = 0
    reserved: int = 0
    # How far the journal's figures are from these. An error is reported where it enters, and not
    # again at each entry that carries it on.
    drift: Drift = NO_DRIFT

    @property
    def amount(self) -> int:
        return self.limit.terms.limit if self.own_limit is None else self.own_limit

    @property
    def available(self) -> int:
        left = self.amount - self.consumed - self.reserved
        return left if left > 0 else 0

    @property
    def shown(self) -> Totals:
        """The totals as JSON can carry them."""
        return Totals(self.amount, min(self.consumed, MAX_TOTAL), min(self.reserved, MAX_TOTAL))

    def catch_up(self) -> None:
        """Starts again if the limit has turned, so that a turn need not visit every member."""
        if self.period != self.limit.period:
            self.period, self.consumed, self.reserved = self.limit.period, 0, 0
            self.drift = NO_DRIFT

    def share_of(self, asked: int) -> int:
        return 1 if self.limit.terms.counts == "calls" else asked

    def new_drift(self, stated: Totals) -> Drift | None:
        """By how much `stated` has newly come apart from the replay, if it has."""
        amount = self.amount
        if (
            stated.reserved == self.reserved
            and stated.consumed == self.consumed
            and stated.limit == amount
        ):
            self.drift = NO_DRIFT
            return None
        before, shown = self.drift, self.shown
        self.drift = drift = (
            stated.limit - amount,
            stated.consumed - shown.consumed,
            stated.reserved - shown.reserved,
        )
        if drift in (NO_DRIFT, before):
            return None
        return drift[0] - before[0], drift[1] - before[1], drift[2] - before[2]


def matches(patterns: list[str] | None, resource: str) -> bool:
    return patterns is None or any(
        resource == pattern
        or (pattern.endswith("*") and resource.startswith(pattern.removesuffix("*")))
        for pattern in patterns
    )
