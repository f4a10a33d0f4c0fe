"""Paged reads: the directories, the indexes and the journal."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from earmark.definitions import MAX_TOTAL
from earmark.store import items, layout
from earmark.store.connection import Store
from earmark.store.formats import number
from earmark.store.layout import Item

# Above every character of an id.
_LAST = "~"


class IndexedHold(NamedTuple):
    """An entry of the index of holds. Only one of format 1 can be for a `sub_budget`."""

    budget_id: str
    operation_key: str
    since_ms: int
    sub_budget: str | None

    @classmethod
    def of(cls, item: Item) -> IndexedHold:
        named = layout.operation_named_by(item["pk"]["S"])
        return cls(*named, int(item["heldSince"]["N"]), item.get("subBudget", {}).get("S"))


class Pending(NamedTuple):
    """An entry of the index of operations that await settlement."""

    budget_id: str
    operation_key: str
    since_ms: int

    @classmethod
    def of(cls, item: Item) -> Pending:
        return cls(*layout.operation_named_by(item["pk"]["S"]), int(item["pendingSince"]["N"]))


def directory(
    store: Store, name: str, prefix: str, after: str | None, limit: int
) -> tuple[list[str], bool]:
    """The ids that start with `prefix`, in order, and whether more may follow."""
    found, more = directory_items(store, name, prefix, after, limit)
    return [item["sk"]["S"] for item in found], more


def directory_items(
    store: Store, name: str, prefix: str, after: str | None, limit: int
) -> tuple[list[Item], bool]:
    # "!" is below every character of an id, so nothing sorts between an id and this.
    low, high = max(prefix, f"{after or ''}!"), prefix + _LAST
    if low > high:
        return [], False
    values = {":pk": {"S": name}, ":low": {"S": low}, ":high": {"S": high}}
    return _range(store, "sk BETWEEN :low AND :high", values, limit)


def journal(store: Store, budget_id: str, first: int, last: int) -> Iterator[bytes]:
    """The entries from revision `first` to `last`, stopping early rather than skip one."""
    wanted = first
    while wanted <= last:
        low, high = layout.journal(budget_id, wanted), layout.journal(budget_id, last)
        values = {":pk": {"S": low.pk}, ":low": {"S": low.sk}}
        found, _ = _range(
            store,
            "sk BETWEEN :low AND :high",
            values | {":high": {"S": high.sk}},
            last - wanted + 1,
        )
        # An item sorts by its last entry, so the one that holds `last` can lie beyond it.
        found = found or _range(store, "sk >= :low", values, 1)[0]
        if not found:
            return
        for entries in map(items.journal_entries, found):
            if wanted not in entries:
                return
            while wanted in entries and wanted <= last:
                yield entries[wanted]
                wanted += 1


def _range(store: Store, condition: str, values: Item, limit: int) -> tuple[list[Item], bool]:
    return store.query(
        store.ledger_table, f"pk = :pk AND {condition}", values, limit, ConsistentRead=True
    )


class _IndexPartition(NamedTuple):
    """One partition of an index."""

    index_name: str
    attribute: str
    partition: str
    sort_key: str = "decidedRevision"


def _long_holds(partition: str) -> _IndexPartition:
    return _IndexPartition(layout.LONG_HOLDS_INDEX, "longHoldPk", partition, "longHoldRevision")


# A revision has one operation, unless a table was tampered with or badly restored.
KeysByRevision = dict[int, list[str]]
# Given a budget, a cursor and a page's size, reads a list as `open_holds` does.
Listing = Callable[[Store, str, int | None, int], tuple[KeysByRevision, bool]]


def open_holds(
    store: Store, budget_id: str, after: int | None, limit: int
) -> tuple[KeysByRevision, bool]:
    """Operation keys by the revision of their decision, oldest first, and if more may follow."""
    sources = [
        _IndexPartition(layout.HOLDS_INDEX, "holdPk", p) for p in layout.index_partitions(budget_id)
    ]
    sources.append(_long_holds(budget_id))
    return _merged(store, sources, after or 0, limit, forward=True)


def flagged(
    store: Store, budget_id: str, after: int | None, limit: int
) -> tuple[KeysByRevision, bool]:
    """Like `open_holds`, but by the revision of their latest flag, newest first."""
    partitions = layout.index_partitions(budget_id)
    sources = [
        _IndexPartition(layout.FLAGGED_INDEX, "flagPk", partition) for partition in partitions
    ]
    return _merged(store, sources, after or MAX_TOTAL, limit, forward=False)


def resolved(
    store: Store, budget_id: str, after: int | None, limit: int
) -> tuple[KeysByRevision, bool]:
    """Like `flagged`, for the operations that an admin has resolved."""
    source = _long_holds(items.resolved_partition(budget_id))
    return _merged(store, [source], after or MAX_TOTAL, limit, forward=False)


def _merged(
    store: Store, sources: list[_IndexPartition], after: int, limit: int, forward: bool
) -> tuple[KeysByRevision, bool]:
    keys: KeysByRevision = {}
    cut_at: set[int] = set()
    for index, attribute, partition, sort_key in sources:
        condition = f"{attribute} = :pk AND {sort_key} {'>' if forward else '<'} :after"
        values = {":pk": {"S": partition}, ":after": number(after)}
        options = {"IndexName": index, "ScanIndexForward": forward}
        found, cut = store.query(store.ledger_table, condition, values, limit + 1, **options)
        revisions = [int(item[sort_key]["N"]) for item in found]
        for revision, item in zip(revisions, found, strict=True):
            keys.setdefault(revision, []).append(layout.operation_named_by(item["pk"]["S"])[1])
        if cut and found:
            cut_at.add(revisions[-1])
    page: KeysByRevision = {}
    for revision in sorted(keys, reverse=not forward)[:limit]:
        # A shard's answer also ends at 1 MB, and more of this revision may be in its unread part.
        if revision in cut_at:
            page = page or {revision: keys[revision]}
            break
        page[revision] = keys[revision]
    return page, bool(cut_at) or len(keys) > limit


def has_pending(store: Store, budget_id: str, until_ms: int) -> bool:
    """Whether a report that was stored up to `until_ms` still awaits settlement."""
    return any(
        store.query(
            store.ledger_table,
            "pendingPk = :pk AND pendingSince <= :until",
            {":pk": {"S": partition}, ":until": number(until_ms)},
            1,
            IndexName=layout.PENDING_INDEX,
        )[0]
        for partition in layout.index_partitions(budget_id)
    )


PageReader = Callable[
    [Callable[[], tuple[list[Item], Item | None]]], tuple[list[Item], Item | None]
]


def all_holds(store: Store, retry: PageReader) -> Iterator[IndexedHold]:
    after = None
    while True:
        found, after = retry(partial(store.scan_index, layout.HOLDS_INDEX, after))
        yield from map(IndexedHold.of, found)
        if after is None:
            return
