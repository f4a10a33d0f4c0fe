"""Finding the journals that have grown, and folding them for as long as a run has time.

The table's stream puts each budget that commits on a backlog, so an idle one is not looked at. A
survey of all budgets, at the first run and then once a day, adds those that the stream did not.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from earmark.definitions import MAX_TOTAL
from earmark.service.reports import backlog
from earmark.service.reports.steps import take_step
from earmark.service.runtime import Service
from earmark.store import layout, listings, report_layout, report_progress
from earmark.store.books import read_budgets
from earmark.store.connection import StoreError
from earmark.store.report_progress import Position, Survey, Unread
from earmark.store.sheets import ReportTable, Superseded

SURVEY_PAUSE_MS = 24 * 3600 * 1000
# A budget that is still not there by then is in a restore, and is noted again when that ends.
ABSENCE_MS = 60_000
_SURVEY_PAGE = 100
_BACKLOG_PAGE = 1000
_BACKLOG_PAGES = 5
_BUDGETS_PER_STEP = 100
_WORKERS = 4
_ERRORS_KEPT = 20


@dataclass
class Folded:
    """What one run of the `report` function achieved.

    `lag_seconds` is how long the oldest work that the run left undone has waited.
    """

    lag_seconds: int = 0
    errors: list[Exception] = field(default_factory=list)


def fold_backlog(service: Service, table: ReportTable, stop_at_ms: int) -> Folded:
    run = _FoldRun(service, table, stop_at_ms)
    with run.noting_errors():
        run.survey(stop_at_ms=(3 * service.clock.now_ms() + stop_at_ms) // 4)
    run.read_backlog()
    run.fold_in_turns()
    return run.outcome()


class _FoldRun:
    """One run of the `report` function."""

    def __init__(self, service: Service, table: ReportTable, stop_at_ms: int) -> None:
        self._service, self._table, self._stop_at_ms = service, table, stop_at_ms
        self._now_ms = service.clock.now_ms
        self._errors: list[Exception] = []
        # What is left to do, by top-level budget and then by budget.
        self._families: dict[str, dict[str, Unread]] = defaultdict(dict)

    @contextmanager
    def noting_errors(self) -> Iterator[None]:
        try:
            yield
        except StoreError as error:
            self._errors.append(error)

    def outcome(self) -> Folded:
        noted = (left.noted_ms for family in self._families.values() for left in family.values())
        now_ms = self._now_ms()
        lag_ms = max(0, now_ms - min(noted, default=now_ms))
        return Folded(lag_ms // 1000, self._errors[:_ERRORS_KEPT])

    def survey(self, stop_at_ms: int) -> None:
        service, table = self._service, self._table
        survey = service.retry(lambda: report_progress.read_survey(table))
        while survey.due_ms <= self._now_ms() < stop_at_ms:
            listing = (service.store, layout.BUDGET_DIRECTORY, "", survey.after, _SURVEY_PAGE)
            ids, more = service.retry(partial(listings.directory, *listing))
            backlog.note(service, table, service.retry(partial(self._behind, ids)))
            done = Survey(due_ms=self._now_ms() + SURVEY_PAUSE_MS)
            survey = Survey(after=ids[-1]) if more else done
            service.retry(partial(report_progress.write_survey, table, survey))

    def _behind(self, budget_ids: list[str]) -> dict[str, int]:
        heads = self._service.store.read(list(map(layout.head, budget_ids)))
        positions = report_progress.read_positions(self._table, budget_ids, MAX_TOTAL)
        revisions = backlog.revisions_of(filter(None, heads.values()))
        return {n: at for n, at in revisions.items() if at > Position.on(positions[n]).revision}

    def read_backlog(self) -> None:
        for partition in report_layout.BACKLOG_PARTITIONS:
            with self.noting_errors():
                for unread in self._unread(partition):
                    self._families[unread.budget_id.partition(".")[0]][unread.budget_id] = unread

    def _unread(self, partition: str) -> Iterator[Unread]:
        after = ""
        for _ in range(_BACKLOG_PAGES):
            read = partial(report_progress.backlog, self._table, partition, after, _BACKLOG_PAGE)
            found, more = self._service.retry(read)
            yield from found
            if not more:
                return
            after = found[-1].budget_id

    def fold_in_turns(self) -> None:
        """Each family gets a step before any gets another, so that no long history starves them."""
        roots = list(self._families)
        while roots and self._now_ms() < self._stop_at_ms:
            self._service.random.shuffle(roots)
            going_on = self._service.threads.map(self._take_turn, roots, _WORKERS)
            roots = [root for root, goes_on in zip(roots, going_on, strict=True) if goes_on]

    def _take_turn(self, root: str) -> bool:
        """Returns whether the family wants another turn."""
        if self._now_ms() < self._stop_at_ms:
            with self.noting_errors():
                try:
                    self._fold(root, self._families[root])
                except Superseded:
                    # Another run is at work on it, or a reply was lost. The next turn finds out.
                    return True
                return bool(self._families[root])
        return False

    def _fold(self, root: str, family: dict[str, Unread]) -> None:
        service, ids = self._service, list(islice(family, _BUDGETS_PER_STEP))
        heads = service.retry(lambda: read_budgets(service.store, [root, *ids]))
        top, wanted = heads[root], {}
        for name in ids:
            if top and (head := heads[name]):
                # Not the revision that was noted: an abandoned restore can have left a higher one.
                wanted[name] = head.revision
            elif self._now_ms() - (absent := family.pop(name)).noted_ms > ABSENCE_MS:
                self._clear(name, absent.revision)
        positions = take_step(service, self._table, top, wanted) if top and wanted else {}
        for name in wanted.keys() & positions.keys():
            position, unread = positions[name], family.pop(name)
            if position.revision >= wanted[name]:
                self._clear(name, max(position.revision, unread.revision))
            else:
                # It goes to the back of the line, as old as the last entry that was folded.
                family[name] = unread._replace(noted_ms=position.at_ms)

    def _clear(self, budget_id: str, revision: int) -> None:
        self._service.retry(lambda: report_progress.clear(self._table, budget_id, revision))
