"""One DynamoDB table and its indexes, as rows of the database."""

from collections.abc import Generator
from contextlib import closing
from typing import NamedTuple

from earmark.local.engine.database import Database, packed, unpacked
from earmark.local.engine.operations import invalid
from earmark.local.engine.positions import Span, position
from earmark.local.template import Json

# Holds the items that have a time to live, soonest first. DynamoDB allows no index this name.
EXPIRY_INDEX = "(expiry)"
_MOST_KEY_BYTES = (2048, 1024)


class StoredItem(NamedTuple):
    """An item, and the id of the row that holds it."""

    id: int
    item: Json


class Index(NamedTuple):
    """An order of a table's items. The table's own order is the index without a name.

    Attributes:
        schema: the partition key and the sort key, as in DynamoDB's `KeySchema`.
        attributes: those two, then the table's own keys, which break ties.
        projected: the attributes that a read returns. None stands for all.
    """

    name: str | None
    schema: list[Json]
    attributes: list[str]
    projected: list[str] | None

    def position(self, item: Json | None) -> bytes | None:
        """None for an item that a sparse index leaves out."""
        if item and all(name in item for name in self.attributes):
            return position([item[name] for name in self.attributes])
        return None


def _names(schema: list[Json]) -> list[str]:
    return [key["AttributeName"] for key in schema]


class Table:
    """One DynamoDB table, kept in SQLite.

    `definition` is the request that created the table, with its `TimeToLiveSpecification`.
    """

    def __init__(self, database: Database, definition: Json) -> None:
        self._database, self.definition = database, definition
        self.name: str = definition["TableName"]
        self._types = {
            each["AttributeName"]: each["AttributeType"]
            for each in definition["AttributeDefinitions"]
        }
        keys = _names(definition["KeySchema"])
        self.primary = Index(None, definition["KeySchema"], keys, None)
        self.indexes: dict[str, Index] = {}
        for spec in definition.get("GlobalSecondaryIndexes", []):
            attributes, projection = _names(spec["KeySchema"]) + keys, spec["Projection"]
            projected = attributes + projection.get("NonKeyAttributes", [])
            self.indexes[spec["IndexName"]] = Index(
                spec["IndexName"],
                spec["KeySchema"],
                attributes,
                None if projection["ProjectionType"] == "ALL" else projected,
            )
        if (expiry := definition.get("TimeToLiveSpecification", {})).get("Enabled"):
            attributes = [expiry["AttributeName"], *keys]
            self.indexes[EXPIRY_INDEX] = Index(EXPIRY_INDEX, [], attributes, keys)

    def key_of(self, item: Json) -> Json:
        return {name: item[name] for name in self.primary.attributes if name in item}

    def place(self, key: Json) -> bytes:
        """The position of the item that has this key."""
        if key.keys() != set(self.primary.attributes):
            raise invalid("The provided key element does not match the schema")
        self.check_types(key)
        for name, most in zip(self.primary.attributes, _MOST_KEY_BYTES, strict=False):
            if len(key[name].get("S", "").encode()) > most:
                raise invalid(f"The key {name} has exceeded the size limit of {most} bytes")
        return position([key[name] for name in self.primary.attributes])

    def check_types(self, attributes: Json) -> None:
        for name in attributes.keys() & self._types.keys():
            if self._types[name] not in attributes[name]:
                raise invalid(f"Type mismatch for key {name}, expected: {self._types[name]}")

    def get(self, place: bytes) -> StoredItem | None:
        rows = self._database.execute(
            "SELECT id, body FROM items WHERE table_name = ? AND position = ?", (self.name, place)
        )
        return next((StoredItem(row_id, unpacked(body)) for row_id, body in rows.fetchall()), None)

    def replace(self, place: bytes, old: StoredItem | None, new: Json | None) -> None:
        """Writes `new` over `old`, which is what `get` returned. None deletes it."""
        execute, item_id = self._database.execute, old and old.id
        if new is None:
            execute("DELETE FROM items WHERE id = ?", (item_id,))
        elif old:
            execute("UPDATE items SET body = ? WHERE id = ?", (packed(new), item_id))
        else:
            row = (self.name, place, packed(new))
            item_id = execute("INSERT INTO items VALUES (NULL, ?, ?, ?)", row).lastrowid
        for index in self.indexes.values():
            self._move(
                index, item_id, index.position(old.item if old else None), index.position(new)
            )

    def _move(
        self, index: Index, item_id: int | None, old: bytes | None, new: bytes | None
    ) -> None:
        if old and old != new:
            self._database.execute(
                "DELETE FROM index_entries"
                " WHERE table_name = ? AND index_name = ? AND position = ?",
                (self.name, index.name, old),
            )
        if new and new != old:
            self._database.execute(
                "INSERT INTO index_entries VALUES (?, ?, ?, ?)",
                (self.name, index.name, new, item_id),
            )

    def read(self, index: Index, span: Span, forward: bool = True) -> Generator[Json]:
        """The items in `span`, projected. Close it, or read it to its end, before a write."""
        source, names = "items AS place WHERE", [self.name]
        if index.name:
            source = "index_entries AS place JOIN items ON id = item_id WHERE index_name = ? AND"
            names = [index.name, self.name]
        query = (
            f"SELECT body FROM {source} place.table_name = ?"
            " AND place.position >= ? AND place.position < ?"
            f" ORDER BY place.position {'ASC' if forward else 'DESC'}"
        )
        with closing(self._database.execute(query, (*names, *span))) as rows:
            for (body,) in rows:
                item = unpacked(body)
                yield {name: item[name] for name in index.projected or item if name in item}

    def reindex(self, before: Table) -> None:
        """Drops the indexes that only `before` had, and fills those that are new or changed."""

        def orders(table: Table) -> set[tuple[str, ...]]:
            return {(name, *index.attributes) for name, index in table.indexes.items()}

        for name, *_ in orders(before) - orders(self):
            self._database.execute(
                "DELETE FROM index_entries WHERE table_name = ? AND index_name = ?",
                (self.name, name),
            )
        for name, first_key, *_ in orders(self) - orders(before):
            # Only an item that mentions the index's key is worth decoding.
            for item_id, body in self._database.execute(
                "SELECT id, body FROM items NOT INDEXED WHERE table_name = ? AND instr(body, ?)",
                (self.name, f'"{first_key}":'.encode()),
            ):
                index = self.indexes[name]
                self._move(index, item_id, None, index.position(unpacked(body)))
