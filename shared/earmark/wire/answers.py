"""Answer bodies. Readers ignore fields that they do not know, so that a server can add some."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from earmark.vocabulary import Effect, Every, Role, State, Status

Item = TypeVar("Item")


class Answer(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        frozen=True,
        defer_build=True,
    )


class Page(Answer, Generic[Item]):
    """Pass `next` back as `?cursor=` until it is null. A page can be short, or empty."""

    items: list[Item]
    next: str | None


class Problem(Answer):
    """An RFC 9457 problem document. `unit` is the budget's, on `unit_mismatch`."""

    title: str
    status: int
    code: str
    detail: str
    unit: str | None = None


class Health(Answer):
    status: Literal["ok"]


class BudgetPeriod(Answer):
    every: Every
    time_zone: str


class Budget(Answer):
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
    allowed_resources: list[str] | None
    expires_at: datetime | None
    alert_at: list[int]
    parent: str | None
    saturated: bool


class Consumption(Answer):
    """The state that a decision read."""

    limit_digest: str
    unit: str
    limit: int
    consumed: int
    reserved: int
    requested: int
    state_revision: int


class Decision(Answer):
    """`receipt` is the digest of the decision's journal entry."""

    replayed: bool
    operation_key: str
    request_digest: str
    consumption: Consumption
    resets_at: datetime | None = None
    receipt: str


class Permit(Decision):
    decision: Literal["permit"]


class Denial(Decision, Problem):
    """`deniedBy` is the budget whose terms refused: this one, or an ancestor."""

    decision: Literal["deny"]
    reason: str
    denied_by: str


class Check(Answer):
    would_permit: bool
    reason: str | None


class Observation(Answer):
    """`stateRevision` is that of the entry that applied it, and null until then."""

    observer: str
    effect: Effect
    amount: int | None
    evidence: dict[str, Any] | None
    observed_at: datetime
    state_revision: int | None


class Operation(Answer):
    """`consumed` is net of refunds. `pending` is true while a report awaits settlement."""

    operation_key: str
    agent: str
    state: State
    amount: int
    unit: str
    action: str
    resource: str
    arguments_digest: str | None
    request_digest: str
    reason: str | None
    decided_at: datetime
    state_revision: int
    reserved: int
    consumed: int
    refunded: int
    flags: list[str]
    claimed: bool
    pending: bool
    sub_budget: str | None
    observations: list[Observation]


class Totals(Answer):
    limit: int
    consumed: int
    reserved: int


class JournalEntry(Answer):
    """Further members depend on `kind`. `digest` covers every member but itself."""

    model_config = ConfigDict(extra="allow")

    budget: str
    state_revision: int
    kind: str
    at: str
    previous: str | None
    totals: Totals
    digest: str


class Key(Answer):
    id: str
    name: str
    roles: list[Role]
    budget: str
    created_at: datetime
    delegated_by: str | None


class IssuedKey(Key):
    secret: str

    def __repr_args__(self) -> Any:
        return [(name, value) for name, value in super().__repr_args__() if name != "secret"]


class SubBudget(Answer):
    budget: Budget
    key: IssuedKey
    replayed: bool
    receipt: str


class Signature(Answer):
    keyid: str
    sig: str


class Envelope(Answer):
    """A DSSE envelope."""

    payload_type: str
    payload: str
    signatures: list[Signature]


class PublicKey(Answer):
    pem: str
