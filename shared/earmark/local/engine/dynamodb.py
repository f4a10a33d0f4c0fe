"""The calls of DynamoDB that Earmark makes, with DynamoDB's limits and errors."""

import time
from collections.abc import Sequence
from contextlib import closing
from itertools import islice
from typing import NamedTuple

from earmark.local.engine.changes import ChangeStreams, stream_arn
from earmark.local.engine.database import Database
from earmark.local.engine.expressions import Expressions, size_bytes
from earmark.local.engine.operations import AwsAction, AwsError, check_parameters, invalid
from earmark.local.engine.positions import Span, position
from earmark.local.engine.tables import EXPIRY_INDEX, Index, StoredItem, Table
from earmark.local.template import Json

MAX_ITEM_BYTES = 400 * 1024
MAX_PAGE_BYTES = 1024 * 1024
MAX_TRANSACTION_BYTES = 4 * 1024 * 1024
MAX_TRANSACTION_ITEMS = MAX_BATCH_READS = 100
MAX_BATCH_WRITES = 25
# DynamoDB deletes late too. Each write to a table deletes up to this many of its expired items.
EXPIRED_AFTER_SECONDS = 3600
_EXPIRED_AT_ONCE = 4

_TABLE = "table"
_CONDITIONAL = "TableName ConditionExpression ExpressionAttributeNames ExpressionAttributeValues"
_WRITES = {
    "Put": f"{_CONDITIONAL} Item",
    "Delete": f"{_CONDITIONAL} Key",
    "ConditionCheck": f"{_CONDITIONAL} Key",
}
_READ = "ConsistentRead ProjectionExpression ExpressionAttributeNames"
_PAGED = (
    f"{_READ} TableName IndexName FilterExpression ExpressionAttributeValues Limit"
    " ExclusiveStartKey"
)
_CONDITION_FAILED = "The conditional request failed"


class _Write(NamedTuple):
    """One checked action on an item, not yet carried out. `new` is `old` if it only checks."""

    table: Table
    place: bytes
    old: StoredItem | None
    new: Json | None
    size_bytes: int
    allowed: bool


