"""When totals start again."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from earmark.definitions import Every
from earmark.instant import to_datetime, to_ms

_MINUTE_MS = 60 * 1000
# Every zone's offset, and every change to one, is a whole number of quarter hours.
_QUARTER_HOUR_MS = 15 * _MINUTE_MS


@dataclass(frozen=True)
class Period:
    """How often a limit's totals start again, and in which time zone."""

    every: Every
    time_zone: str


def next_boundary_ms(period: Period, now_ms: int) -> int:
    """The first start of a period after `now_ms`."""
    if period.every is Every.MINUTE:
        return (now_ms // _MINUTE_MS + 1) * _MINUTE_MS
    zone = ZoneInfo(period.time_zone)
    if period.every is Every.HOUR:
        # Counted in elapsed time, so the hour that a clock repeats is an hour like any other.
        boundary_ms = (now_ms // _QUARTER_HOUR_MS + 1) * _QUARTER_HOUR_MS
        while to_datetime(boundary_ms).astimezone(zone).minute:
            boundary_ms += _QUARTER_HOUR_MS
        return boundary_ms
    day = to_datetime(now_ms).astimezone(zone).date()
    while True:
        day = _next_first_day(period.every, day)
        # A repeated midnight counts the first time, and a skipped one when the clock jumps.
        boundary_ms = to_ms(datetime.combine(day, time(), zone).astimezone(UTC))
        if boundary_ms > now_ms:
            return boundary_ms


def _next_first_day(every: Every, day: date) -> date:
    if every is Every.MONTH:
        return (day.replace(day=1) + timedelta(days=31)).replace(day=1)
    return day + timedelta(days=7 - day.weekday() if every is Every.WEEK else 1)


def earliest(*instants_ms: int | None) -> int | None:
    """The first of some ends, where None is no end."""
    return min((instant for instant in instants_ms if instant is not None), default=None)
