from contextlib import suppress
from itertools import chain

import pytest

from earmark.instant import to_datetime
from earmark.service import expiry, sub_budgets, sweeps
from earmark.store.connection import StoreError
from tests.store.helpers import ALWAYS, COMMIT, HOUR, READ, no_connection


@pytest.fixture
def sweep(service, clock):
    return lambda: sweeps.sweep(service, 3600, clock.ms + HOUR)


def test_the_sweep_applies_what_was_missed_and_frees_no_hold_however_old(calls, clock, sweep):
    calls.create()
    calls.authorize("silent", 10)
    calls.authorize("missed", 20)
    calls.observe("missed", "occurred")
    clock.ms += 10_000 * HOUR

    swept = sweep()

    assert (swept.settled, swept.errors, calls.totals()) == (1, [], (20, 10))
    assert swept.oldest_hold_seconds == 10_000 * 3600
    assert [(a.kind, a.operation_key) for a in swept.old_holds] == [("old_holds", "silent")]


def test_a_live_sub_budget_is_not_an_old_hold_but_a_hold_inside_it_is(calls, clock, sweep):
    calls.create()
    calls.delegate("child", 100)
    clock.ms += 5 * HOUR
    calls.authorize("a", 10, on="b.child")
    clock.ms += HOUR - 1
    assert sweep().old_holds == []

    clock.ms += 1
    swept = sweep()
    assert [alert.budget for alert in swept.old_holds] == ["b.child"]
    assert swept.oldest_hold_seconds == 3600


def test_one_sweep_closes_an_expired_sub_budget_and_all_below_it(calls, clock, sweep):
    calls.create()
    calls.delegate("c", 100, expires_at=to_datetime(clock.ms + HOUR))
    calls.delegate("c", 50, on="b.c")
    calls.delegate("c", 20, on="b.c.c")
    calls.delegate("lasting", 1)
    calls.spend("a", 7, on="b.c.c.c")
    clock.ms += HOUR

    assert sweep().errors == []

    assert calls.totals() == (7, 1)
    assert calls.budget("b.c.c.c").terms.status == "closed"


def test_an_expired_top_level_budget_can_be_given_more_time(calls, clock, sweep):
    calls.create(expires_at=to_datetime(clock.ms + HOUR))
    calls.delegate("child", 100)
    clock.ms += HOUR
    assert calls.authorize("a", 1, on="b.child").operation.decision.reason == "expired"
    sweep()

    calls.change(expires_at=None)

    assert calls.authorize("b", 1, on="b.child").operation.permitted


def test_a_report_that_did_not_reach_the_ancestors_is_carried_up_later(calls, network, sweep):
    calls.create()
    calls.delegate("c", 100)
    calls.delegate("c", 100, on="b.c")
    calls.authorize("a", 100, on="b.c.c")
    calls.observe("a", "occurred", 150, on="b.c.c")
    network.after(COMMIT, lambda _: network.before(COMMIT, no_connection, ALWAYS))
    calls.settle("a", on="b.c.c")
    network.heal()
    assert (calls.totals("b.c.c"), calls.totals()) == ((150, 0), (0, 100))

    sweep()

    assert calls.totals() == (0, 150)


def test_an_old_holds_alert_keeps_its_id_and_repeats_daily_once_it_got_through(
    calls, service, clock, sweep
):
    calls.create()
    calls.authorize("a", 1)
    attempts = []

    def publish(alerts):
        attempts.extend((hour, alert.id) for alert in alerts)
        if len(attempts) == 1:
            raise StoreError("The topic is down")

    started_ms = clock.ms
    for hour in (1, 2, 3, 25, 26):
        clock.ms = started_ms + hour * HOUR
        with suppress(StoreError):
            sweeps.announce(service, sweep().old_holds, publish)

    assert attempts == [(hour, attempts[0][1]) for hour in (1, 2, 26)]


def items_read(network, act):
    found = []
    for call in ("Scan", "Query"):
        network.after(call, lambda answer: found.extend(answer["Items"]), ALWAYS)
    network.after(READ, lambda answer: found.extend(chain(*answer["Responses"].values())), ALWAYS)
    act()
    network.heal()
    return len(found)


def test_the_sweep_reads_nothing_of_sub_budgets_that_are_not_due(calls, clock, network, sweep):
    calls.create()
    for number in range(10):
        ends = to_datetime(clock.ms + (number + 1) * HOUR)
        calls.delegate(f"c{number}", 1, expires_at=ends if number % 2 == 0 else None)
    assert items_read(network, sweep) == 0

    clock.ms += HOUR
    assert 0 < items_read(network, sweep) < 20

    assert calls.totals() == (0, 9)
    assert items_read(network, sweep) == 0


def test_a_sub_budget_is_closed_when_its_period_ends_or_at_its_latest_expiry(calls, clock, sweep):
    calls.create(period={"every": "day"})
    calls.delegate("daily", 1)
    calls.delegate("put-off", 1, expires_at=to_datetime(clock.ms + HOUR))
    calls.change("b.put-off", expires_at=to_datetime(clock.ms + 2 * HOUR))
    closed = []

    for hours in (1, 1, 10):
        clock.ms += hours * HOUR
        assert sweep().errors == []
        closed.append([calls.budget(b).terms.status == "closed" for b in ("b.put-off", "b.daily")])

    assert closed == [[False, False], [True, False], [True, True]]


def test_short_runs_between_them_finish_all_the_work(calls, service, clock, network, monkeypatch):
    monkeypatch.setattr(sweeps, "_PAGE", 2)
    monkeypatch.setattr(expiry, "_CHILDREN_PER_PAGE", 2)
    monkeypatch.setattr(sub_budgets, "_DESCENDANTS_CLOSED_AT_ONCE", 1)
    calls.create()
    names = [f"c{number}" for number in range(6)]
    for name in names:
        calls.delegate(name, 10)
        calls.create(on=name)
        for key in ("old", "missed"):
            calls.authorize(key, 1, on=name)
        calls.observe("missed", "occurred", on=name)
    calls.close()
    clock.ms += 2 * HOUR
    for call in ("Scan", "Query", READ):
        network.after(call, lambda _: clock.sleep_ms(25), ALWAYS)

    runs = [sweeps.sweep(service, 3600, clock.ms + 200) for _ in range(20)]

    assert runs[0].settled < 6
    assert len(runs[0].old_holds) < 6
    assert {alert.budget for run in runs for alert in run.old_holds} == set(names)
    assert [calls.totals(name) for name in ("b", *names)] == [(0, 0), *[(1, 1)] * 6]