class DynamoDb:
    """The engine's DynamoDB. `operations` has its calls by name."""

    def __init__(self, database: Database, changes: ChangeStreams) -> None:
        self._database, self._changes = database, changes
        self._tables: dict[str, Table] = {}
        self.operations = {
            "CreateTable": AwsAction(
                self._create_table,
                "TableName AttributeDefinitions KeySchema GlobalSecondaryIndexes BillingMode"
                " StreamSpecification",
            ),
            "UpdateTimeToLive": AwsAction(self._set_expiry, "TableName TimeToLiveSpecification"),
            "PutItem": AwsAction(lambda given: self._write_one("Put", given), _WRITES["Put"]),
            "DeleteItem": AwsAction(
                lambda given: self._write_one("Delete", given), _WRITES["Delete"]
            ),
            "TransactWriteItems": AwsAction(self._transact, "TransactItems ClientRequestToken"),
            "BatchWriteItem": AwsAction(self._write_batch, "RequestItems"),
            "GetItem": AwsAction(self._get, f"{_READ} TableName Key"),
            "BatchGetItem": AwsAction(self._get_batch, "RequestItems"),
            "Query": AwsAction(self._page, f"{_PAGED} KeyConditionExpression ScanIndexForward"),
            "Scan": AwsAction(self._page, _PAGED),
        }

    def _table(self, name: str) -> Table:
        if name not in self._tables:
            if (definition := self._database.resource(_TABLE, name)) is None:
                raise AwsError("ResourceNotFoundException", f"There is no table {name}")
            self._tables[name] = Table(self._database, definition)
        return self._tables[name]

    def _create_table(self, request: Json) -> Json:
        """Unlike DynamoDB's, it also brings an existing table up to date, as a deployment does."""
        name = request["TableName"]
        known = self._database.resource(_TABLE, name) or {}
        self._define(request | {k: v for k, v in known.items() if k == "TimeToLiveSpecification"})
        stream = {"LatestStreamArn": stream_arn(name)} if "StreamSpecification" in request else {}
        return {"TableDescription": {"TableName": name, "TableStatus": "ACTIVE", **stream}}

    def _set_expiry(self, request: Json) -> Json:
        self._define(self._table(request["TableName"]).definition | request)
        return {}

    def _define(self, definition: Json) -> None:
        table = Table(self._database, definition)
        known = self._database.resource(_TABLE, table.name)
        if known != definition:
            before = Table(self._database, known or definition)
            if before.primary != table.primary:
                raise invalid(f"The key of the table {table.name} cannot change")
            table.reindex(before)
            self._database.put_resource(_TABLE, table.name, definition)
            self._tables.pop(table.name, None)

    def _write_one(self, kind: str, request: Json) -> Json:
        write = self._prepared(kind, request)
        if not write.allowed:
            raise AwsError("ConditionalCheckFailedException", _CONDITION_FAILED)
        return self._carry_out([write])

    def _transact(self, request: Json) -> Json:
        parts = [part for each in request["TransactItems"] for part in each.items()]
        writes = [self._prepared(kind, inner) for kind, inner in parts]
        _check_items([(w.table, w.place) for w in writes], MAX_TRANSACTION_ITEMS)
        if sum(write.size_bytes for write in writes) > MAX_TRANSACTION_BYTES:
            raise invalid("Transaction request cannot be larger than 4 MB")
        if not all(write.allowed for write in writes):
            failed = {"Code": "ConditionalCheckFailed", "Message": _CONDITION_FAILED}
            reasons = [{"Code": "None"} if write.allowed else failed for write in writes]
            codes = ", ".join(reason["Code"] for reason in reasons)
            raise AwsError(
                "TransactionCanceledException",
                f"Transaction cancelled [{codes}]",
                CancellationReasons=reasons,
            )
        return self._carry_out(writes)

    def _write_batch(self, request: Json) -> Json:
        writes = [
            self._prepared(kind.removesuffix("Request"), {"TableName": name, **inner})
            for name, parts in request["RequestItems"].items()
            for part in parts
            for kind, inner in part.items()
        ]
        _check_items([(w.table, w.place) for w in writes], MAX_BATCH_WRITES)
        return self._carry_out(writes) | {"UnprocessedItems": {}}

    def _prepared(self, kind: str, request: Json) -> _Write:
        if kind not in _WRITES:
            raise invalid(f"The local engine does not know {kind}")
        check_parameters(request, _WRITES[kind])
        table, item = self._table(request["TableName"]), request.get("Item")
        if (size := size_bytes(item or request["Key"])) > MAX_ITEM_BYTES:
            raise invalid("Item size has exceeded the maximum allowed size")
        table.check_types(item or {})
        place = table.place(table.key_of(item) if item else request["Key"])
        old = table.get(place)
        is_met = Expressions(request).condition("ConditionExpression")
        new = old.item if old and kind == "ConditionCheck" else item
        return _Write(table, place, old, new, size, is_met(old.item if old else {}))

    def _carry_out(self, writes: list[_Write]) -> Json:
        for write in writes:
            self._replace(write.table, write.place, write.old, write.new)
        for table in {write.table for write in writes if EXPIRY_INDEX in write.table.indexes}:
            self._delete_expired(table)
        return {}

    def _replace(
        self, table: Table, place: bytes, old: StoredItem | None, new: Json | None
    ) -> None:
        if (old_item := old.item if old else None) != new:
            table.replace(place, old, new)
            self._changes.add(table, old_item, new)

    def _delete_expired(self, table: Table) -> None:
        due = Span(high=position([{"N": str(int(time.time()) - EXPIRED_AFTER_SECONDS)}]))
        with closing(table.read(table.indexes[EXPIRY_INDEX], due)) as keys:
            places = [table.place(key) for key in islice(keys, _EXPIRED_AT_ONCE)]
        for place in places:
            self._replace(table, place, table.get(place), None)

    def _get(self, request: Json) -> Json:
        table, expressions = self._table(request["TableName"]), Expressions(request)
        found = table.get(table.place(request["Key"]))
        return {"Item": expressions.projected(found.item)} if found else {}

    def _get_batch(self, request: Json) -> Json:
        responses: Json = {}
        read: list[tuple[Table, bytes]] = []
        for name, wanted in request["RequestItems"].items():
            check_parameters(wanted, f"{_READ} Keys")
            table, expressions = self._table(name), Expressions(wanted)
            places = [table.place(key) for key in wanted["Keys"]]
            read += [(table, place) for place in places]
            _check_items(read, MAX_BATCH_READS)
            responses[name] = [expressions.projected(s.item) for s in map(table.get, places) if s]
        return {"Responses": responses, "UnprocessedKeys": {}}

    def _page(self, request: Json) -> Json:
        """Answers a query, or a scan, which has no key condition."""
        table, expressions = self._table(request["TableName"]), Expressions(request)
        index, forward = _index_to_read(table, request), request.get("ScanIndexForward", True)
        span = expressions.key_span(table, index) if "KeyConditionExpression" in request else Span()
        if "ExclusiveStartKey" in request:
            start = index.position(request["ExclusiveStartKey"])
            if start is None or not span.low <= start < span.high:
                raise invalid("The provided starting key is invalid")
            span = span.after(start, forward)
        if request.get("Limit", 1) < 1:
            raise invalid("Limit must be greater than or equal to 1")
        is_wanted = expressions.condition("FilterExpression")
        read, size, last = [], 0, {}
        with closing(table.read(index, span, forward)) as items:
            for item in items:
                read.append(item)
                size += size_bytes(item)
                # Like DynamoDB, a full page names its last key even if nothing follows.
                if len(read) == request.get("Limit") or size >= MAX_PAGE_BYTES:
                    last = {"LastEvaluatedKey": {name: item[name] for name in index.attributes}}
                    break
        kept = [expressions.projected(item) for item in read if is_wanted(item)]
        return {"Items": kept, "Count": len(kept), "ScannedCount": len(read), **last}


def _check_items(items: Sequence[tuple[Table, bytes]], most: int) -> None:
    if not 1 <= len(items) <= most:
        raise invalid(f"The request must name from 1 to {most} items, not {len(items)}")
    if len(set(items)) < len(items):
        raise invalid("The request cannot include multiple operations on one item")


def _index_to_read(table: Table, request: Json) -> Index:
    if "IndexName" not in request:
        return table.primary
    if request["IndexName"] not in table.indexes:
        raise invalid(f"The table does not have the specified index: {request['IndexName']}")
    if request.get("ConsistentRead"):
        raise invalid("Consistent reads are not supported on global secondary indexes")
    return table.indexes[request["IndexName"]]
