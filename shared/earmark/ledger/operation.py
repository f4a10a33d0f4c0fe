"""What the ledger remembers about one purchase: its request, decision and observations."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from earmark.definitions import (
    Counts,
    Effect,
    Flag,
    Per,
    Reason,
    State,
    Verdict,
)
from earmark.digest import arguments_digest, request_digest
from earmark.ledger.budget import Labels
from earmark.ledger.limits import Count, Limit, Share


@dataclass(frozen=True)
class Request:
    """An agent's request to spend. `attempt` tells one delivery of a request from its retries."""

    attempt: str
    agent: str
    key_id: str
    operation_key: str
    amount: int
    unit: str
    action: str
    resource: str
    arguments_digest: str | None = None
    labels: Labels = field(default_factory=dict)

    @property
    def digest(self) -> str:
        arguments = arguments_digest(self.amount, self.unit, self.arguments_digest, self.labels)
        return request_digest(self.action, self.resource, arguments)

    def member(self, per: str) -> str | None:
        """Who this request counts for on a limit that is `per` this. None if it lacks the label."""
        match per:
            case Per.AGENT:
                return self.agent
            case Per.RESOURCE:
                return self.resource
            case Per.REQUEST:
                return self.digest
        return self.labels.get(per)


class Exceeded(NamedTuple):
    """A limit that had no room for a request, as the decision read it."""

    counts: Counts
    limit: int
    consumed: int
    reserved: int
    resets_at_ms: int | None


@dataclass(frozen=True)
class Decision:
    """A decision, and the budget's own limit as it read it. No `reason` means that it is held.

    `period_end_ms` is the first end among the periods that cap what the permit may spend.
    `max_amount` and `approval_above` are the least that the budget or an ancestor has.
    """

    request_digest: str
    limit_digest: str
    limit: int
    consumed: int
    reserved: int
    read_revision: int
    at_ms: int
    receipt: str
    room: int
    reason: Reason | None = None
    denied_by: str | None = None
    limit_name: str | None = None
    member: str | None = None
    missing_label: str | None = None
    exceeded: Exceeded | None = None
    would_deny_by: tuple[str, ...] = ()
    period_end_ms: int | None = None
    max_amount: int | None = None
    approval_above: int | None = None


@dataclass(frozen=True)
class Observation:
    """Someone's word on what really happened under a permit.

    `revision` is that of the entry that applied it, and None until then.

    One that `resolves` a hold is an admin's, and gives the outcome with a reason.
    """

    id: str
    observer: str
    effect: Effect
    amount: int | None
    evidence: dict[str, Any] | None
    at_ms: int
    revision: int | None = None
    resolves: bool = False


@dataclass(frozen=True)
class SubBudgetTotals:
    """A sub-budget's totals, left on its parent's hold for settlement to apply."""

    revision: int
    consumed: int
    reserved: int
    closed: bool
    at_ms: int


@dataclass(frozen=True)
class Claim:
    """Who has a permit's one run. A claim of format 1 has no name and no time."""

    key_digest: str
    by: str | None = None
    at_ms: int | None = None


@dataclass(frozen=True)
class Approval:
    """A request's need for a person's verdict by `review_by_ms`, and that verdict once given."""

    review_by_ms: int
    verdict: Verdict | None = None
    by: str | None = None
    reason: str | None = None
    at_ms: int | None = None


@dataclass(frozen=True)
class Operation:
    """One purchase. `shares` are the limits that it counts on, by their ids.

    `flagged` is the revision and the time of its latest flag that needs attention. `version` is the
    stored version that this one derives from: 0 if there is none.
    """

    request: Request
    decision: Decision
    state: State
    shares: dict[str, Share]
    reserved: int = 0
    spent: int = 0
    flags: tuple[Flag, ...] = ()
    flagged: tuple[int, int] | None = None
    observations: tuple[Observation, ...] = ()
    claim: Claim | None = None
    approval: Approval | None = None
    # Each is (refund key, amount, digest of the reason).
    refunds: tuple[tuple[str, int, str], ...] = ()
    sub_budget: str | None = None
    report: SubBudgetTotals | None = None
    version: int = 0

    @property
    def key(self) -> str:
        return self.request.operation_key

    @property
    def permitted(self) -> bool:
        approved = self.approval is None or self.approval.verdict is Verdict.APPROVE
        return approved and self.decision.reason is None

    @property
    def awaiting(self) -> bool:
        return bool(self.approval and not self.approval.verdict and self.state is State.HELD)

    @property
    def reason(self) -> Reason | None:
        """Why it was denied, at once or after it had awaited approval."""
        rejected = self.approval and self.approval.verdict in (Verdict.REJECT, Verdict.TIMEOUT)
        return Reason.REJECTED if rejected else self.decision.reason

    @property
    def refunded(self) -> int:
        return sum(amount for _, amount, _ in self.refunds)

    @property
    def consumed(self) -> int:
        return max(0, self.spent - self.refunded)

    @property
    def needs_attention(self) -> bool:
        return any(flag.needs_attention for flag in self.flags)

    @property
    def resolution(self) -> Observation | None:
        """The latest report by which an admin settled it, once that has been applied."""
        applied = (seen for seen in self.observations if seen.resolves and seen.revision)
        return max(applied, key=lambda seen: seen.revision or 0, default=None)

    @property
    def concluded(self) -> bool:
        """Whether `none` or `occurred` has been accepted, settled yet or not."""
        return any(seen.effect is not Effect.UNKNOWN for seen in self.observations)

    @property
    def pending_since_ms(self) -> int | None:
        waiting = [seen.at_ms for seen in self.observations if seen.revision is None]
        return min(waiting, default=self.report.at_ms if self.report else None)

    def count_on(self, limit: Limit) -> Count:
        if limit.counts is Counts.AMOUNT:
            return Count(self.reserved, self.consumed)
        was_run = self.permitted and self.state is State.CONSUMED
        return Count(int(self.state is State.HELD), int(was_run))
