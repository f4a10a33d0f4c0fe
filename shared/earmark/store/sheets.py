"""Sheets, the items that reports are made of: rows of numbers by key, changed in numbered steps.

A sheet says which step wrote it last, and keeps what that step replaced. So it can be read as of
the last finished step while the next is half written, and no step is ever added to it twice.
"""

import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import batched
from typing import Any

import msgspec

from earmark.store.connection import MAX_BATCH_KEYS, Store, Transient, Unreadable, WriteConflict
from earmark.store.formats import ItemFormat, number
from earmark.store.layout import Address, Item

Row = tuple[int, ...]

_FORMAT = ItemFormat(attributes=["step", "rows"])


class Superseded(Transient):
    """Steps have been finished since the one that was asked for. Start again from the last."""


class Sheet(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """One stored item of spend totals, by key.

    `full` says that some key has found no room in it. `step` wrote it, or 0 if none has.
    """

    rows: dict[str, Row] = {}
    full: bool = False
    step: int = 0


class _SheetVersions(msgspec.Struct, forbid_unknown_fields=True):
    """A sheet, and how it was before its last step.

    `replaced` has a place for each row in order: None if the step left it as it was, nothing if
    the step added it, and else the row that it replaced. No step removes a row.
    """

    sheet: Sheet
    replaced: list[Row | None]
    was_full: bool
    earlier_step: int


_decode = msgspec.json.Decoder(_SheetVersions).decode


@dataclass(frozen=True)
class ReportTable:
    """The table of reports. All that it holds follows from the journals, and can be made again."""

    store: Store
    name: str

    @classmethod
    def from_environment(cls, store: Store) -> ReportTable:
        return cls(store, os.environ["REPORT_TABLE"])

    def read(self, addresses: Sequence[Address]) -> Iterator[Item]:
        """Those of the items that exist. They can be large, so they come a batch at a time."""
        # A store reads the table in its first place, whichever that is.
        reader = Store(self.store.client, self.name, self.store.inbox_table)
        for batch in batched(addresses, MAX_BATCH_KEYS):
            yield from filter(None, reader.read(batch).values())

    def put_if(self, item: Item, attribute: str, below: int) -> bool:
        """Write the item if there is none, or if the one there has `attribute` below a number."""
        with suppress(WriteConflict):
            condition = "attribute_not_exists(pk) OR #name < :bound"
            self.store.put(self.name, item, **_when(condition, attribute, below))
            return True
        return False

    def delete_if(self, address: Address, attribute: str, at_most: int) -> None:
        with suppress(WriteConflict):
            self.store.delete(self.name, address, **_when("#name <= :bound", attribute, at_most))


def _when(condition: str, attribute: str, bound: int) -> dict[str, Any]:
    # No transaction uses this table, so a conflict always means that the condition was not met.
    return {
        "ConditionExpression": condition,
        "ExpressionAttributeNames": {"#name": attribute},
        "ExpressionAttributeValues": {":bound": number(bound)},
    }


def as_of(item: Item, step: int) -> Sheet:
    """The sheet as it was when `step` was finished."""
    _FORMAT.version_of(item)
    try:
        stored = _decode(zlib.decompress(item["rows"]["B"]))
    except (KeyError, ValueError, zlib.error) as error:
        raise Unreadable(f"{Address.of(item)} is damaged or has unknown members") from error
    if stored.sheet.step <= step:
        return stored.sheet
    if stored.earlier_step > step:
        raise Superseded(f"{Address.of(item)} is past step {step}")
    both = zip(stored.sheet.rows.items(), stored.replaced, strict=True)
    rows = {key: replaced or row for (key, row), replaced in both if replaced != ()}
    return Sheet(rows, stored.was_full, stored.earlier_step)


def read(
    table: ReportTable, addresses: Iterable[Address], step: int
) -> Iterator[tuple[Address, Sheet]]:
    """Those of the sheets that have been written, as they were when `step` was finished."""
    return ((Address.of(item), as_of(item, step)) for item in table.read(list(addresses)))


def write(table: ReportTable, address: Address, before: Sheet, after: Sheet) -> None:
    """Take a sheet from `before` to `after`, unless that step or a later one has written it."""
    earlier = ((before.rows.get(key, ()), row) for key, row in after.rows.items())
    replaced = [None if was == row else was for was, row in earlier]
    stored = _SheetVersions(after, replaced, before.full, before.step)
    rows = zlib.compress(msgspec.json.encode(stored), level=3)
    item = _FORMAT.item(address, step=number(after.step), rows={"B": rows})
    table.put_if(item, "step", below=after.step)
