"""The rules, stated a second time and in another way than the ledger states them."""

from datetime import datetime, timedelta
from fnmatch import fnmatchcase
from typing import NamedTuple
from zoneinfo import ZoneInfo

_PERIOD_NAMES = {"hour": "%F %H %z", "day": "%F", "week": "%G %V", "month": "%Y %m"}
_INSTANT = timedelta(milliseconds=1)


class Standing(NamedTuple):
    """A budget after one revision."""

    terms: dict
    consumed: int
    reserved: int
    at: datetime
    resets_at: datetime | None
    suspended: bool


def moment(text):
    return text and datetime.fromisoformat(text)


def lineage(budget):
    parts = budget.split(".")
    return [".".join(parts[:length]) for length in range(len(parts), 0, -1)]


def ends_period(period, at, boundary):
    """Whether `boundary` is where the period that `at` falls in ends."""
    zone, pattern = ZoneInfo(period["timeZone"]), _PERIOD_NAMES[period["every"]]
    first, last, following = (
        instant.astimezone(zone).strftime(pattern)
        for instant in (at, boundary - _INSTANT, boundary)
    )
    return first == last != following


def expired(terms, at):
    return "expiresAt" in terms and at >= moment(terms["expiresAt"])


def objections(standing, amount, resource, at, own):
    """Every reason to deny. A delegation has no `resource`. Only a budget's `own` limit counts."""
    terms, at = standing.terms, max(at, standing.at)
    turned = standing.resets_at and at >= standing.resets_at
    used = 0 if turned else standing.consumed + standing.reserved
    patterns = terms.get("allowedResources", ["*"])
    applies = {
        "expired": expired(terms, at),
        "closed": terms["status"] == "closed",
        "frozen": terms["status"] == "frozen",
        "resource_not_allowed": resource and not any(fnmatchcase(resource, p) for p in patterns),
        "over_max_amount": resource and amount > terms.get("maxAmount", amount),
        "over_limit": own and amount > terms["limit"] - used,
    }
    return {reason for reason, true in applies.items() if true}


class Account:
    """What one operation counts as, worked out afresh from all that has been said about it."""

    def __init__(self, decision, period):
        self.decision, self.period = decision, period
        self.asked = decision["consumption"]["requested"]
        self.held = self.asked if decision["decision"] == "permit" else 0
        self.observations, self.refunds = [], {}
        self.report = {"stateRevision": 0, "consumed": 0, "reserved": 0, "closed": False}
        self._least_excess = {}

    def outcome(self):
        """(state, reserved, consumed)"""
        if self.held and "subBudget" in self.decision:
            return following(self.asked, self.report)
        effects = {seen["effect"] for seen in self.observations}
        if "occurred" in effects:
            stated = [seen["amount"] for seen in self.observations if "amount" in seen]
            return "consumed", 0, max(0, max(stated or [self.asked]) - sum(self.refunds.values()))
        if not self.held:
            return "denied", 0, 0
        return ("released", 0, 0) if "none" in effects else ("held", self.held, 0)

    def flags(self):
        """Those that its facts call for now. A flag once raised stays."""
        agent, (state, reserved, consumed) = self.decision["agent"], self.outcome()
        told = [seen for seen in self.observations if seen["effect"] != "unknown"]
        raised = {
            "disputed": len({seen["effect"] for seen in told}) == 2,
            "overrun": reserved + consumed + sum(self.refunds.values()) > self.asked,
            "self_reported": any(seen["observer"] == agent for seen in told),
            "unauthorized": state == "consumed" and not self.held,
        }
        return {flag for flag, true in raised.items() if true}

    def share(self, period):
        """(reserved, consumed) in `period`. A later one pays for the excess that arose in it."""
        _, reserved, consumed = self.outcome()
        if period == self.period:
            return reserved, consumed
        excess = max(0, reserved + consumed - self.held)
        self._least_excess[period] = min(excess, self._least_excess.get(period, excess))
        return 0, excess - self._least_excess[period]


def following(granted, child):
    """What a parent's hold counts as, given its sub-budget's totals."""
    used = child["consumed"] + child["reserved"]
    if not child["closed"]:
        return "held", max(granted, used), 0
    if child["reserved"]:
        return "held", used, 0
    return ("consumed", 0, used) if used else ("released", 0, 0)
