"""Answer bodies. Readers ignore fields that they do not know, so that a server can add some."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from earmark.definitions import Counts, Effect, Every, Mode, Role, State, Status


class Answer(BaseModel):
    """The base of every answer."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        frozen=True,
        defer_build=True,
    )


class Page[Item](Answer):
    """One page of a list.

    Pass `next` back as `?cursor=` until it is null. A page can be short, or empty.
    """

    items: list[Item]
    next: str | None


class Problem(Answer):
    """An RFC 9457 problem document. `unit` is the budget's, on `unit_mismatch`."""

    title: str
    status: int
    code: str
    detail: str
    unit: str | None = None


class NoRoom(Problem):
    """A tentative request did not fit. With `onlyHolds`, it would if no hold were open."""

    budget: str
    operation_key: str
    room: int
    room_without_holds: int
    only_holds: bool
    denied_by: str
    limit_name: str | None
    member: str | None


class AwaitingApproval(Problem):
    """The request is held, and is no permit unless a person approves it by `reviewBy`."""

    budget: str
    operation_key: str
    review_by: datetime


class Health(Answer):
    """That the API is up."""

    status: Literal["ok"]


class BudgetPeriod(Answer):
    """How often totals start again, and in which time zone."""

    every: Every
    time_zone: str


class BudgetLimit(Answer):
    """A named limit, which counts from `since`. One that is `per` something has no one total."""

    name: str
    limit: int
    period: BudgetPeriod | None
    per: str | None
    counts: Counts
    resources: list[str] | None
    mode: Mode
    since: datetime
    resets_at: datetime | None
    consumed: int | None
    reserved: int | None
    available: int | None


class Balance(Answer):
    """Where one limit stands for one member. `ownLimit` is set if the member has its own."""

    name: str
    member: str | None
    unit: str
    counts: Counts
    mode: Mode
    limit: int
    own_limit: int | None
    consumed: int
    reserved: int
    available: int
    resets_at: datetime | None
    since: datetime


class MemberLimit(Answer):
    """A member that has a limit of its own."""

    member: str
    own_limit: int


class Block(Answer):
    """An ancestor that denies every request below it, and the reason that it gives."""

    budget: str
    reason: str


class Budget(Answer):
    """A budget's terms and totals.

    The totals are those of the budget's own `limit`. A closed budget can be `frozen` too.
    """

    id: str
    unit: str
    limit: int
    consumed: int
    reserved: int
    available: int
    state_revision: int
    limit_digest: str
    status: Status
    period: BudgetPeriod | None
    resets_at: datetime | None
    max_amount: int | None
    approval_above: int | None
    allowed_resources: list[str] | None
    expires_at: datetime | None
    alert_at: list[int]
    parent: str | None
    saturated: bool
    frozen: bool
    limits: list[BudgetLimit]
    labels: dict[str, str]
    blocked_by: Block | None
    last_denied_at: datetime | None
    last_flagged_at: datetime | None


class Consumption(Answer):
    """The budget's own limit, as a decision read it."""

    limit_digest: str
    unit: str
    limit: int
    consumed: int
    reserved: int
    requested: int
    state_revision: int


class Decision(Answer):
    """The decision on a request.

    `receipt` is the digest of the decision's journal entry.

    `room` is the least amount that any enforced limit had available, and `maxAmount` and
    `approvalAbove` the least that the budget or an ancestor has. `wouldDenyBy` names the watching
    limits that would have denied the request.
    """

    replayed: bool
    budget: str
    operation_key: str
    request_digest: str
    consumption: Consumption
    resets_at: datetime | None = None
    receipt: str
    room: int
    max_amount: int | None
    approval_above: int | None
    would_deny: bool
    would_deny_by: list[str]


class Permit(Decision):
    """A decision that holds the amount, so that the agent may spend it."""

    decision: Literal["permit"]


class Denial(Decision, Problem):
    """A decision that refuses the request for good.

    `deniedBy` is the budget whose terms refused: this one, or an ancestor.

    For `over_limit`, the totals and `resetsAt` are those of the limit that had no room, and
    `limitName` is null if that is the budget's own. An ancestor's totals are not shown.
    """

    decision: Literal["deny"]
    reason: str
    denied_by: str
    limit_name: str | None = None
    member: str | None = None
    counts: Counts | None = None
    limit: int | None = None
    consumed: int | None = None
    reserved: int | None = None
    available: int | None = None


class Check(Answer):
    """What an authorization would get now.

    `room` is null where the operation key is what stands in the way.
    """

    would_permit: bool
    reason: str | None
    room: int | None = None
    max_amount: int | None = None
    approval_above: int | None = None
    limit_name: str | None = None
    member: str | None = None
    would_deny: bool = False
    would_deny_by: list[str] = []


class Observation(Answer):
    """A report on an operation.

    `stateRevision` is that of the entry that applied it, and null until then.
    """

    observer: str
    effect: Effect
    amount: int | None
    evidence: dict[str, Any] | None
    observed_at: datetime
    state_revision: int | None
    resolves: bool


class Approval(Answer):
    """A request's wait for a person's verdict. `by`, `reason` and `at` are the verdict's."""

    status: Literal["awaiting", "approved", "rejected", "timed_out", "withdrawn"]
    review_by: datetime
    by: str | None
    reason: str | None
    at: datetime | None


class Operation(Answer):
    """One purchase.

    `consumed` is net of refunds. `pending` is true while a report awaits settlement.

    `resetsAt` ends the period of the budget's own limit that it counts in.
    """

    budget: str
    operation_key: str
    agent: str
    state: State
    amount: int
    unit: str
    action: str
    resource: str
    arguments_digest: str | None
    labels: dict[str, str]
    request_digest: str
    reason: str | None
    limit_name: str | None
    member: str | None
    would_deny_by: list[str]
    decided_at: datetime
    resets_at: datetime | None
    state_revision: int
    reserved: int
    consumed: int
    refunded: int
    flags: list[str]
    flagged_at: datetime | None
    claimed: bool
    approval: Approval | None
    pending: bool
    sub_budget: str | None
    observations: list[Observation]


class Totals(Answer):
    """The budget's own limit, as a journal entry leaves it."""

    limit: int
    consumed: int
    reserved: int


class JournalEntry(Answer):
    """One change to a budget.

    Further members depend on `kind`. `digest` covers every member but itself.
    """

    model_config = ConfigDict(extra="allow")

    budget: str
    state_revision: int
    kind: str
    at: str
    previous: str | None
    totals: Totals
    digest: str


class Key(Answer):
    """A caller's key, without its secret."""

    id: str
    name: str
    roles: list[Role]
    budget: str
    created_at: datetime
    delegated_by: str | None
    labels: dict[str, str]


class IssuedKey(Key):
    """A new key, with the secret that is shown only this once."""

    secret: str

    def __repr_args__(self) -> Any:
        return [(name, value) for name, value in super().__repr_args__() if name != "secret"]


class SubBudget(Answer):
    """A sub-budget, and a key for its agent."""

    budget: Budget
    key: IssuedKey
    replayed: bool
    receipt: str


class Signature(Answer):
    """One signature of an envelope, in base64."""

    keyid: str
    sig: str


class Envelope(Answer):
    """A DSSE envelope."""

    payload_type: str
    payload: str
    signatures: list[Signature]


class PublicKey(Answer):
    """The key that verifies checkpoints."""

    pem: str
