"""The safety net behind the stream. It reports old holds and never frees one.

A run makes three walks: over what is pending, over the reminders that are due, and over the open
holds. Each reads a page at a time, has a share of the run's time, and resumes in the next run.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from earmark.ledger.alerts import Alert, old_holds_alert
from earmark.service import expiry
from earmark.service.runtime import RefusalError, Service
from earmark.service.settlements import settle_all
from earmark.store import bookmarks, layout, reminders, sent_alerts
from earmark.store.connection import StoreError
from earmark.store.layout import Item
from earmark.store.listings import IndexedHold, Pending
from earmark.store.reminders import Reminder

_PAGE = 200
# The first few say what is wrong, and the rest would only fill the memory and the log.
_ERRORS_KEPT = 20
_OLD_BUDGETS_PER_RUN = 1000


@dataclass
class Swept:
    """What one run of the sweep did and found."""

    settled: int = 0
    oldest_pending_seconds: int = 0
    oldest_hold_seconds: int = 0
    old_holds: list[Alert] = field(default_factory=list)
    errors: list[Exception] = field(default_factory=list)


def sweep(service: Service, old_hold_seconds: int, stop_at_ms: int) -> Swept:
    run = _Sweep(service, old_hold_seconds)
    for walk in (run.settle_missed, run.end_what_is_due, run.find_old):
        # Each may take half of the time that is left, so that no backlog starves the others,
        # and the alerts can still be sent.
        run.stop_at_ms = (service.clock.now_ms() + stop_at_ms) // 2
        with run.noting_errors():
            walk()
    run.keep_bookmarks()
    return run.swept


class _Sweep:
    """One run of the sweep."""

    def __init__(self, service: Service, old_hold_seconds: int) -> None:
        self._service, self._store = service, service.store
        self._old_hold_seconds = old_hold_seconds
        self._as_found = service.retry(lambda: bookmarks.read(self._store))
        self._bookmarks = dict(self._as_found)
        self.swept, self.stop_at_ms = Swept(), 0

    def keep_bookmarks(self) -> None:
        if self._bookmarks != self._as_found:
            self._service.retry(lambda: bookmarks.write(self._store, self._bookmarks))

    @contextmanager
    def noting_errors(self) -> Iterator[None]:
        try:
            yield
        except (StoreError, RefusalError) as error:
            self._note([error])

    def _note(self, errors: Sequence[Exception]) -> None:
        self.swept.errors = [*self.swept.errors, *errors][:_ERRORS_KEPT]

    def _has_time(self) -> bool:
        return self._service.clock.now_ms() < self.stop_at_ms

    def _age_seconds(self, since_ms: int) -> int:
        return max(0, self._service.clock.now_ms() - since_ms) // 1000

    def _pages(self, index: str) -> Iterator[list[Item]]:
        """An index from its bookmark to its end. A page counts as done once the next is asked."""
        while self._has_time():
            read = partial(self._store.scan_index, index, self._bookmarks.get(index), Limit=_PAGE)
            found, following = self._service.retry(read)
            yield found
            if following is None:
                self._bookmarks.pop(index, None)
                return
            self._bookmarks[index] = following

    def settle_missed(self) -> None:
        swept = self.swept
        for found in self._pages(layout.PENDING_INDEX):
            pending = sorted(map(Pending.of, found), key=lambda report: report.since_ms)
            ages = [self._age_seconds(report.since_ms) for report in pending]
            swept.oldest_pending_seconds = max([swept.oldest_pending_seconds, *ages])
            named = [(report.budget_id, report.operation_key) for report in pending]
            failures = settle_all(self._service, named, self.stop_at_ms)
            swept.settled += len(pending) - len(failures)
            self._note(list(dict.fromkeys(failures.values())))

    def end_what_is_due(self) -> None:
        """Closing a budget leaves a reminder for its children, so one pass can call for another."""
        while self._has_time():
            finished = [self._walk_reminders(name) for name in self._partitions_in_turn()]
            if not any(finished):
                return

    def _partitions_in_turn(self) -> list[str]:
        partitions = layout.REMINDER_PARTITIONS
        return self._service.random.sample(partitions, len(partitions))

    def _walk_reminders(self, partition: str) -> bool:
        """Returns whether any was finished. Failing ones are passed, and so starve no others."""
        finished = False
        while self._has_time():
            after = self._bookmarks.get(partition, {}).get("S")
            now_ms = self._service.clock.now_ms()
            due = self._service.retry(
                partial(reminders.due, self._store, partition, after, now_ms, _PAGE)
            )
            for item in due:
                with self.noting_errors():
                    finished |= expiry.attend_to(self._service, Reminder.of(item), self._has_time)
                if not self._has_time():
                    return finished
                self._bookmarks[partition] = item["sk"]
            if not due:
                self._bookmarks.pop(partition, None)
                break
        return finished

    def find_old(self) -> None:
        # By budget: how many old holds it has, and the oldest.
        old: dict[str, tuple[int, IndexedHold]] = {}
        try:
            for found in self._pages(layout.HOLDS_INDEX):
                if len(old) >= _OLD_BUDGETS_PER_RUN:
                    return
                for hold in map(IndexedHold.of, found):
                    if not hold.sub_budget:
                        self._count_if_old(hold, old)
                    elif self._has_time():
                        with self.noting_errors():
                            expiry.adopt(self._service, hold)
        finally:
            self.swept.old_holds = [
                old_holds_alert(name, count, hold.operation_key, self._age_seconds(hold.since_ms))
                for name, (count, hold) in old.items()
            ]

    def _count_if_old(self, hold: IndexedHold, old: dict[str, tuple[int, IndexedHold]]) -> None:
        age_seconds = self._age_seconds(hold.since_ms)
        self.swept.oldest_hold_seconds = max(self.swept.oldest_hold_seconds, age_seconds)
        if age_seconds >= self._old_hold_seconds:
            count, oldest = old.get(hold.budget_id, (0, hold))
            oldest = min(oldest, hold, key=lambda open_: (open_.since_ms, open_.operation_key))
            old[hold.budget_id] = count + 1, oldest


def announce(
    service: Service, alerts: Sequence[Alert], publish: Callable[[Sequence[Alert]], None]
) -> None:
    """Publish those standing alerts that have not gone out lately."""
    store, now_ms = service.store, service.clock.now_ms()
    sent = service.retry(lambda: sent_alerts.sent_lately(store, [a.id for a in alerts], now_ms))
    if fresh := [alert for alert in alerts if alert.id not in sent]:
        publish(fresh)
    for alert in fresh:
        service.retry(partial(sent_alerts.mark_sent, store, alert.id, now_ms))
