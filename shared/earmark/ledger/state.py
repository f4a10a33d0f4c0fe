"""What the ledger remembers about a budget and about each of its operations."""

from dataclasses import dataclass
from typing import Any

from earmark.vocabulary import DEFAULT_ALERT_AT, Effect, Every, Flag, Reason, State, Status


@dataclass(frozen=True)
class Period:
    every: Every
    time_zone: str


@dataclass(frozen=True)
class Terms:
    unit: str
    limit: int
    status: Status = Status.ACTIVE
    period: Period | None = None
    max_amount: int | None = None
    allowed_resources: tuple[str, ...] | None = None
    expires_at_ms: int | None = None
    alert_at: tuple[int, ...] | None = None

    @property
    def thresholds(self) -> tuple[int, ...]:
        return DEFAULT_ALERT_AT if self.alert_at is None else self.alert_at


@dataclass(frozen=True)
class Grant:
    """How a sub-budget is funded: by the hold `operation_key` on its parent."""

    operation_key: str
    amount: int
    creator: str


@dataclass(frozen=True)
class Budget:
    """The head. Its totals are those of the current period, and exact even past 2^53."""

    id: str
    terms: Terms
    limit_digest: str
    consumed: int = 0
    reserved: int = 0
    revision: int = 0
    chain: str | None = None
    at_ms: int = 0
    resets_at_ms: int | None = None
    terms_version: int = 0
    recent_changes: tuple[str, ...] = ()
    alerted: tuple[int, ...] = ()
    grant: Grant | None = None
    # An agent can close what it delegated, and that must not lift an admin's freeze.
    closed_while_frozen: bool = False

    @property
    def committed(self) -> int:
        return self.consumed + self.reserved

    @property
    def available(self) -> int:
        return max(0, self.terms.limit - self.committed)


@dataclass(frozen=True)
class Request:
    """`attempt` tells one delivery of a request from its retries."""

    attempt: str
    agent: str
    key_id: str
    operation_key: str
    amount: int
    unit: str
    action: str
    resource: str
    arguments_digest: str | None = None


@dataclass(frozen=True)
class Decision:
    """A decision and the state that it read. No `reason` means a permit."""

    request_digest: str
    limit_digest: str
    limit: int
    consumed: int
    reserved: int
    read_revision: int
    resets_at_ms: int | None
    reason: Reason | None
    denied_by: str | None
    at_ms: int
    receipt: str


@dataclass(frozen=True)
class Observation:
    """`revision` is that of the entry that applied it, and None until then."""

    id: str
    observer: str
    effect: Effect
    amount: int | None
    evidence: dict[str, Any] | None
    at_ms: int
    revision: int | None = None


@dataclass(frozen=True)
class Report:
    """A sub-budget's totals, left on its parent's hold for settlement to apply."""

    revision: int
    consumed: int
    reserved: int
    closed: bool
    at_ms: int


@dataclass(frozen=True)
class Operation:
    """`version` is the stored version that this one derives from: 0 if there is none."""

    request: Request
    decision: Decision
    state: State
    reserved: int
    spent: int = 0
    flags: tuple[Flag, ...] = ()
    observations: tuple[Observation, ...] = ()
    claim_digest: str | None = None
    # Each is (refund key, amount, digest of the reason).
    refunds: tuple[tuple[str, int, str], ...] = ()
    # What a later period was charged for spend above the hold: (its end, the amount).
    late_charge: tuple[int, int] | None = None
    sub_budget: str | None = None
    report: Report | None = None
    version: int = 0

    @property
    def key(self) -> str:
        return self.request.operation_key

    @property
    def permitted(self) -> bool:
        return self.decision.reason is None

    @property
    def refunded(self) -> int:
        return sum(amount for _, amount, _ in self.refunds)

    @property
    def consumed(self) -> int:
        return max(0, self.spent - self.refunded)

    @property
    def concluded(self) -> bool:
        """Whether `none` or `occurred` has been accepted, settled yet or not."""
        return any(seen.effect is not Effect.UNKNOWN for seen in self.observations)

    @property
    def pending_since_ms(self) -> int | None:
        waiting = [seen.at_ms for seen in self.observations if seen.revision is None]
        return min(waiting, default=self.report.at_ms if self.report else None)


def parent_id(budget_id: str) -> str | None:
    return budget_id.rpartition(".")[0] or None


def ancestor_ids(budget_id: str) -> list[str]:
    """Nearest first."""
    parent = parent_id(budget_id)
    return [parent, *ancestor_ids(parent)] if parent else []
