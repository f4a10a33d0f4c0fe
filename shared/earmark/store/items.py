"""Ledger state to DynamoDB items and back."""

import json
import zlib
from dataclasses import replace

from pydantic import TypeAdapter

from earmark.definitions import State
from earmark.ledger.alerts import Alert
from earmark.ledger.book import Book
from earmark.ledger.budget import Budget, Member
from earmark.ledger.operation import Operation
from earmark.store import format_1, layout
from earmark.store.formats import Codec, ItemFormat, number
from earmark.store.layout import Item

BUDGETS = Codec(
    TypeAdapter(Budget),
    version=2,
    upgrades={1: format_1.head},
    attributes=["stateRevision"],
    compact=True,
)
OPERATIONS = Codec(
    TypeAdapter(Operation),
    version=2,
    upgrades={1: format_1.operation},
    attributes=[
        *("version", "decidedRevision", "holdPk", "heldSince", "subBudget", "longHoldPk"),
        *("longHoldRevision", "flagPk", "pendingPk", "pendingSince"),
    ],
    compact=True,
)
MEMBERS = Codec(TypeAdapter(Member), attributes=["version"], compact=True)
# Entries are kept as their exact bytes, and each says under which rules it was written.
JOURNAL = ItemFormat(version=2, attributes=["entries", "alerts"])
# An entry of a directory has nothing but its address.
LISTED = ItemFormat()
# The attribute of the placeholder that stands for a head while its budget is being restored.
RESTORING = "restoring"


def head_item(budget: Budget) -> Item:
    return BUDGETS.item(layout.head(budget.id), budget, stateRevision=number(budget.revision))


def member_item(member: Member) -> Item:
    """The item for the member's next version."""
    stored = replace(member, version=member.version + 1)
    return MEMBERS.item(layout.member(*member.key), stored, version=number(stored.version))


def operation_item(budget_id: str, operation: Operation) -> Item:
    """The item for the operation's next version."""
    partition = {"S": layout.index_partition(budget_id, operation.key)}
    place = {name: number(revision) for name, revision in places(operation).items()}
    # `holds` and `flagged` share this key. Only a long hold can be flagged while it is held.
    attributes = {"version": number(operation.version + 1), "decidedRevision": place["flagged"]}
    if operation.state is State.HELD and (operation.sub_budget or operation.awaiting):
        attributes |= {"longHoldPk": {"S": budget_id}, "longHoldRevision": place["held"]}
    elif operation.state is State.HELD:
        approved_ms = operation.approval.at_ms if operation.approval else None
        held_since = number(approved_ms or operation.decision.at_ms)
        attributes |= {"holdPk": partition, "heldSince": held_since}
    elif operation.resolution:
        resolved = {"S": resolved_partition(budget_id)}
        attributes |= {"longHoldPk": resolved, "longHoldRevision": place["resolved"]}
    if operation.needs_attention:
        attributes["flagPk"] = partition
    if (since_ms := operation.pending_since_ms) is not None:
        attributes |= {"pendingPk": partition, "pendingSince": number(since_ms)}
    stored = replace(operation, version=operation.version + 1)
    return OPERATIONS.item(layout.operation(budget_id, operation.key), stored, **attributes)


def places(operation: Operation) -> dict[str, int]:
    """The revision by which the operation sorts in each list. Format 1 did not date its flags."""
    decided, resolution = operation.decision.read_revision + 1, operation.resolution
    return {
        "held": decided,
        "flagged": operation.flagged[0] if operation.flagged else decided,
        "resolved": (resolution and resolution.revision) or decided,
    }


def resolved_partition(budget_id: str) -> str:
    """Where the index of long holds lists those that an admin has ended."""
    return f"{budget_id}#resolved"


def journal_item(book: Book) -> Item:
    # A group's entries are much alike, and the journal's partition bounds a hot budget's rate.
    attributes: dict[str, Item] = {"entries": {"B": zlib.compress(b"\n".join(book.entries))}}
    if book.alerts:
        attributes["alerts"] = {"S": json.dumps([alert._asdict() for alert in book.alerts])}
    return JOURNAL.item(layout.journal(book.budget.id, book.budget.revision), **attributes)


def journal_entries(item: Item) -> dict[int, bytes]:
    """Each entry's exact bytes, by revision."""
    JOURNAL.version_of(item)
    entries = zlib.decompress(item["entries"]["B"]).split(b"\n")
    return dict(enumerate(entries, start=int(item["sk"]["S"]) - len(entries) + 1))


def journal_alerts(item: Item) -> list[Alert]:
    JOURNAL.version_of(item)
    return [Alert(**fields) for fields in json.loads(item["alerts"]["S"])]


def size_bytes(item: Item) -> int:
    values = (value for attribute in item.values() for value in attribute.values())
    return sum(map(len, item)) + sum(len(v.encode() if isinstance(v, str) else v) for v in values)
