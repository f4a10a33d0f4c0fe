"""`earmark report`: who spent what, from the service's journals or from exports."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import click

from earmark.audit.findings import Unusable
from earmark.cli.common.failures import Exit
from earmark.cli.common.options import json_option
from earmark.cli.common.output import note, print_array, print_table
from earmark.cli.report import spreadsheet
from earmark.cli.report.journals import FamilyJournals, from_exports, from_service
from earmark.client.periods import read_time_zone
from earmark.spend.fold import LABEL_PREFIX, NOTHING
from earmark.spend.journals import Days, grouped
from earmark.units import format_amount

_NAME = "[a-z0-9][a-z0-9_-]{0,63}"
_NAMES_SHOWN = 5

# Columns are named as in JSON. Those that are not listed here hold text that users chose.
_AMOUNTS = ("requested", "consumed")
_COUNTS = ("calls", "denied", "inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
_TIMES = ("day", "at")


class ReportRows(NamedTuple):
    """A report's columns and rows, ready to print in any format."""

    columns: Sequence[str]
    rows: Iterable[Sequence[object]]


def _day(_: click.Context, __: click.Parameter, text: str | None) -> date | None:
    if text is None:
        return None
    try:
        if parts := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", text.strip()):
            return date(*map(int, parts.groups()))
    except ValueError as error:
        raise click.BadParameter(f"{text!r} is no day of the calendar: {error}.") from None
    raise click.BadParameter("Write a day with its year first, such as 2030-01-31.")


def _dimensions(_: click.Context, __: click.Parameter, lists: tuple[str, ...]) -> list[str]:
    names = [name.strip().lower() for text in lists for name in text.split(",")]
    for name in names:
        if not re.fullmatch(f"day|agent|resource|budget|{LABEL_PREFIX}{_NAME}", name):
            raise click.BadParameter(
                f"{name!r} is not day, agent, resource, budget or label:NAME, as in label:customer."
            )
    return list(dict.fromkeys(names))


@click.command()
@click.argument("sources", metavar="BUDGET|EXPORT...", nargs=-1, required=True)
@click.option("--from", "start", metavar="DAY", callback=_day, help="The first day to include.")
@click.option("--to", "end", metavar="DAY", callback=_day, help="The last day to include.")
@click.option(
    "--by",
    metavar="LIST",
    multiple=True,
    callback=_dimensions,
    help="Any of day (the default), agent, resource, budget and label:NAME, with commas.",
)
@click.option("--operations", is_flag=True, help="One row for each, with its model and tokens.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV for a spreadsheet.")
@click.option(
    "--time-zone",
    metavar="ZONE",
    type=read_time_zone,
    help="Count days in this zone, not the top-level budget's.",
)
@json_option
@click.option("--url", metavar="URL", help="Where Earmark is, if not at EARMARK_URL.")
def report(
    sources: tuple[str, ...],
    start: date | None,
    end: date | None,
    by: list[str],
    operations: bool,
    as_csv: bool,
    time_zone: str | None,
    as_json: bool,
    url: str | None,
) -> None:
    """Say who spent what in BUDGET and its sub-budgets. Given their exports, it works offline.

    Spend is on the day of its permit, with refunds taken off.
    """
    if as_csv and as_json:
        raise click.UsageError("Give --csv or --json, not both.")
    if operations and by:
        raise click.UsageError("--operations has a column for every dimension, so leave out --by.")
    if start and end and end < start:
        raise click.UsageError("--to is before --from.")
    family = _read(sources, url, start, operations)
    days = Days(start or date.min, end or date.max, _zone(time_zone or family.time_zone, family))
    table = _operations(family, days) if operations else _groups(family, days, by or ["day"])
    unit = family.unit
    if as_json:
        print_array(dict(zip(table.columns, row, strict=True), unit=unit) for row in table.rows)
    elif as_csv:
        _print_csv(table, unit)
    else:
        _print_table(table, unit)
    _say_what_was_read(family, days)


