"""Where a period ends, found by watching the local clock and not by calendar arithmetic."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from earmark.audit.journals.entries import Period

# Clocks move by multiples of this, so an hour on the clock can take 30 or 90 minutes.
_QUARTER = timedelta(minutes=15)
_MINUTE = timedelta(minutes=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def end_of(period: Period, within: datetime) -> datetime | None:
    """The end of the period that `within` falls in, or None if the zone or date is unusable."""
    step = _MINUTE if period.every == "minute" else _QUARTER
    try:
        zone = ZoneInfo(period.time_zone)
        start, end = within.astimezone(zone), _EPOCH + ((within - _EPOCH) // step + 1) * step
        while not _has_turned(period, start, end.astimezone(zone)):
            end += step
    except LookupError, OSError, OverflowError, ValueError:
        return None
    return end


def earliest(first: datetime | None, second: datetime | None) -> datetime | None:
    """The earlier of two ends, where None is an end that never comes."""
    return first if second is None or (first is not None and first <= second) else second


def _has_turned(period: Period, start: datetime, now: datetime) -> bool:
    match period.every:
        case "minute":
            return True
        case "hour":
            # Before standard time, a zone's offset need not have been whole quarters.
            return now.minute < 15
        case "day":
            return now.date() > start.date()
        case "week":
            return now.isocalendar()[:2] > start.isocalendar()[:2]
        case "month":
            return (now.year, now.month) > (start.year, start.month)
