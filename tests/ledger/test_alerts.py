from earmark.definitions import Every
from earmark.ledger.limits import Limit
from earmark.ledger.periods import Period
from tests.ledger.helpers import DAY, Ledger


def percents(ledger):
    return [alert.percent for alert in ledger.alerts if alert.kind == "threshold"]


def kinds(ledger):
    return [alert.kind for alert in ledger.alerts]


def test_each_threshold_alerts_once_a_period_however_often_it_is_crossed():
    ledger = Ledger(100, period=Period(Every.DAY, "UTC"))
    ledger.spend("a", 79)
    assert percents(ledger) == []
    ledger.spend("b", 1)
    assert percents(ledger) == [80]
    ledger.refund("a", 79)
    ledger.spend("c", 99)
    assert percents(ledger) == [80, 100]

    ledger.now += DAY
    ledger.spend("d", 100)

    assert percents(ledger) == [80, 100, 80, 100]
    assert len({alert.id for alert in ledger.alerts}) == 4


def test_a_passing_hold_does_not_use_up_a_threshold():
    ledger = Ledger(100)
    ledger.spend("hopeful", 90, observed=1)
    assert ledger.alerts == []

    ledger.spend("real", 90)

    assert percents(ledger) == [80]


def test_the_first_denial_for_lack_of_room_alerts_once_a_period():
    ledger = Ledger(100, period=Period(Every.DAY, "UTC"), max_amount=500)
    ledger.authorize("other-reason", 501)
    ledger.authorize("tentative", 101, tentative=True)
    assert ledger.alerts == []

    for _ in range(2):
        assert [ledger.reason(101), ledger.reason(101)] == ["over_limit"] * 2
        ledger.now += DAY

    assert kinds(ledger) == ["over_limit"] * 2


def test_each_member_has_alerts_of_its_own_which_name_it():
    ledger = Ledger(1000, limits=(Limit("each", 10, per="customer"),))
    for customer in ("acme", "zeta"):
        ledger.authorize(customer, 8, labels={"customer": customer})
        ledger.observe(customer, "occurred")
    ledger.reason(3, labels={"customer": "zeta"})

    assert [(a.kind, a.limit_name, a.member) for a in ledger.alerts] == [
        ("threshold", "each", "acme"),
        ("threshold", "each", "zeta"),
        ("over_limit", "each", "zeta"),
    ]
    assert "limit 'each' of 10 GBP for customer 'zeta'" in ledger.alerts[-1].message


def test_thresholds_can_be_chosen_or_turned_off():
    chosen, off = Ledger(100, alert_at=(50, 120)), Ledger(100, alert_at=())
    for ledger in (chosen, off):
        ledger.spend("a", 100, 120)

    assert (percents(chosen), percents(off)) == ([50, 120], [])


def test_a_new_limit_has_thresholds_of_its_own_and_other_changes_repeat_none():
    ledger = Ledger(100)
    ledger.spend("a", 90)
    ledger.change(max_amount=500)
    ledger.change(limit=95)
    assert percents(ledger) == [80]

    ledger.change(limit=200)
    ledger.spend("b", 70)
    assert percents(ledger) == [80, 80]


def test_an_unused_budget_with_a_limit_of_zero_is_quiet():
    ledger = Ledger(0)
    ledger.change(max_amount=5)

    assert ledger.alerts == []


def test_each_flag_alerts_once_under_an_id_that_does_not_depend_on_order():
    reports = [("none", None), ("occurred", 20), ("occurred", 30)]
    ids = []
    for order in (reports, reports[::-1]):
        ledger = Ledger(0, alert_at=())
        ledger.authorize("a", 10)
        for effect, amount in order:
            ledger.observe("a", effect, amount, by="bot")
        assert sorted(kinds(ledger)) == ["disputed", "over_limit", "overrun", "unauthorized"]
        assert "self_reported" in ledger.operations["a"].flags
        ids.append({alert.kind: alert.id for alert in ledger.alerts})

    assert ids[0] == ids[1]
