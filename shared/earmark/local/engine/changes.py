"""DynamoDB Streams: each table's latest changes, written in the transaction that made them."""

import time
from collections.abc import Callable

from earmark.local.aws import ACCOUNT, REGION
from earmark.local.engine.database import Database, packed, unpacked
from earmark.local.engine.operations import AwsAction
from earmark.local.engine.tables import Table
from earmark.local.template import Json

# By count, and not for DynamoDB's 24 hours, since a laptop can be off for longer than that.
KEPT_RECORDS = 10_000
_PAGE_RECORDS = 1000
_ONLY_SHARD = "shardId-00000000000000000000-00000000"


def stream_arn(table_name: str) -> str:
    return f"arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/{table_name}/stream/local"


class ChangeStreams:
    """The tables' streams.

    An iterator is a table's name and the last sequence number read, so none has to be kept.
    """

    def __init__(
        self, database: Database, is_kept: Callable[[Json], bool], on_added: Callable[[], None]
    ) -> None:
        self._database, self._is_kept, self._on_added = database, is_kept, on_added
        self.operations = {
            "DescribeStream": AwsAction(
                lambda request: {"StreamDescription": {"Shards": [{"ShardId": _ONLY_SHARD}]}},
                "StreamArn",
            ),
            "GetShardIterator": AwsAction(
                self._iterator, "StreamArn ShardId ShardIteratorType SequenceNumber"
            ),
            "GetRecords": AwsAction(self._records, "ShardIterator"),
        }

    def add(self, table: Table, old: Json | None, new: Json | None) -> None:
        if "StreamSpecification" not in table.definition:
            return
        view = table.definition["StreamSpecification"]["StreamViewType"]
        images = {"NewImage": "NEW" in view and new, "OldImage": "OLD" in view and old}
        record = {
            "eventName": "REMOVE" if new is None else "MODIFY" if old else "INSERT",
            "eventVersion": "1.1",
            "eventSource": "aws:dynamodb",
            "awsRegion": REGION,
            "dynamodb": {
                "ApproximateCreationDateTime": int(time.time()),
                "Keys": table.key_of(new or old or {}),
                "StreamViewType": view,
                **{name: image for name, image in images.items() if image},
            },
        }
        if self._is_kept(record):
            execute = self._database.execute
            added = execute("INSERT INTO changes VALUES (NULL, ?, ?)", (table.name, packed(record)))
            execute("DELETE FROM changes WHERE sequence <= ? - ?", (added.lastrowid, KEPT_RECORDS))
            self._database.after_commit(self._on_added)

    def _iterator(self, request: Json) -> Json:
        (latest,) = self._database.execute("SELECT max(sequence) FROM changes").fetchone()
        given = int(request.get("SequenceNumber", 0))
        last_read = {
            "TRIM_HORIZON": 0,
            "LATEST": latest or 0,
            "AT_SEQUENCE_NUMBER": given - 1,
            "AFTER_SEQUENCE_NUMBER": given,
        }[request["ShardIteratorType"]]
        return {"ShardIterator": f"{request['StreamArn'].split('/')[1]}/{last_read}"}

    def _records(self, request: Json) -> Json:
        table_name, last_read = request["ShardIterator"].split("/")
        rows = self._database.execute(
            "SELECT sequence, body FROM changes WHERE sequence > ? AND table_name = ?"
            " ORDER BY sequence LIMIT ?",
            (int(last_read), table_name, _PAGE_RECORDS),
        )
        records = []
        for last_read, body in rows.fetchall():
            record = unpacked(body)
            record["eventID"] = record["dynamodb"]["SequenceNumber"] = f"{last_read:021}"
            records.append(record)
        return {"Records": records, "NextShardIterator": f"{table_name}/{last_read}"}
