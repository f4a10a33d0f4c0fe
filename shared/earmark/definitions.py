"""The names and bounds that the ledger and the API have in common."""

from enum import StrEnum

MAX_AMOUNT = 10**15
# The largest integer that every JSON reader keeps exactly.
MAX_TOTAL = 2**53 - 1
# Levels of sub-budgets under a top-level budget.
MAX_DEPTH = 5
MAX_BODY_BYTES = 64 * 1024
MAX_EVIDENCE_BYTES = 1024
MAX_LABELS = 8
MAX_LIMITS = 8
# Each takes two of a transaction's 100 places.
MAX_MEMBERS_AT_ONCE = 40
# Work may still begin under a permit for this long after its period has ended.
GRACE_MS = 5 * 60 * 1000
DEFAULT_ALERT_AT = (80, 100)
EVERY_BUDGET = "*"


class Role(StrEnum):
    """What a key may do."""

    ADMIN = "admin"
    AGENT = "agent"
    OBSERVER = "observer"
    AUDITOR = "auditor"
    APPROVER = "approver"


class Status(StrEnum):
    """Whether a budget permits, has been stopped for now, or has ended for good."""

    ACTIVE = "active"
    FROZEN = "frozen"
    CLOSED = "closed"


class Every(StrEnum):
    """The length of a period."""

    MINUTE = "minute"
    HOUR = "hour"
    DAY = "day"
    WEEK = "week"
    MONTH = "month"


class Per(StrEnum):
    """What a limit can be `per`, other than a label."""

    AGENT = "agent"
    RESOURCE = "resource"
    REQUEST = "request"


class Counts(StrEnum):
    """What a limit adds up."""

    AMOUNT = "amount"
    CALLS = "calls"


class Mode(StrEnum):
    """Whether a limit denies, or only counts and alerts."""

    ENFORCE = "enforce"
    WATCH = "watch"


class Reason(StrEnum):
    """Why a request is denied."""

    EXPIRED = "expired"
    CLOSED = "closed"
    FROZEN = "frozen"
    RESOURCE_NOT_ALLOWED = "resource_not_allowed"
    OVER_MAX_AMOUNT = "over_max_amount"
    LABEL_MISSING = "label_missing"
    OVER_LIMIT = "over_limit"
    APPROVAL_REQUIRED = "approval_required"
    REJECTED = "rejected"


class Verdict(StrEnum):
    """How a wait for approval ended."""

    APPROVE = "approve"
    REJECT = "reject"
    TIMEOUT = "timeout"


class Effect(StrEnum):
    """What an observation says became of an operation."""

    OCCURRED = "occurred"
    NONE = "none"
    UNKNOWN = "unknown"


class State(StrEnum):
    """Where an operation's money is."""

    HELD = "held"
    RELEASED = "released"
    CONSUMED = "consumed"
    DENIED = "denied"


class Flag(StrEnum):
    """Something unusual about an operation."""

    DISPUTED = "disputed"
    OVERRUN = "overrun"
    SATURATED = "saturated"
    SELF_REPORTED = "self_reported"
    UNAUTHORIZED = "unauthorized"

    @property
    def needs_attention(self) -> bool:
        """An agent that meters itself reports every call, which would bury the other flags."""
        return self is not Flag.SELF_REPORTED


class Code(StrEnum):
    """The stable `code` of a problem document. A denial's code is its `Reason`."""

    UNAUTHENTICATED = "unauthenticated"
    FORBIDDEN = "forbidden"
    NOT_FOUND = "not_found"
    METHOD_NOT_ALLOWED = "method_not_allowed"
    TOO_LARGE = "too_large"
    INVALID_REQUEST = "invalid_request"
    UNIT_MISMATCH = "unit_mismatch"
    TOO_DEEP = "too_deep"
    BUDGET_EXISTS = "budget_exists"
    BUDGET_CLOSED = "budget_closed"
    KEY_REUSED = "key_reused"
    ALREADY_OBSERVED = "already_observed"
    SUSPENDED = "suspended"
    AWAITING_APPROVAL = "awaiting_approval"
    ALREADY_REVIEWED = "already_reviewed"
    LAPSED = "lapsed"
    NO_ROOM = "no_room"
    ALREADY_CLAIMED = "already_claimed"
    NOT_OPEN = "not_open"
    DELEGATED = "delegated"
    EXCEEDS_DELEGATION = "exceeds_delegation"
    EXCEEDS_CONSUMED = "exceeds_consumed"
    TOO_MANY_REFUNDS = "too_many_refunds"
    TERMS_CHANGED = "terms_changed"
    LIMIT_FIXED = "limit_fixed"
    UNAVAILABLE = "unavailable"
    INTERNAL_ERROR = "internal_error"
