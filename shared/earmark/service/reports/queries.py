"""Answering `GET B/spend` from the sheets, at a cost that depends on days and keys alone."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import NamedTuple
from zlib import crc32

import msgspec

from earmark.definitions import Code
from earmark.ledger.outcomes import Refusal
from earmark.service.budgets import load_book
from earmark.service.reports.steps import time_zone
from earmark.service.runtime import RefusalError, Service
from earmark.spend.fold import NOTHING, Sums, in_order
from earmark.store import report_layout, report_progress, sheets
from earmark.store.report_progress import Position
from earmark.store.sheets import ReportTable, Row
from earmark.wire.spend import SpendQuery

# What one request can add up in a few seconds. A key counts once for each day that it has.
MAX_KEYS = 250_000
MAX_DAILY_ROWS = 2_000_000
JOURNALS_PER_PAGE = 1000


class SpendAnswer(NamedTuple):
    """All the rows, and one page of the journals. `version` is a checksum of the rows."""

    unit: str
    time_zone: str
    version: int
    rows: list[tuple[str | None, Sums]]
    positions: dict[str, Position]
    more_positions: bool


def report(
    service: Service,
    table: ReportTable,
    budget_id: str,
    query: SpendQuery,
    journals_after: str = "",
    with_rows: bool = True,
) -> SpendAnswer:
    root = load_book(service, budget_id).lineage[-1]

    def read() -> SpendAnswer:
        step = report_progress.read_progress(table, root.id).step
        positions, more = report_progress.positions_below(
            table, budget_id, journals_after, JOURNALS_PER_PAGE, step
        )
        rows = _Snapshot(table, budget_id, query, step).rows() if with_rows else []
        version = crc32(msgspec.json.encode(rows))
        return SpendAnswer(root.terms.unit, time_zone(root), version, rows, positions, more)

    return service.retry(read)


class _Snapshot:
    """One query's sheets, all as they were when `step` was finished."""

    def __init__(self, table: ReportTable, budget_id: str, query: SpendQuery, step: int) -> None:
        self._table, self._budget_id, self._query, self._step = table, budget_id, query, step

    def rows(self) -> list[tuple[str | None, Sums]]:
        by, days = self._query.by, self._days()
        rows: dict[str | None, Sums] = {}
        rows.update(days if by == "day" else self._by_key(days))
        # What no key accounts for was spent without the label, or in the budget itself.
        rest = _total(days.values()).minus(_total(rows.values()))
        rows[self._budget_id if by == "budget" else None] = rest
        ordered = in_order((((key,), sums) for key, sums in rows.items()), [by])
        return [(key, sums) for (key,), sums in ordered]

    def _days(self) -> dict[str, Sums]:
        start, end = self._query.start, self._query.end
        wanted = {str(start + timedelta(days)) for days in range((end - start).days + 1)}
        months = {report_layout.figures(self._budget_id, "day", day) for day in wanted}
        days: dict[str, Sums] = {}
        for _, sheet in sheets.read(self._table, sorted(months), self._step):
            days |= {day: Sums(*row) for day, row in sheet.rows.items() if day in wanted}
        return days

    def _by_key(self, days: Iterable[str]) -> dict[str, Sums]:
        sums: dict[str, Row] = {}
        rows_read = 0
        for rows in self._daily_rows(days):
            for key, row in rows.items():
                so_far = sums.get(key)
                sums[key] = (
                    (so_far[0] + row[0], so_far[1] + row[1], so_far[2] + row[2]) if so_far else row
                )
            rows_read += len(rows)
            if len(sums) > MAX_KEYS or rows_read > MAX_DAILY_ROWS:
                raise _too_many(
                    f"These days have more than {MAX_KEYS} keys by {self._query.by}, or more than "
                    f"{MAX_DAILY_ROWS} when each day's are counted apart. Ask for fewer days, "
                    "or use"
                )
        return {key: Sums(*row) for key, row in sums.items()}

    def _daily_rows(self, days: Iterable[str]) -> Iterator[dict[str, Row]]:
        by = self._query.by
        firsts = {report_layout.figures(self._budget_id, by, day): day for day in days}
        for address, first in sheets.read(self._table, firsts, self._step):
            yield first.rows
            overflows = report_layout.overflows(address) if first.full else []
            for _, more in sheets.read(self._table, overflows, self._step):
                if more.full:
                    raise _too_many(
                        f"On {firsts[address]} there were too many keys by {by} to keep. Use"
                    )
                yield more.rows


def _total(rows: Iterable[Sums]) -> Sums:
    return Sums(*map(sum, zip(NOTHING, *rows, strict=True)))


def _too_many(cause: str) -> RefusalError:
    detail = f"{cause} `earmark report`, which has no such limit. Nothing was changed."
    return RefusalError(Refusal(Code.INVALID_REQUEST, detail))
