"""The names and bounds that the ledger and the API have in common."""

from enum import StrEnum

MAX_AMOUNT = 10**15
# The largest integer that every JSON reader keeps exactly.
MAX_TOTAL = 2**53 - 1
# Levels of sub-budgets under a top-level budget.
MAX_DEPTH = 5
MAX_BODY_BYTES = 64 * 1024
MAX_EVIDENCE_BYTES = 1024
DEFAULT_ALERT_AT = (80, 100)
EVERY_BUDGET = "*"


class Role(StrEnum):
    ADMIN = "admin"
    AGENT = "agent"
    OBSERVER = "observer"
    AUDITOR = "auditor"


class Status(StrEnum):
    ACTIVE = "active"
    FROZEN = "frozen"
    CLOSED = "closed"


class Every(StrEnum):
    HOUR = "hour"
    DAY = "day"
    WEEK = "week"
    MONTH = "month"


class Reason(StrEnum):
    """Why a request is denied, in the order that the reasons are tried."""

    EXPIRED = "expired"
    CLOSED = "closed"
    FROZEN = "frozen"
    RESOURCE_NOT_ALLOWED = "resource_not_allowed"
    OVER_MAX_AMOUNT = "over_max_amount"
    OVER_LIMIT = "over_limit"


class Effect(StrEnum):
    OCCURRED = "occurred"
    NONE = "none"
    UNKNOWN = "unknown"


class State(StrEnum):
    HELD = "held"
    RELEASED = "released"
    CONSUMED = "consumed"
    DENIED = "denied"


class Flag(StrEnum):
    DISPUTED = "disputed"
    OVERRUN = "overrun"
    SATURATED = "saturated"
    SELF_REPORTED = "self_reported"
    UNAUTHORIZED = "unauthorized"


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
    ALREADY_CLAIMED = "already_claimed"
    NOT_OPEN = "not_open"
    DELEGATED = "delegated"
    EXCEEDS_DELEGATION = "exceeds_delegation"
    EXCEEDS_CONSUMED = "exceeds_consumed"
    TOO_MANY_REFUNDS = "too_many_refunds"
    TERMS_CHANGED = "terms_changed"
    UNAVAILABLE = "unavailable"
    INTERNAL_ERROR = "internal_error"
