"""Makes moto's DynamoDB atomic, and its cost independent of a table's size.

Stock moto takes no lock, rolls a transaction back by swapping in a copy of the whole table
(which loses other callers' writes and strands stream readers), and sorts the table for every
query. Here moto still validates requests and evaluates expressions, but requests run one at a
time, a failed one is undone item by item, and reads walk lists that are kept in order.

Importing this module changes moto for the whole process.
"""

import copy
import json
import threading
from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import islice
from operator import itemgetter
from types import SimpleNamespace
from typing import Any, NamedTuple

from moto.core.common_models import BaseModel
from moto.core.exceptions import ServiceException
from moto.core.utils import camelcase_to_underscores
from moto.dynamodb import models
from moto.dynamodb.exceptions import ERROR_TYPE_PREFIX, ItemSizeTooLarge, MockValidationException
from moto.dynamodb.models.dynamo_type import DynamoType, Item, LimitedSizeDict
from moto.dynamodb.models.table import RESULT_SIZE_LIMIT, Table
from moto.dynamodb.models.utilities import dynamo_json_dump
from moto.dynamodb.responses import DynamoHandler
from moto.dynamodbstreams.models import dynamodbstreams_backends
from moto.dynamodbstreams.responses import DynamoDBStreamsHandler
from werkzeug.exceptions import HTTPException

from earmark.local.aws import ACCOUNT, REGION
from earmark.local.policy import item_actions

Json = dict[str, Any]
Page = tuple[list[Item], int, Json | None]

MAX_ITEM_BYTES = 400 * 1024
# Every GetRecords makes a new iterator, and moto never forgets one.
KEPT_ITERATORS = 1000
_WRITES = {"PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem"}

_lock = threading.Lock()


def call(target: str, body: Json) -> tuple[int, str]:
    """Answers one DynamoDB or DynamoDB Streams request, named by its X-Amz-Target header."""
    service, operation = target.split(".")
    # moto's own dispatch would cost several times the work itself, only to turn JSON into JSON.
    handler: Any = DynamoDBStreamsHandler() if "Streams" in service else DynamoHandler()
    handler.current_account, handler.region, handler.partition = ACCOUNT, REGION, "aws"
    handler.automated_parameter_parsing, handler.uri_match = True, {}
    handler.body = handler.params = body
    try:
        with _lock, _all_or_nothing(operation, body):
            result = getattr(handler, camelcase_to_underscores(operation))().result
            _forget_old_iterators()
            return 200, dynamo_json_dump(result or {})
    except HTTPException as error:
        return error.code or 400, str(error.description)
    except ServiceException as error:
        return 400, json.dumps({"__type": ERROR_TYPE_PREFIX + error.code, "message": error.message})


def _forget_old_iterators() -> None:
    iterators = dynamodbstreams_backends[ACCOUNT][REGION].shard_iterators
    if len(iterators) > KEPT_ITERATORS:
        del iterators[next(iter(iterators))]


class _Slot(NamedTuple):
    """The place of one item. Both of Earmark's tables have a hash key and a range key."""

    table: Any
    hash_key: DynamoType
    range_key: DynamoType

    def get(self) -> Item | None:
        item: Item | None = self.table.items.get(self.hash_key, {}).get(self.range_key)
        return item

    def set(self, item: Item | None) -> None:
        partition = self.table.items[self.hash_key]
        if item is None:
            partition.pop(self.range_key, None)
        else:
            partition[self.range_key] = item


@contextmanager
def _all_or_nothing(operation: str, body: Json) -> Iterator[None]:
    tables = models.dynamodb_backends[ACCOUNT][REGION].tables
    before: dict[_Slot, Item | None] = {}
    for action in item_actions(operation, body):
        table = tables.get(action.table)
        if action.name in _WRITES and table and all(k in action.key for k in table.table_key_attrs):
            slot = _Slot(table, *(DynamoType(action.key[k]) for k in table.table_key_attrs))
            before.setdefault(slot, slot.get())
            if action.name == "UpdateItem":
                # moto updates in place, and the original is needed to undo that.
                slot.set(copy.deepcopy(slot.get()))
    shards = {slot.table.stream_shard for slot in before} - {None}
    lengths = {shard: len(shard.items) for shard in shards}
    try:
        yield
    except Exception:
        for slot, item in before.items():
            slot.set(item)
        for shard, length in lengths.items():
            del shard.items[length:]
        raise
    for slot, item in before.items():
        for order in _orders(slot.table).values():
            order.replace(item, slot.get())


class _Entry(NamedTuple):
    position: tuple[Any, ...]
    item: Item
    size: int


