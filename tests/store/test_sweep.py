from contextlib import suppress

import pytest

from earmark.instant import to_datetime
from earmark.service import sweeping
from earmark.store.connection import StoreError
from tests.store.helpers import ALWAYS, COMMIT, HOUR, no_connection


@pytest.fixture
def sweep(service, clock):
    return lambda: sweeping.sweep(service, 3600, clock.ms + HOUR)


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

    def publish(alert):
        attempts.append((hour, alert.id))
        if len(attempts) == 1:
            raise StoreError("The topic is down")

    started_ms = clock.ms
    for hour in (1, 2, 3, 25, 26):
        clock.ms = started_ms + hour * HOUR
        with suppress(StoreError):
            sweeping.announce(service, *sweep().old_holds, publish)

    assert attempts == [(hour, attempts[0][1]) for hour in (1, 2, 26)]
