from datetime import timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from earmark.definitions import Every
from earmark.instant import to_datetime, to_text
from earmark.ledger.periods import Period, next_boundary_ms
from tests.ledger.helpers import DAY, HOUR, Ledger, at, seeded

DAILY = Period(Every.DAY, "UTC")
# Among them: clocks that change at midnight, by half an hour, by two hours, and odd offsets.
ZONES = [
    "UTC",
    "Asia/Tokyo",
    "Europe/London",
    "America/New_York",
    "America/Havana",
    "America/Santiago",
    "America/Nuuk",
    "Antarctica/Troll",
    "Australia/Lord_Howe",
    "Asia/Kathmandu",
    "Pacific/Chatham",
    "Pacific/Kiritimati",
]
INSTANTS = st.integers(at("2024-01-01T00:00Z"), at("2040-01-01T00:00Z"))


@pytest.mark.parametrize(
    ("every", "zone", "now", "boundary"),
    [
        ("day", "Asia/Tokyo", "2030-01-01T14:59:59.999Z", "2030-01-01T15:00Z"),
        ("day", "Asia/Tokyo", "2030-01-01T15:00Z", "2030-01-02T15:00Z"),
        ("day", "Europe/London", "2024-03-31T00:00Z", "2024-03-31T23:00Z"),
        ("day", "Europe/London", "2024-10-26T23:00Z", "2024-10-28T00:00Z"),
        # Havana skips midnight in March, and has it twice in November.
        ("day", "America/Havana", "2024-03-09T12:00Z", "2024-03-10T05:00Z"),
        ("day", "America/Havana", "2024-11-02T12:00Z", "2024-11-03T04:00Z"),
        ("day", "America/Havana", "2024-11-03T04:00Z", "2024-11-04T05:00Z"),
        # Samoa had no 30 December 2011.
        ("day", "Pacific/Apia", "2011-12-30T10:00Z", "2011-12-31T10:00Z"),
        ("hour", "America/New_York", "2024-11-03T05:30Z", "2024-11-03T06:00Z"),
        ("hour", "America/New_York", "2024-11-03T06:00Z", "2024-11-03T07:00Z"),
        ("hour", "Asia/Kathmandu", "2030-01-01T00:20Z", "2030-01-01T01:15Z"),
        ("week", "UTC", "2024-12-29T23:59Z", "2024-12-30T00:00Z"),
        ("week", "UTC", "2024-12-30T00:00Z", "2025-01-06T00:00Z"),
        ("month", "UTC", "2028-01-31T23:59Z", "2028-02-01T00:00Z"),
        ("month", "UTC", "2028-02-29T00:00Z", "2028-03-01T00:00Z"),
        ("month", "UTC", "2029-02-01T00:00Z", "2029-03-01T00:00Z"),
        ("month", "Asia/Tokyo", "2029-12-31T15:00Z", "2030-01-31T15:00Z"),
    ],
)
def test_known_boundaries(every, zone, now, boundary):
    assert to_text(next_boundary_ms(Period(Every(every), zone), at(now))) == to_text(at(boundary))


def calendar_period(every, zone, instant_ms):
    day = to_datetime(instant_ms).astimezone(ZoneInfo(zone)).date()
    return {"day": day, "week": day - timedelta(day.weekday()), "month": day.replace(day=1)}[every]


@seeded
@given(st.sampled_from([Every.DAY, Every.WEEK, Every.MONTH]), st.sampled_from(ZONES), INSTANTS)
def test_a_boundary_is_where_the_local_calendar_next_changes(every, zone, now):
    boundary = next_boundary_ms(Period(every, zone), now)

    assert calendar_period(every, zone, boundary - 1) == calendar_period(every, zone, now)
    assert calendar_period(every, zone, boundary) > calendar_period(every, zone, now)


@pytest.mark.parametrize("zone", ZONES)
def test_each_day_of_a_leap_year_starts_once_and_no_hour_is_cut_short(zone):
    def starts(every, number):
        instants = [at("2024-01-02T12:00Z")]
        for _ in range(number):
            instants.append(next_boundary_ms(Period(every, zone), instants[-1]))
        return instants[1:]

    days = [calendar_period("day", zone, start) for start in starts(Every.DAY, 366)]
    hours = starts(Every.HOUR, 24 * 310)

    assert days == [days[0] + timedelta(number) for number in range(366)]
    assert {b - a for a, b in pairwise(hours)} <= {HOUR, 1.5 * HOUR}


@seeded
@given(st.lists(st.integers(-30, 40), max_size=25), st.sampled_from(ZONES))
def test_however_clocks_jump_each_day_permits_its_limit_once(jumps_in_hours, zone):
    ledger = Ledger(1, at("2024-10-25T12:00Z"), period=Period(Every.DAY, zone))
    latest, days = ledger.now, set()
    for jump in jumps_in_hours:
        ledger.now += jump * HOUR
        latest = max(latest, ledger.now)
        day = calendar_period("day", zone, latest)

        assert (ledger.reason() is None) == (day not in days)
        days.add(day)
    times = [entry["at"] for entry in ledger.journal]
    assert times == sorted(times)


def test_a_long_silence_turns_the_period_once_with_the_next_change():
    ledger = Ledger(100, period=DAILY)
    ledger.spend("a", 100)
    ledger.now += 400 * DAY

    assert (ledger.totals, ledger.head.revision) == ((0, 0), 3)
    assert ledger.reason(100) is None
    assert [entry["kind"] for entry in ledger.journal[3:]] == ["period", "decision"]


def test_a_retry_just_after_the_turn_writes_nothing_and_holds_nothing():
    ledger = Ledger(100, period=DAILY)
    first = ledger.authorize("a", 100)
    ledger.now = at("2030-01-02T00:05Z")

    assert ledger.authorize("a", 100) == first
    assert (ledger.totals, ledger.head.revision) == ((0, 0), 2)


@pytest.mark.parametrize(
    ("effect", "amount", "charged_today"),
    [("unknown", None, 0), ("none", None, 0), ("occurred", 60, 0), ("occurred", 75, 15)],
)
def test_today_pays_only_for_spend_above_yesterdays_hold(effect, amount, charged_today):
    ledger = Ledger(100, period=DAILY)
    ledger.authorize("old", 60)
    ledger.now += DAY
    ledger.spend("spent", 20)
    ledger.authorize("held", 30)

    ledger.observe("old", effect, amount)

    assert ledger.totals == (20 + charged_today, 30)


def test_an_overrun_is_charged_once_however_many_days_it_grows_over():
    ledger = Ledger(100, period=DAILY)
    ledger.spend("a", 60, 70)
    charged = []
    for amount in (70, 75, 90):
        ledger.now += DAY
        ledger.observe("a", "occurred", amount, by=f"eye{amount}")
        charged.append(ledger.totals[0])

    assert charged == [0, 5, 15]


def test_a_refund_of_yesterdays_spend_gives_today_no_room():
    ledger = Ledger(100, period=DAILY)
    ledger.spend("old", 60, 90)
    ledger.now += DAY
    ledger.spend("new", 100)

    assert ledger.refund("old", 90).consumed == 0
    assert ledger.totals == (100, 0)


def test_a_refund_returns_to_today_only_what_today_paid():
    ledger = Ledger(100, period=DAILY)
    ledger.authorize("old", 60)
    ledger.now += DAY
    ledger.spend("new", 50)
    ledger.observe("old", "occurred", 70)

    ledger.refund("old", 70)

    assert ledger.totals == (50, 0)
