"""Durations and moments, as people type and read them."""

import re
from datetime import datetime, timedelta

import click

_SECONDS = {
    name: seconds
    for seconds, names in {
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86_400: "d day days",
        604_800: "w wk wks week weeks",
        # A fixed length, so that a repeated command means the same time.
        30 * 86_400: "mo month months",
        365 * 86_400: "y yr yrs year years",
    }.items()
    for name in names.split()
}
_PART = re.compile(r"([0-9]{1,9}(?:\.[0-9]+)?|\.[0-9]+) ?([A-Za-z]+)(?:,? )?")
_LONGEST = timedelta(days=36_500)


class Duration(click.ParamType[timedelta]):
    """An option's length of time, such as `90s` or `2 days`."""

    name = "duration"

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> timedelta:
        text = " ".join(value.split())
        parts = _PART.findall(text)
        if any(unit == "M" for _, unit in parts):
            self.fail(
                f"In {value!r}, M could be minutes or months. Write min or month.", param, ctx
            )
        if not parts or _PART.sub("", text) or any(u.lower() not in _SECONDS for _, u in parts):
            self.fail(
                f"Cannot read {value!r}. Give each number a unit, as in 90s, 15m, 1h30m or 2 days.",
                param,
                ctx,
            )
        seconds = sum(float(number) * _SECONDS[unit.lower()] for number, unit in parts)
        if seconds > _LONGEST.total_seconds():
            self.fail(f"{value!r} is longer than 100 years.", param, ctx)
        return timedelta(seconds=seconds)


class Moment(click.ParamType[datetime]):
    """An option's date and time, which has to name its time zone."""

    name = "time"

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> datetime:
        try:
            moment = datetime.fromisoformat(re.sub(r" ?(UTC|Z)$", "Z", value.strip().upper()))
        except ValueError:
            self.fail(f"Cannot read {value!r}. Write it like 2030-01-31T09:00Z.", param, ctx)
        if moment.tzinfo is None:
            self.fail(
                f"{value!r} has no time zone. Write {moment:%Y-%m-%dT%H:%M}Z for UTC, "
                "or give an offset such as +09:00.",
                param,
                ctx,
            )
        return moment


def age(elapsed: timedelta) -> str:
    minutes, seconds = divmod(max(0, int(elapsed.total_seconds())), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d {hours}h"
    if hours:
        return f"{hours}h {minutes}m"
    return f"{minutes}m {seconds}s" if minutes else f"{seconds}s"
