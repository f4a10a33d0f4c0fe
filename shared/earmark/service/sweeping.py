"""The safety net behind the stream. It reports old holds and never frees one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from earmark.ledger import rules
from earmark.ledger.alerts import Alert, old_holds_alert
from earmark.ledger.commands import Expire
from earmark.service import delegating
from earmark.service.runtime import Refused, Service
from earmark.service.settling import settle_all
from earmark.store import listings, sent_alerts
from earmark.store.books import BookRead
from earmark.store.connection import StoreError
from earmark.store.listings import Hold


@dataclass
class Swept:
    settled: int = 0
    oldest_pending_seconds: int = 0
    oldest_hold_seconds: int = 0
    old_holds: list[Alert] = field(default_factory=list)
    errors: list[Exception] = field(default_factory=list)


def sweep(service: Service, old_hold_seconds: int, stop_at_ms: int) -> Swept:
    swept = Swept()
    _settle_missed(service, swept, stop_at_ms)
    holds = list(listings.all_holds(service.store, service.retry))
    _close_ended(service, swept, (h.sub_budget for h in holds if h.sub_budget), stop_at_ms)
    # A sub-budget is not an old hold: its own holds are listed under it.
    _find_old(service, swept, (h for h in holds if not h.sub_budget), old_hold_seconds)
    return swept


def _age_seconds(service: Service, since_ms: int) -> int:
    return max(0, service.clock.now_ms() - since_ms) // 1000


def _settle_missed(service: Service, swept: Swept, stop_at_ms: int) -> None:
    pending = sorted(listings.all_pending(service.store, service.retry), key=lambda p: p.since_ms)
    if pending:
        swept.oldest_pending_seconds = _age_seconds(service, pending[0].since_ms)
    failures = settle_all(service, ((p.budget_id, p.operation_key) for p in pending), stop_at_ms)
    swept.settled = len(pending) - len(failures)
    swept.errors += dict.fromkeys(failures.values())


def _close_ended(service: Service, swept: Swept, live: Iterable[str], stop_at_ms: int) -> None:
    # Sorted, a parent closes before its children are asked whether it has.
    reads = {budget_id: BookRead(budget_id) for budget_id in sorted(live)}
    addresses = [address for read in reads.values() for address in read.addresses]
    found = service.retry(lambda: service.store.read(addresses, partial=True))
    ended: set[str] = set()
    for budget_id, read in reads.items():
        now_ms = service.clock.now_ms()
        try:
            book = read.book(found)
            if book is None or now_ms >= stop_at_ms:
                continue
            parent_ended = book.ancestors[0].id in ended
            if parent_ended or rules.apply(book, Expire(), now_ms) is not book:
                delegating.expire(service, budget_id)
                ended.add(budget_id)
        except (StoreError, Refused) as error:
            swept.errors.append(error)


def _find_old(service: Service, swept: Swept, holds: Iterable[Hold], old_seconds: int) -> None:
    old: dict[str, list[Hold]] = {}
    for hold in holds:
        age_seconds = _age_seconds(service, hold.since_ms)
        swept.oldest_hold_seconds = max(swept.oldest_hold_seconds, age_seconds)
        if age_seconds >= old_seconds:
            old.setdefault(hold.budget_id, []).append(hold)
    for budget_id, its_holds in old.items():
        oldest = min(its_holds, key=lambda hold: (hold.since_ms, hold.operation_key))
        age_seconds = _age_seconds(service, oldest.since_ms)
        swept.old_holds.append(
            old_holds_alert(budget_id, len(its_holds), oldest.operation_key, age_seconds)
        )


def announce(service: Service, alert: Alert, publish: Callable[[Alert], None]) -> None:
    """Publish a standing alert, unless it went out lately."""
    store, now_ms = service.store, service.clock.now_ms()
    if not service.retry(lambda: sent_alerts.sent_lately(store, alert.id, now_ms)):
        publish(alert)
        service.retry(lambda: sent_alerts.mark_sent(store, alert.id, now_ms))