def _read(
    sources: tuple[str, ...], url: str | None, start: date | None, with_details: bool
) -> FamilyJournals:
    first = sources[0]
    # An export's name, such as team.jsonl, could also be a sub-budget's id.
    is_id = re.fullmatch(rf"{_NAME}(\.{_NAME})*", first) and not first.endswith(".jsonl")
    if len(sources) > 1 or not is_id or _is_export(Path(first)):
        return from_exports(list(map(Path, sources)), with_details)
    from earmark.client.clients import Client

    with Client(url) as client:
        return from_service(client, first, start, with_details)


def _is_export(path: Path) -> bool:
    """A file without a suffix that is named like its budget does not stand in for the service."""
    return bool(path.suffix) and path.is_file()


def _zone(name: str | None, family: FamilyJournals) -> ZoneInfo:
    root = family.journals[0].budget.partition(".")[0]
    if name is None:
        raise Unusable(
            f"A sub-budget's days are those of '{root}'. Add its export, or give --time-zone."
        )
    try:
        return ZoneInfo(name)
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise Unusable(f"The time zone of '{root}' is unknown here. Give --time-zone.") from None


def _groups(family: FamilyJournals, days: Days, by: list[str]) -> ReportRows:
    rows = grouped(family.journals, days, by)
    return ReportRows([*by, *NOTHING._fields], ((*key, *sums) for key, sums in rows))


def _operations(family: FamilyJournals, days: Days) -> ReportRows:
    found = [
        (purchase, key, journal.details[key])
        for journal in family.journals
        for key, purchase in days.purchases(journal)
    ]
    found.sort(key=lambda each: each[0].at)
    labels = sorted({name for purchase, _, _ in found for name in purchase.labels})
    columns = [
        *("day", "at", "budget", "operationKey", "agent", "resource"),
        *(LABEL_PREFIX + name for name in labels),
        *("state", *_AMOUNTS, "model", *_COUNTS[2:], "responseId"),
    ]

    def rows() -> Iterator[Sequence[object]]:
        for purchase, key, details in found:
            at = purchase.at.astimezone(days.zone).isoformat(timespec="milliseconds")
            yield (
                *(at[:10], at, purchase.budget, key, purchase.agent, purchase.resource),
                *map(purchase.labels.get, labels),
                *(details.state, details.requested, purchase.sums.consumed, *details.usage),
            )

    return ReportRows(columns, rows())


def _converted(
    table: ReportRows, columns: Iterable[str], convert: Callable[[Any], object]
) -> ReportRows:
    places = [table.columns.index(name) for name in columns if name in table.columns]

    def converted(row: Sequence[object]) -> Sequence[object]:
        cells = list(row)
        for at in places:
            cells[at] = convert(cells[at])
        return cells

    return ReportRows(table.columns, map(converted, table.rows))


def _print_csv(table: ReportRows, unit: str) -> None:
    texts = set(table.columns).difference(_AMOUNTS, _COUNTS, _TIMES)
    table = _converted(table, texts, lru_cache(4096)(spreadsheet.text))
    table = _converted(table, _AMOUNTS, lambda amount: spreadsheet.decimal(amount, unit))
    counted_in = spreadsheet.text(spreadsheet.unit_of_decimals(unit))
    spreadsheet.print_csv([*table.columns, "unit"], ((*row, counted_in) for row in table.rows))


def _print_table(table: ReportRows, unit: str) -> None:
    table = _converted(table, _AMOUNTS, lambda amount: format_amount(amount, unit))
    words = {name: re.sub("(?=[A-Z])", " ", name) for name in table.columns}
    headings = [">" * (name in _AMOUNTS + _COUNTS) + words[name] for name in table.columns]
    print_table(headings, table.rows, "Nothing was spent or denied on these days.")


def _say_what_was_read(family: FamilyJournals, days: Days) -> None:
    top, *below = family.journals
    others = f" and {len(below)} more below it" if below else ""
    note(f"Read '{top.budget}' to revision {top.revision}{others}. Days are in {days.zone}.")
    if missing := family.missing:
        more = f" and {len(missing) - _NAMES_SHOWN} more" if len(missing) > _NAMES_SHOWN else ""
        note(
            f"Incomplete: no export was given for {', '.join(missing[:_NAMES_SHOWN])}{more}, so "
            "what was spent there and below is left out."
        )
        raise click.exceptions.Exit(Exit.FAILED)
