"""Reminders tell the sweep when to look at a budget, so that it need not read them all.

One that is early, repeated or no longer needed does no harm.
"""

from typing import NamedTuple

from earmark.store import layout
from earmark.store.connection import Store
from earmark.store.formats import ItemFormat
from earmark.store.layout import Address, Item

_FORMAT = ItemFormat(attributes=["after"])


class Reminder(NamedTuple):
    """A note that the sweep must look at a budget at some time.

    It was left at `revision` of the budget, for the budget itself or for one operation.

    A closed budget's children up to `after` have been seen to.
    """

    due_ms: int
    budget_id: str
    revision: int
    operation_key: str = ""
    after: str | None = None

    @property
    def address(self) -> Address:
        return layout.reminder(self.budget_id, self.due_ms, self.revision, self.operation_key)

    @property
    def item(self) -> Item:
        return _FORMAT.item(self.address, **({"after": {"S": self.after}} if self.after else {}))

    @classmethod
    def of(cls, item: Item) -> Reminder:
        _FORMAT.version_of(item)
        due_ms, budget_id, revision, *key = item["sk"]["S"].split("#")
        return cls(
            int(due_ms), budget_id, int(revision), "".join(key), item.get("after", {}).get("S")
        )


def leave(store: Store, reminder: Reminder) -> None:
    store.put(store.ledger_table, reminder.item)


def discard(store: Store, reminder: Reminder) -> None:
    store.delete(store.ledger_table, reminder.address)


def due(store: Store, partition: str, after: str | None, now_ms: int, limit: int) -> list[Item]:
    """One partition's reminders that are due, oldest first, from past the sort key `after`."""
    # "!" is below every character of a sort key, and "~" above.
    low, high = f"{after or ''}!", f"{now_ms:016d}~"
    if low > high:
        return []
    values = {":pk": {"S": partition}, ":low": {"S": low}, ":high": {"S": high}}
    condition = "pk = :pk AND sk BETWEEN :low AND :high"
    return store.query(store.ledger_table, condition, values, limit, ConsistentRead=True)[0]
