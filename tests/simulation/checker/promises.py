"""What must hold after every run. The checker imports nothing from Earmark."""

from enum import StrEnum


class Promise(StrEnum):
    NO_GAPS = "revisions have no gaps, and each entry names the one before it"
    WITHIN_LIMIT = "no permit goes beyond the limit in force"
    RULES_BIND = "the rules of a budget and its ancestors bind every request begun after them"
    DENIALS_HAVE_CAUSE = "a denial's reason is true"
    ONE_DECISION = "a key gets one decision"
    TOTALS = "totals follow from the entries before them"
    RESERVED_IS_HOLDS = "`reserved` equals the open holds"
    NOTHING_UNOBSERVED = "nothing is freed or spent without an observation"
    APPLIED_ONCE = "every accepted observation is applied once"
    REQUESTED = "every entry is what some caller asked for and was not refused"
    ANSWERS_AGREE = "every answer agrees with the journal"
    STALE_PERMITS = "a retry is no permit once it is observed, or while it is frozen"
    WRITES_NOTHING = "a retry, a check and a read write nothing"
    ONE_RUN = "one claim wins, and never together with another's `none`"
    TERMS_IN_ORDER = "a change of terms lands once, and never undoes a later one"
    PERIODS = "a period turns once, at its boundary"
    REFUNDS = "a refund is made once, and never exceeds what was consumed"
    HOLD_FOLLOWS_CHILD = "a parent's hold follows its sub-budget"
    ENDS = "a sub-budget closes when it is asked to, expires or loses an ancestor, and only then"
    AVAILABLE = "without faults, every caller gets an answer"


class Broken(AssertionError):
    def __init__(self, promise, evidence):
        super().__init__(promise, list(map(str, evidence)))
        self.promise = promise

    def __str__(self):
        return "\n  ".join([f"Broken: {self.promise}", *self.args[1]])


def require(kept, promise, *evidence):
    if not kept:
        raise Broken(promise, evidence)
