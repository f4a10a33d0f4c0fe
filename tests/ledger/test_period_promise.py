"""The work begun in one period, in a budget and all below it, fits that period's limit."""

import pytest

from earmark.definitions import GRACE_MS, Counts, Every, Mode
from earmark.ledger.limits import Limit
from earmark.ledger.periods import Period
from tests.ledger.helpers import DAY, HOUR, Ledger

HOURLY = Period(Every.HOUR, "UTC")
DAILY = Period(Every.DAY, "UTC")


def test_delegating_each_hour_saves_nothing_up():
    root = Ledger(100, period=HOURLY)
    children = []
    for hour in range(5):
        children.append(root.delegate(f"c{hour}", 100))
        root.now += HOUR

    assert [child.reason(100) for child in children] == ["expired"] * 5
    assert (root.totals, root.reason(100)) == ((0, 0), None)


def test_a_sub_budget_at_any_depth_ends_with_the_period_or_at_its_own_earlier_time():
    root = Ledger(100, period=HOURLY)
    end_ms = root.now + HOUR
    late = root.delegate("late", 10, expires_at_ms=end_ms + DAY)
    early = root.delegate("early", 10, expires_at_ms=end_ms - 1)

    assert late.delegate("below", 5).head.ends_at_ms == late.head.ends_at_ms == end_ms
    assert early.head.ends_at_ms == end_ms - 1
    assert early.change(expires_at_ms=end_ms + 1).code == "exceeds_delegation"
    assert early.change(expires_at_ms=None).ends_at_ms == end_ms
    assert late.change(limit=9).ends_at_ms == end_ms


@pytest.mark.parametrize("depth", [0, 2])
def test_a_permit_lapses_five_minutes_after_its_period_and_its_hold_stays(depth):
    ledger = root = Ledger(100, period=HOURLY)
    for _ in range(depth):
        ledger = ledger.delegate("c", 100)
    for key in ("early", "late"):
        ledger.authorize(key, 50)

    root.now += HOUR + GRACE_MS
    assert ledger.authorize("late", 50).permitted
    assert ledger.claim("early", "mine").claim.by == "tool"
    root.now += 1

    assert ledger.authorize("late", 50).code == ledger.claim("late", "mine").code == "lapsed"
    assert ledger.claim("early", "mine").claim.by == "tool"
    assert ledger.operations["late"].reserved == 50
    assert ledger.observe("late", "none").state == "released"


def test_a_slow_clock_cannot_claim_what_the_budget_has_seen_lapse():
    ledger = Ledger(100, period=HOURLY)
    ledger.authorize("old", 1)
    ledger.now += 2 * HOUR
    ledger.authorize("new", 1)
    ledger.now -= 2 * HOUR

    assert ledger.claim("old", "mine").code == "lapsed"


@pytest.mark.parametrize(
    ("limit", "lapses"),
    [
        (Limit("l", 100, HOURLY), True),
        (Limit("l", 100, HOURLY, per="agent"), True),
        (Limit("l", 100, HOURLY, mode=Mode.WATCH), False),
        (Limit("l", 100, HOURLY, counts=Counts.CALLS), False),
        (Limit("l", 100), False),
    ],
)
def test_only_an_enforced_limit_on_amounts_ends_permits_and_sub_budgets(limit, lapses):
    ledger = Ledger(100, limits=(limit,))
    ledger.authorize("a", 1)
    child = ledger.delegate("c", 1, by_admin=True)
    ledger.now += 2 * HOUR

    assert (getattr(ledger.claim("a", "mine"), "code", None) == "lapsed") is lapses
    assert (child.reason() == "expired") is lapses


@pytest.mark.parametrize("first", [("occurred", 0), ("none", None)])
def test_the_new_period_pays_for_what_was_reported_as_nothing_before_the_turn(first):
    ledger = Ledger(100, period=HOURLY)
    for key in "abcde":
        ledger.authorize(key, 100)
        ledger.observe(key, *first)
    ledger.now += HOUR

    for key in "abcde":
        ledger.observe(key, "occurred", 100)

    assert ledger.totals == (500, 0)


def test_what_a_period_covered_is_not_paid_for_again_whatever_is_said_later():
    ledger = Ledger(100, period=HOURLY)
    ledger.authorize("a", 100)
    ledger.now += HOUR

    for effect, amount, paid in [("none", None, 0), ("occurred", 100, 0), ("occurred", 130, 30)]:
        ledger.observe("a", effect, amount)
        assert ledger.totals == (paid, 0)


def test_late_spend_in_a_closed_sub_budget_reaches_the_new_period():
    root = Ledger(100, period=HOURLY)
    child = root.delegate("c", 100)
    child.spend("a", 100, observed=0)
    child.close()
    root.now += HOUR

    child.observe("a", "occurred", 100)

    assert root.totals == (100, 0)


def test_each_limit_treats_late_spend_and_refunds_by_its_own_period():
    limits = (Limit("hour", 500, HOURLY, per="agent"), Limit("day", 500, DAILY), Limit("ever", 500))
    ledger = Ledger(1000, limits=limits)

    def consumed():
        balances = ledger.balance("hour", "bot"), ledger.balance("day"), ledger.balance("ever")
        return [spent for spent, _ in balances]

    ledger.spend("a", 100, observed=40)
    ledger.now += HOUR
    ledger.observe("a", "occurred", 70)
    assert consumed() == [30, 70, 70]
    ledger.refund("a", 50)
    assert consumed() == [0, 20, 20]
