"""Request bodies and query strings. Nothing in one is ignored."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StrictBool, field_validator, model_validator
from pydantic.alias_generators import to_camel

from earmark.definitions import (
    EVERY_BUDGET,
    MAX_LIMITS,
    MAX_MEMBERS_AT_ONCE,
    MAX_TOTAL,
    Counts,
    Effect,
    Every,
    Mode,
    Role,
)
from earmark.wire.values import (
    Amount,
    BudgetId,
    Digest,
    Evidence,
    Labels,
    Line,
    Moment,
    Name,
    OperationKey,
    Percentages,
    PositiveAmount,
    Principal,
    ResourcePatterns,
    Scope,
    TimeZone,
    Unit,
)


def _repeated(names: list[str]) -> str | None:
    return next((name for name in names if names.count(name) > 1), None)


class RequestModel(BaseModel):
    """The base of every body and query."""

    # A function builds the validators of its own routes only.
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        extra="forbid",
        frozen=True,
        defer_build=True,
    )


class Period(RequestModel):
    """How often totals start again, and in which time zone."""

    every: Every
    time_zone: TimeZone = "UTC"


class Limit(RequestModel):
    """A named limit. `per` is a label's name, or `agent`, `resource` or `request`."""

    name: Name
    limit: Amount
    period: Period | None = None
    per: Name | None = None
    counts: Counts = Counts.AMOUNT
    resources: ResourcePatterns | None = None
    mode: Mode = Mode.ENFORCE


class Rules(RequestModel):
    """The terms of a budget that are optional and can be changed."""

    max_amount: Amount | None = None
    approval_above: Amount | None = None
    allowed_resources: ResourcePatterns | None = None
    expires_at: Moment | None = None
    alert_at: Percentages | None = None
    limits: Annotated[list[Limit], Field(max_length=MAX_LIMITS)] | None = None

    @field_validator("limits")
    @classmethod
    def _names_differ(cls, limits: list[Limit] | None) -> list[Limit] | None:
        if repeated := _repeated([limit.name for limit in limits or ()]):
            raise ValueError(f"has two limits named {repeated!r}")
        return limits


class NewBudget(Rules):
    """A top-level budget to create."""

    id: Name
    unit: Unit
    limit: Amount
    period: Period | None = None


class NewSubBudget(Rules):
    """A part of a budget to hand to another agent."""

    operation_key: OperationKey
    name: Name
    limit: PositiveAmount
    labels: Labels | None = None
    tentative: StrictBool = False


class BudgetChange(Rules):
    """A change of terms.

    Only the fields that are present change. Null clears a rule.

    `limits` replaces the whole list. With `supersedes`, nothing changes unless that is still the
    budget's `limitDigest`.
    """

    limit: Amount | None = None
    status: Literal["active", "frozen"] | None = None
    supersedes: Digest | None = None

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not self.model_fields_set - {"supersedes"}:
            raise ValueError("names no term to change")
        for name in sorted(self.model_fields_set & {"limit", "status"}):
            if getattr(self, name) is None:
                raise ValueError(f"cannot clear {name}; leave it out to keep it")
        return self


class MemberLimit(RequestModel):
    """One member's own limit.

    A `limit` of 0 blocks the member, and null gives it the usual amount again.
    """

    member: Line
    limit: Amount | None


class MemberLimits(RequestModel):
    """Own limits for several members, which all change in one commit. The others keep theirs."""

    members: Annotated[list[MemberLimit], Field(min_length=1, max_length=MAX_MEMBERS_AT_ONCE)]

    @field_validator("members")
    @classmethod
    def _members_differ(cls, members: list[MemberLimit]) -> list[MemberLimit]:
        if repeated := _repeated([each.member for each in members]):
            raise ValueError(f"has {repeated!r} twice")
        return members


class BalanceQuery(RequestModel):
    """The member whose totals are wanted, on a limit that has members."""

    member: Line | None = None


class NewKey(RequestModel):
    """A key to issue."""

    name: Principal
    roles: Annotated[list[Role], Field(min_length=1, max_length=len(Role))]
    budget: Scope
    labels: Labels | None = None

    @model_validator(mode="after")
    def _admins_have_no_scope(self) -> Self:
        if Role.ADMIN in self.roles and self.budget != EVERY_BUDGET:
            raise ValueError('gives the admin role, so its budget must be "*"')
        return self


class Authorization(RequestModel):
    """A request to spend.

    A `tentative` request that does not fit gets 409 `no_room`, and its key stays unused.

    Without `awaitApproval`, one that needs a person's approval is denied and holds nothing.
    """

    operation_key: OperationKey
    amount: PositiveAmount
    unit: Unit
    action: Line
    resource: Line
    arguments_digest: Digest | None = None
    labels: Labels | None = None
    tentative: StrictBool = False
    await_approval: StrictBool = True


class NewReview(RequestModel):
    """A person's verdict on a request that awaits approval."""

    verdict: Literal["approve", "reject"]
    reason: Line


class Claim(RequestModel):
    """A claim on a permit's one run."""

    claim_key: Line


class NewObservation(RequestModel):
    """A report of what became of an operation."""

    effect: Effect
    amount: Amount | None = None
    unit: Unit | None = None
    claim_key: Line | None = None
    evidence: Evidence | None = None

    @model_validator(mode="after")
    def _amount_is_whole(self) -> Self:
        if self.amount is not None and self.effect is not Effect.OCCURRED:
            raise ValueError('has an amount, which only the effect "occurred" takes')
        if self.amount is not None and self.unit is None:
            raise ValueError("has an amount without its unit")
        return self


class NewRefund(RequestModel):
    """Consumed money to give back."""

    refund_key: OperationKey
    amount: PositiveAmount
    unit: Unit
    reason: Line


class PageQuery(RequestModel):
    """The page that is wanted, of a list whose cursor is an id."""

    cursor: Annotated[str, Field(pattern="^[!-~]{1,640}$")] | None = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 100


class ScopedQuery(PageQuery):
    """The page that is wanted, of a list that spans budgets.

    `budget` narrows the list to one budget and those below it.
    """

    budget: BudgetId | None = None


class RevisionQuery(RequestModel):
    """The page that is wanted, of a list whose cursor is a revision."""

    cursor: Annotated[int, Field(ge=1, le=MAX_TOTAL)] | None = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 100


class OperationsQuery(RevisionQuery):
    """The operations that are wanted.

    `held` lists open holds, oldest first. `flagged` and `resolved` have the latest first.

    `resource` is a name, or a prefix that ends in `*`.
    """

    state: Literal["held", "flagged", "resolved"] = "held"
    agent: Line | None = None
    resource: Line | None = None


class JournalQuery(RevisionQuery):
    """The entries that are wanted. The cursor is the first revision to return."""

    order: Literal["asc", "desc"] = "asc"