class _Order:
    """The items of a table or index, projected, in the order in which DynamoDB reads them."""

    def __init__(self, attributes: list[str], projected: list[str] | None) -> None:
        self.attributes = attributes
        self.projected = projected
        self.entries: list[_Entry] = []

    def replace(self, old: Item | None, new: Item | None) -> None:
        if old and (position := self._position(old.attrs)):
            del self.entries[bisect_left(self.entries, position, key=itemgetter(0))]
        if new and (position := self._position(new.attrs)):
            if self.projected:
                kept = {name: new.attrs[name] for name in self.projected if name in new.attrs}
                new = Item(new.hash_key, new.range_key, kept)
            insort(self.entries, _Entry(position, new, new.size()), key=itemgetter(0))

    def span(self, hash_value: Any, comparison: str | None, values: list[Any]) -> range:
        def before(*prefix: Any) -> int:
            return bisect_left(self.entries, prefix, key=lambda e: e.position[: len(prefix)])

        def after(*prefix: Any) -> int:
            return bisect_right(self.entries, prefix, key=lambda e: e.position[: len(prefix)])

        match comparison:
            case None:
                return range(before(hash_value), after(hash_value))
            case "=" | "BETWEEN":
                return range(before(hash_value, values[0]), after(hash_value, values[-1]))
            case "<":
                return range(before(hash_value), before(hash_value, values[0]))
            case "<=":
                return range(before(hash_value), after(hash_value, values[0]))
            case ">":
                return range(after(hash_value, values[0]), after(hash_value))
            case ">=":
                return range(before(hash_value, values[0]), after(hash_value))
            case "BEGINS_WITH":
                last = values[0] + "\U0010ffff"
                return range(before(hash_value, values[0]), after(hash_value, last))
        raise MockValidationException(f"Unsupported key condition: {comparison}")

    def page(self, span: range, start_key: Json | None, forward: bool, limit: int | None) -> Page:
        if start_key:
            start = self._position({name: DynamoType(value) for name, value in start_key.items()})
            if not start:
                raise MockValidationException("The provided starting key is invalid")
            if forward:
                first = bisect_right(self.entries, start, key=itemgetter(0))
                span = range(max(span.start, first), span.stop)
            else:
                stop = bisect_left(self.entries, start, key=itemgetter(0))
                span = range(span.start, min(span.stop, stop))
        items, size = [], 0
        for at in islice(span if forward else reversed(span), limit):
            items.append(self.entries[at].item)
            size += self.entries[at].size
            # Like DynamoDB, a full page names its last key even if nothing follows.
            if len(items) == limit or size >= RESULT_SIZE_LIMIT:
                return items, len(items), {name: items[-1].attrs[name] for name in self.attributes}
        return items, len(items), None

    def _position(self, attributes: Json) -> tuple[Any, ...]:
        """Empty for an item that a sparse index leaves out."""
        if all(name in attributes for name in self.attributes):
            return tuple(attributes[name].cast_value for name in self.attributes)
        return ()


@cache
def _orders(table: Table) -> dict[str | None, _Order]:
    orders: dict[str | None, _Order] = {None: _Order(table.table_key_attrs, None)}
    for index in table.global_indexes:
        keys = index.schema_key_attrs + table.table_key_attrs
        projected = keys + index.projection.get("NonKeyAttributes", [])
        whole = index.projection["ProjectionType"] == "ALL"
        orders[index.name] = _Order(keys, None if whole else projected)
    return orders


def _order(table: Table, index: str | None, consistent: bool) -> _Order:
    if index:
        table.get_index(index, error_if_not=True)
        if consistent:
            raise MockValidationException(
                "Consistent reads are not supported on global secondary indexes"
            )
    return _orders(table)[index]


def _narrow(page: Page, condition: Any, projection: list[list[str]] | None) -> Page:
    items, scanned, last_key = page
    kept = [item for item in items if condition is None or condition.expr(item)]
    return [item.project(projection) if projection else item for item in kept], scanned, last_key


def _query(
    table: Table,
    hash_key: DynamoType,
    comparison: str | None,
    range_values: list[DynamoType],
    limit: int | None,
    start_key: Json | None,
    forward: bool,
    projection: list[list[str]] | None,
    index: str | None,
    consistent: bool,
    condition: Any,
    hash_key_conditions: object,
    range_key_conditions: object,
) -> Page:
    order = _order(table, index, consistent)
    span = order.span(hash_key.cast_value, comparison, [value.cast_value for value in range_values])
    return _narrow(order.page(span, start_key, forward, limit), condition, projection)


def _scan(
    table: Table,
    legacy_filters: Json,
    limit: int | None,
    start_key: Json | None,
    condition: Any,
    index: str | None,
    consistent: bool,
    projection: list[list[str]] | None,
    segments: Any,
) -> Page:
    if legacy_filters:
        raise MockValidationException("ScanFilter is not supported. Use FilterExpression")
    order = _order(table, index, consistent)
    items, _, last_key = order.page(range(len(order.entries)), start_key, True, limit)
    items = [item for item in items if item.is_within_segment(segments)]
    return _narrow((items, len(items), last_key), condition, projection)


def _init_item(item: Item, hash_key: DynamoType, range_key: DynamoType | None, attrs: Json) -> None:
    """moto measures the whole item again for each attribute that it adds."""
    item.hash_key, item.range_key, item.attrs = hash_key, range_key, LimitedSizeDict()
    dict.update(item.attrs, {name: DynamoType(value) for name, value in attrs.items()})
    if item.size() > MAX_ITEM_BYTES:
        raise ItemSizeTooLarge


def _copy_all_but_tables(value: Any) -> Any:
    return value if isinstance(value, Table) else copy.deepcopy(value)


for _owner, _name, _replacement in [
    (models, "copy", SimpleNamespace(deepcopy=_copy_all_but_tables)),
    (Table, "query", _query),
    (Table, "scan", _scan),
    (Item, "__init__", _init_item),
    # moto keeps every model that it ever made, for a dashboard that is not served here.
    (BaseModel, "__new__", lambda cls, *args, **kwargs: object.__new__(cls)),
]:
    setattr(_owner, _name, _replacement)
