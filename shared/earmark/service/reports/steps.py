"""One step of folding a family's journals, which counts once however often it is begun.

A step first stores its plan: how far it reads each journal. What it writes follows from that plan
and from the sheets as the step before left them, so every run that takes it up writes the same.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import batched
from zoneinfo import ZoneInfo

from earmark.instant import to_datetime, to_ms
from earmark.ledger.budget import Budget, ancestor_ids
from earmark.ledger.operation import Operation
from earmark.service.reports import backlog
from earmark.service.runtime import Service
from earmark.spend import entries, fold
from earmark.spend.entries import Decision, Entry, Posting
from earmark.spend.fold import NOTHING, Purchase, Sums
from earmark.store import listings, report_layout, report_progress, sheets
from earmark.store.books import read_operations
from earmark.store.connection import MAX_BATCH_KEYS, Transient, Unreadable
from earmark.store.layout import Address
from earmark.store.report_progress import FoldProgress, Position
from earmark.store.sheets import ReportTable, Sheet, Superseded

# These keep a step to a few seconds, whatever the journals hold.
MAX_ENTRIES = 20_000
MAX_SHEETS = 400
_ENTRIES_AT_ONCE = 2_000
# A row weighs its key's bytes, and as much as its figures can take once compressed. So a full
# sheet fits an item's 400 KB. Those of days and of counted operations have too few rows to fill.
ROW_WEIGHT = 40
SHEET_WEIGHT = 380_000
_CALLS_AT_ONCE = 8

Additions = dict[Address, dict[str, Sums]]


def time_zone(root: Budget) -> str:
    """The zone whose days a family's reports use. A budget's period is fixed, so this is too."""
    return root.terms.period.time_zone if root.terms.period else "UTC"


def take_step(
    service: Service, table: ReportTable, root: Budget, wanted: Mapping[str, int]
) -> dict[str, Position]:
    """Fold some more of a family's journals, toward the revisions that are `wanted`.

    Returns the positions of those that it took further, or found to be far enough already.
    """
    progress = service.retry(lambda: report_progress.read_progress(table, root.id))
    step = _Step(service, table, ZoneInfo(time_zone(root)), progress.step)
    step.read(progress.plan or wanted, bounded=not progress.plan)
    plan = {name: reached.revision for name, reached in step.reached.items()}
    if plan:
        advance = partial(report_progress.advance, table, root.id)
        if not progress.plan and not service.retry(
            lambda: advance(FoldProgress(progress.step, plan))
        ):
            raise Superseded(f"Another run has planned a step for '{root.id}'")
        step.write()
        service.retry(lambda: advance(FoldProgress(progress.step + 1)))
    started = {name: Position.on(step.started[name]) for name in wanted if name in step.started}
    return {name: at for name, at in started.items() if at.revision >= wanted[name]} | step.reached


@dataclass
class _Step:
    """The work of the step that follows `last`."""

    service: Service
    table: ReportTable
    zone: ZoneInfo
    last: int
    started: dict[str, Sheet] = field(default_factory=dict)
    reached: dict[str, Position] = field(default_factory=dict)
    _opened: list[str] = field(default_factory=list)
    _additions: Additions = field(default_factory=lambda: defaultdict(dict))
    _loaded: dict[Address, Sheet] = field(default_factory=dict)

    def read(self, until: Mapping[str, int], bounded: bool) -> None:
        """Fold each journal up to its revision in `until`, or if `bounded`, as much as fits."""
        self.started = self.service.retry(
            lambda: report_progress.read_positions(self.table, list(until), self.last)
        )
        folded = 0
        for budget_id, revision in until.items():
            purchases: dict[str, Purchase] = {}
            first = Position.on(self.started[budget_id]).revision + 1
            for entry in self._entries(budget_id, first, revision, purchases):
                self._fold(purchases, entry)
                folded += 1
                if bounded and (folded >= MAX_ENTRIES or len(self._additions) >= MAX_SHEETS):
                    return

    def _entries(
        self, budget_id: str, first: int, last: int, purchases: dict[str, Purchase]
    ) -> Iterator[Entry]:
        """Before it yields an entry about an earlier step's operation, `purchases` has that."""
        for start in range(first, last + 1, _ENTRIES_AT_ONCE):
            end = min(last, start + _ENTRIES_AT_ONCE - 1)
            batch = self.service.retry(partial(self._journal, budget_id, start, end))
            decided = {entry.operation_key for entry in batch if isinstance(entry, Decision)}
            posted = {entry.operation_key for entry in batch if isinstance(entry, Posting)}
            purchases |= self._recall(budget_id, sorted(posted.difference(decided, purchases)))
            yield from batch

    def _journal(self, budget_id: str, first: int, last: int) -> list[Entry]:
        found = list(listings.journal(self.service.store, budget_id, first, last))
        if len(found) <= last - first:
            # A read can see a commit's head just before its journal item.
            raise Transient(f"The journal of '{budget_id}' lacks revision {first + len(found)}")
        try:
            return list(map(entries.parse, found))
        except ValueError as error:
            raise Unreadable(f"The journal of '{budget_id}' cannot be read: {error}") from error

    def _recall(self, budget_id: str, keys: list[str]) -> dict[str, Purchase]:
        """Who asked and when is on the ledger's operation, which spares a copy of each one here."""
        service, purchases = self.service, {}

        def read(some: tuple[str, ...]) -> dict[str, Operation | None]:
            return service.retry(lambda: read_operations(service.store, budget_id, some))

        batches = service.threads.map(read, list(batched(keys, MAX_BATCH_KEYS)), _CALLS_AT_ONCE)
        for key, found in (each for batch in batches for each in batch.items()):
            if found is None:
                raise Unreadable(f"Operation '{key}' of '{budget_id}' is missing")
            purchases[key] = _purchase(budget_id, found)
        counted = {
            key: report_layout.counted(budget_id, p.decided_revision)
            for key, p in purchases.items()
        }
        self._load(counted.values())
        for key, purchase in purchases.items():
            rows = self._loaded[counted[key]].rows
            purchase.sums = Sums(*rows.get(str(purchase.decided_revision), NOTHING))
        return purchases

    def _fold(self, purchases: dict[str, Purchase], entry: Entry) -> None:
        self.reached[entry.budget] = Position(entry.state_revision, to_ms(entry.at))
        if isinstance(entry, Decision) and entry.opens:
            self._opened.append(entry.opens)
        purchase, change = fold.apply(purchases, entry) or (None, NOTHING)
        if purchase is None or change == NOTHING:
            return
        revision, keys = purchase.decided_revision, purchase.keys(self.zone)
        places = [(report_layout.counted(entry.budget, revision), str(revision))]
        for budget_id in (entry.budget, *ancestor_ids(entry.budget)):
            places += [
                (report_layout.figures(budget_id, dimension, keys["day"]), key)
                for dimension, key in keys.items()
                # A budget's own row is what its sub-budgets' rows leave of the total.
                if (dimension, key) != ("budget", budget_id)
            ]
        for address, key in places:
            rows = self._additions[address]
            rows[key] = rows[key].plus(change) if key in rows else change

    def _load(self, addresses: Iterable[Address]) -> None:
        if unread := [address for address in addresses if address not in self._loaded]:
            unread = list(dict.fromkeys(unread))
            found = self.service.retry(lambda: dict(sheets.read(self.table, unread, self.last)))
            self._loaded |= {address: found.get(address, Sheet()) for address in unread}

    def write(self) -> None:
        overflowing: Additions = defaultdict(dict)
        for first, left_over in self._add(self._additions).items():
            addresses = report_layout.overflows(first) if left_over else []
            for key, change in left_over.items():
                overflowing[addresses[report_layout.overflow_shard(key)]][key] = change
        self._add(overflowing, last_resort=True)
        self._write_all(
            (report_layout.position(name), self.started[name], reached.sheet(self.last + 1))
            for name, reached in self.reached.items()
        )
        # A restore's stream records come before its budgets exist, so those cannot be relied on.
        opened = set(self._opened).difference(self.started)
        backlog.note(self.service, self.table, dict.fromkeys(sorted(opened), 1))

    def _add(self, additions: Additions, last_resort: bool = False) -> Additions:
        """Add to the sheets, and return what they had no room for."""
        self._load(additions)
        changes, left_over = [], {}
        for address, rows in additions.items():
            before = self._loaded[address]
            # Once it has lost a key, its day is refused, so it is not worth keeping up.
            if not (last_resort and before.full):
                after, left_over[address] = _with_rows(before, rows, self.last + 1)
                changes.append((address, before, after))
        self._write_all(changes)
        return left_over

    def _write_all(self, changes: Iterable[tuple[Address, Sheet, Sheet]]) -> None:
        def write(change: tuple[Address, Sheet, Sheet]) -> None:
            self.service.retry(lambda: sheets.write(self.table, *change))

        needed = [(at, a, b) for at, a, b in changes if (a.rows, a.full) != (b.rows, b.full)]
        self.service.threads.map(write, needed, _CALLS_AT_ONCE)


def _purchase(budget_id: str, operation: Operation) -> Purchase:
    request, decision, approval = operation.request, operation.decision, operation.approval
    # The operation may be further on than the fold. Until its approval, it counts as nothing.
    approved_ms = approval.at_ms if approval and operation.permitted else None
    return Purchase(
        budget_id,
        decision.read_revision + 1,
        to_datetime(approved_ms or decision.at_ms),
        request.agent,
        request.resource,
        request.labels,
        NOTHING,
    )


def _with_rows(
    sheet: Sheet, additions: dict[str, Sums], step: int
) -> tuple[Sheet, dict[str, Sums]]:
    rows, full, left_over = dict(sheet.rows), sheet.full, {}
    weight = len("".join(rows).encode()) + ROW_WEIGHT * len(rows)
    for key, change in additions.items():
        if key not in rows:
            weight += len(key.encode()) + ROW_WEIGHT
            full = full or weight > SHEET_WEIGHT
            if full:
                left_over[key] = change
                continue
        rows[key] = change.plus(Sums(*rows.get(key, NOTHING)))
    return Sheet(rows, full, step), left_over
