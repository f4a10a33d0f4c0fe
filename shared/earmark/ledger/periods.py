"""When a budget's totals start again."""

from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from earmark.instant import to_datetime, to_ms, to_text
from earmark.ledger.book import Book
from earmark.ledger.state import Budget, Period
from earmark.vocabulary import Every

# Every zone's offset, and every change to one, is a whole number of quarter hours.
_QUARTER_HOUR_MS = 15 * 60 * 1000


def next_boundary_ms(period: Period, now_ms: int) -> int:
    """The first start of a period after `now_ms`."""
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


def as_of(budget: Budget, now_ms: int) -> Budget:
    """The budget in the period that `now_ms` falls in. A slow clock never turns one back."""
    period = budget.terms.period
    if period is None or budget.resets_at_ms is None or now_ms < budget.resets_at_ms:
        return budget
    resets_at_ms = next_boundary_ms(period, now_ms)
    return replace(budget, consumed=0, reserved=0, alerted=(), resets_at_ms=resets_at_ms)


def turn(book: Book, now_ms: int) -> Book:
    budget = as_of(book.budget, now_ms)
    if budget is book.budget:
        return book
    return book.record("period", budget, now_ms, {"resetsAt": resets_at(budget)})


def resets_at(budget: Budget) -> str | None:
    return None if budget.resets_at_ms is None else to_text(budget.resets_at_ms)
