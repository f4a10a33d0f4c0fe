"""The members of journal entries and checkpoints that an audit relies on."""

from typing import Any, Literal

from earmark.audit.values import Count, JsonObject, Moment, Name, Positive


class Checkpoint(JsonObject, omit_defaults=True):
    """What the service signs: a journal's latest revision and digest."""

    budget: str
    state_revision: Positive
    digest: str
    at: Moment
    # A sub-budget's checkpoint of format 2 has one of these: the revision of its report that
    # awaits settlement, or the revision by which its parent had settled them all.
    pending_report: Positive | None = None
    parent_revision: Positive | None = None


class Totals(JsonObject):
    """A limit's amount and totals, as an entry states them."""

    limit: Count
    consumed: Count
    reserved: Count


class Period(JsonObject):
    """How often totals start again, and in which time zone."""

    every: Literal["minute", "hour", "day", "week", "month"]
    time_zone: str


class LimitTerms(JsonObject):
    """A named limit, as a budget's terms state it."""

    name: str
    limit: Count
    counts: Literal["amount", "calls"] = "amount"
    mode: Literal["enforce", "watch"] = "enforce"
    period: Period | None = None
    per: str | None = None
    resources: list[str] | None = None


class NamedTotals(Totals):
    """The totals of a named limit, or of one member on it."""

    name: str
    member: str | None = None
    resets_at: Moment | None = None


class Terms(JsonObject):
    """A budget's limit and rules, as an entry states them."""

    id: str
    unit: Name
    limit: Count
    status: Literal["active", "frozen", "closed"]
    period: Period | None = None
    max_amount: Count | None = None
    approval_above: Count | None = None
    allowed_resources: list[str] | None = None
    expires_at: Moment | None = None
    alert_at: list[int] | None = None
    limits: tuple[LimitTerms, ...] = ()
    frozen: bool = False


class Parent(JsonObject):
    """The hold that funds a sub-budget."""

    budget: str
    operation_key: str
    ends_at: Moment | None = None
    labels: dict[str, str] | None = None


class Consumption(Totals):
    """The totals of the budget's own limit as a decision read them, and the amount asked."""

    limit_digest: str
    unit: Name
    requested: Count
    state_revision: Count


class PostedOperation(JsonObject):
    """What an entry says that an operation now counts as."""

    state: str
    reserved: Count
    consumed: Count
    flags: tuple[str, ...]


class ChildTotals(JsonObject):
    """What a sub-budget has reported to its parent."""

    state_revision: Positive
    consumed: Count
    reserved: Count
    closed: bool


class Entry(JsonObject, kw_only=True, tag_field="kind"):
    """The members that every journal entry has."""

    budget: str
    state_revision: Positive
    at: Moment
    totals: Totals
    # An entry without it is of format 1, and was written under the old rules.
    format: Literal[2] | None = None


class StatesLimits(Entry, kw_only=True):
    """An entry that gives the totals of the named limits that it is about, as it leaves them."""

    limits: tuple[NamedTotals, ...] = ()


class SetsTerms(Entry, kw_only=True):
    """An entry that puts terms in force."""

    # Kept as written, since `limit_digest` covers members that the audit does not read.
    terms: dict[str, Any]
    limit_digest: str
    by: str | None = None


class Created(SetsTerms, tag="created"):
    """The first entry of a journal."""

    resets_at: Moment | None = None
    parent: Parent | None = None


class Changed(SetsTerms, tag="terms"):
    """An admin's change of terms."""

    supersedes: str


class Closed(Changed, tag="closed"):
    """The change of terms that closes a budget."""


class NewPeriod(Entry, tag="period"):
    """The turn of the period of the budget's own limit."""

    resets_at: Moment


class MemberLimit(StatesLimits, tag="member_limit"):
    """A change to one member's own limit."""

    limit_name: str
    member: str
    own_limit: Count | None = None


class Decision(StatesLimits, tag="decision"):
    """A permit, a denial, or the start of a wait for approval."""

    operation_key: Name
    agent: str
    key_id: str
    action: str
    resource: str
    request_digest: str
    decision: Literal["permit", "deny", "await"]
    consumption: Consumption
    arguments_digest: str | None = None
    sub_budget: str | None = None
    reason: str | None = None
    denied_by: str | None = None
    labels: dict[str, str] | None = None
    limit_name: str | None = None
    member: str | None = None
    room: Count | None = None
    would_deny_by: tuple[str, ...] = ()
    period_ends_at: Moment | None = None
    review_by: Moment | None = None


class Posting(StatesLimits, kw_only=True):
    """An entry that changes what one operation counts as."""

    operation_key: str
    operation: PostedOperation


class Observation(Posting, tag="observation"):
    """The settlement of one observation."""

    observer: str
    effect: Literal["occurred", "none", "unknown"]
    amount: Count | None = None
    observed_at: Moment | None = None
    claimed_at: Moment | None = None


class SubBudgetReport(Posting, tag="sub_budget"):
    """The settlement of a sub-budget's report, on the hold that funds it."""

    sub_budget: str
    report: ChildTotals


class Refund(Posting, tag="refund"):
    """Consumed money that an admin has given back."""

    refund_key: str
    amount: Count


class Review(Posting, tag="review"):
    """The verdict on a request that awaited approval."""

    verdict: Literal["approve", "reject", "timeout"]
    by: str | None = None


AnyPosting = Observation | SubBudgetReport | Refund | Review
AnyEntry = Created | Changed | Closed | NewPeriod | MemberLimit | Decision | AnyPosting
