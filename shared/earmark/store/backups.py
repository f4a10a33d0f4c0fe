"""Reading a whole ledger table, and copying its items into another."""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

from boto3.dynamodb.table import BatchWriter

from earmark.store import items, layout
from earmark.store.connection import Store, WriteConflict, translated_errors
from earmark.store.formats import ItemFormat, number
from earmark.store.layout import Address, Item

_PLACEHOLDER = ItemFormat(version=2, attributes=[items.RESTORING, "stateRevision"])
_NO_BUDGET = f"attribute_not_exists(pk) OR attribute_exists({items.RESTORING})"


class ItemKind(StrEnum):
    """The start of the partition key of each kind of item that belongs to a budget."""

    HEAD = "BUDGET"
    OPERATION = "OP"
    MEMBER = "MEMBER"
    JOURNAL = "JOURNAL"
    # These follow from the kinds above, so a restore makes them anew.
    OWN_LIMIT = "OWN"
    REMINDER = "DUE"
    LISTED = layout.BUDGET_DIRECTORY
    APPROVAL = layout.APPROVAL_DIRECTORY


class Owned(NamedTuple):
    """An item of the ledger, and the budget that it belongs to."""

    kind: ItemKind
    budget_id: str
    item: Item


def budget_items(store: Store, table: str) -> Iterator[Owned]:
    """Every item of `table` that belongs to a budget, in no order."""
    with translated_errors():
        pages = store.client.get_paginator("scan").paginate(TableName=table, ConsistentRead=True)
        for item in (item for page in pages for item in page["Items"]):
            pk, sk = Address.of(item)
            prefix, *names = pk.split("#")
            if prefix == ItemKind.LISTED:
                yield Owned(ItemKind.LISTED, sk, item)
            elif prefix == ItemKind.APPROVAL:
                yield Owned(ItemKind.APPROVAL, layout.approval_named_by(sk)[0], item)
            elif prefix == ItemKind.REMINDER:
                yield Owned(ItemKind.REMINDER, sk.split("#")[1], item)
            elif prefix in tuple(ItemKind):
                yield Owned(ItemKind(prefix), names[0], item)


def copy(store: Store, copied: Iterable[Item]) -> None:
    """Writes the items without conditions."""
    with translated_errors(), BatchWriter(store.ledger_table, store.client) as writer:
        for item in copied:
            # The stream would send these a second time.
            writer.put_item(Item={name: v for name, v in item.items() if name != "alerts"})


def remove(store: Store, removed: Iterable[Item]) -> None:
    with translated_errors(), BatchWriter(store.ledger_table, store.client) as writer:
        for item in removed:
            writer.delete_item(Key=Address.of(item).key)


def put_placeholder(store: Store, budget_id: str, revision: int) -> bool:
    """Put a placeholder where the head will be. False if there is a budget with this id.

    It reads as no budget, and keeps one from being created over a copy that is half done. The
    commit that follows `revision` replaces it.
    """
    attributes = {items.RESTORING: {"S": "true"}, "stateRevision": number(revision)}
    try:
        store.put(
            store.ledger_table,
            _PLACEHOLDER.item(layout.head(budget_id), **attributes),
            ConditionExpression=_NO_BUDGET,
        )
    except WriteConflict:
        return False
    return True


def remove_placeholder(store: Store, budget_id: str) -> None:
    store.delete(store.ledger_table, layout.head(budget_id), ConditionExpression=_NO_BUDGET)
