"""Histories with a known report."""

from earmark.definitions import Verdict
from earmark.ledger.commands import Review
from tests.audit.histories import History
from tests.spend.helpers import HOUR

# 23:00 in Tokyo.
START = "2030-01-01T14:00:00+00:00"


def team(**rules):
    return History("team", 50_000, "month", "Asia/Tokyo", START, **rules)


def review(history, key, verdict):
    history._run(Review("ada", key, Verdict(verdict), "looked at it"), key)
    return history


def two_days():
    """A family over two days in Tokyo and one in UTC, with late reports and a refund."""
    top = team()
    top.ask("late", 100, customer="acme").ask("refunded", 50, agent="clerk", customer="bolt")
    top.observe("refunded", "occurred", 40).ask("too-much", 60_000, customer="acme")
    intern = top.delegate("intern", 500, customer="acme")
    top.wait(2 * HOUR).observe("late", "occurred", 130).refund("refunded", 15)
    intern.wait(2 * HOUR).ask("hired", 70, "tool:fetch", "scout/intern").observe(
        "hired", "occurred"
    )
    intern.close()
    top.ask("plain", 5).observe("plain", "occurred")
    return top, intern


TWO_DAYS = {
    "day": [("2030-01-01", 155, 2, 1), ("2030-01-02", 75, 2, 0)],
    "agent": [("scout", 135, 2, 1), ("scout/intern", 70, 1, 0), ("clerk", 25, 1, 0)],
    "resource": [("tool:search", 160, 3, 1), ("tool:fetch", 70, 1, 0)],
    "budget": [("team", 160, 3, 1), ("team.intern", 70, 1, 0)],
    "label:customer": [("acme", 200, 2, 1), ("bolt", 25, 1, 0), (None, 5, 1, 0)],
}
