"""The directory of operations that await approval."""

from typing import NamedTuple

from earmark.ledger.operation import Operation
from earmark.store import layout, listings
from earmark.store.connection import Store
from earmark.store.items import LISTED, OPERATIONS
from earmark.store.layout import Item
from earmark.store.reminders import Reminder


class Queued(NamedTuple):
    """An operation in the directory of approvals, and the cursor that resumes after it."""

    cursor: str
    budget_id: str
    operation: Operation


def items_for(budget_id: str, operation: Operation) -> list[Item]:
    """What lists an operation that awaits approval, and what has the sweep end its wait."""
    if not (operation.approval and operation.awaiting):
        return []
    revision, key = operation.decision.read_revision + 1, operation.key
    reminder = Reminder(operation.approval.review_by_ms, budget_id, revision, operation_key=key)
    return [LISTED.item(layout.approval(budget_id, key)), reminder.item]


def page(
    store: Store, within: str | None, after: str | None, limit: int
) -> tuple[list[Queued], str | None]:
    prefix = f"{within}." if within else ""
    cursors, more = listings.directory(store, layout.APPROVAL_DIRECTORY, prefix, after, limit)
    named = {cursor: layout.approval_named_by(cursor) for cursor in cursors}
    found = store.read([layout.operation(*names) for names in named.values()])
    queued = [
        Queued(cursor, names[0], OPERATIONS.value(item))
        for cursor, names in named.items()
        if (item := found[layout.operation(*names)])
    ]
    return queued, cursors[-1] if more and cursors else None
