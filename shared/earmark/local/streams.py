"""Lambda's event source mappings: filter a table's stream and deliver it in batches."""

import json
import threading
import time
from base64 import b64encode
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from earmark.local.errors import StackError
from earmark.local.notes import Notes
from earmark.local.template import Json, StreamMapping

# The reader is woken for each record, except by writes straight to another emulator.
IDLE_POLL_SECONDS = 0.5
# Under load, reading any more often would only take the engine's time from requests.
BUSY_POLL_SECONDS = 0.05
RETRY_SECONDS = 0.05
# What was delivered since the last bookmark is delivered again after a restart.
BOOKMARK_SECONDS = 1
_BOOKMARK = "stream"


def matches(pattern: Json, value: Any) -> bool:
    """The part of Lambda's filter syntax that the template uses: equality and `exists`."""
    fields = value if isinstance(value, dict) else {}
    return all(
        matches(rules, fields.get(name))
        if isinstance(rules, dict)
        else any(_passes(rule, fields.get(name)) for rule in rules)
        for name, rules in pattern.items()
    )


def _passes(rule: Any, value: Any) -> bool:
    if isinstance(rule, dict):
        # `exists` holds only for a leaf, such as the "S" inside an attribute.
        return bool(rule["exists"] == (value is not None and not isinstance(value, dict)))
    return bool(rule == value)


def _as_in_an_event(value: bytes | datetime) -> str | int:
    return b64encode(value).decode() if isinstance(value, bytes) else int(value.timestamp())


def _number(record: Json) -> str:
    return str(record["dynamodb"]["SequenceNumber"])


def deliver(mapping: StreamMapping, batch: list[Json], invoke: Callable[[str, Json], Any]) -> None:
    """Retries from the first failed record, and drops the rest of the batch when out of tries."""
    for attempt in range(mapping.retries + 1):
        time.sleep(RETRY_SECONDS * attempt)
        try:
            answer = invoke(mapping.function, {"Records": batch})
        except StackError:
            if mapping.bisects and (half := len(batch) // 2):
                deliver(mapping, batch[:half], invoke)
                deliver(mapping, batch[half:], invoke)
                return
            continue
        failures = mapping.reports_failures and answer and answer.get("batchItemFailures")
        if not failures:
            return
        failed = {failure["itemIdentifier"] for failure in failures}
        numbers = map(_number, batch)
        batch = batch[next((at for at, number in enumerate(numbers) if number in failed), 0) :]


class Stream:
    """A table's stream, on its way to the functions that the template maps it to.

    Delivers each record at least once. It starts after the bookmark in `notes`, if any.
    """

    def __init__(
        self,
        client: Any,
        arn: str,
        mappings: list[StreamMapping],
        invoke: Callable[[str, Json], Any],
        notes: Notes,
    ) -> None:
        self._client, self._arn, self._invoke, self._notes = client, arn, invoke, notes
        self._last_read = notes.get(_BOOKMARK)
        start = {"ShardIteratorType": "TRIM_HORIZON"}
        if self._last_read:
            start = {
                "ShardIteratorType": "AFTER_SEQUENCE_NUMBER",
                "SequenceNumber": self._last_read,
            }
        self._backlogs = [(mapping, deque[Json]()) for mapping in mappings]
        self._iterators = [
            client.get_shard_iterator(StreamArn=arn, ShardId=shard["ShardId"], **start)[
                "ShardIterator"
            ]
            for shard in client.describe_stream(StreamArn=arn)["StreamDescription"]["Shards"]
        ]
        self._reading = threading.Lock()
        self._changed = threading.Condition()
        self._written = threading.Event()
        self._paused = self._losing = False
        self._delivering = 0

    def start(self) -> None:
        self.wake()
        for job in (self._keep_reading, self._keep_bookmark):
            threading.Thread(target=job, daemon=True).start()
        for backlog in self._backlogs:
            threading.Thread(target=self._keep_delivering, args=backlog, daemon=True).start()

    def wake(self) -> None:
        self._written.set()

    def pause(self, paused: bool) -> None:
        """Returns once no delivery is under way."""
        with self._changed:
            self._paused = paused
            self._changed.notify_all()
            self._changed.wait_for(lambda: not (self._paused and self._delivering))

    def lose(self, losing: bool) -> None:
        """Applies to exactly the writes made from now on."""
        self._read()
        self._losing = losing

    def is_idle(self) -> bool:
        self._read()
        with self._changed:
            return self._paused or not any(backlog for _, backlog in self._backlogs)

    def _keep_reading(self) -> None:
        while True:
            self._written.wait(IDLE_POLL_SECONDS)
            self._written.clear()
            # The engine reports its own failures, and the next round is the retry.
            with suppress(BotoCoreError, ClientError):
                self._read()
            time.sleep(BUSY_POLL_SECONDS)

    def _keep_bookmark(self) -> None:
        while True:
            with self._changed:
                waiting = [int(_number(backlog[0])) for _, backlog in self._backlogs if backlog]
                delivered = f"{min(waiting) - 1:021}" if waiting else self._last_read
            # The pause comes first, so that an alert has been shown before it counts as delivered.
            time.sleep(BOOKMARK_SECONDS)
            if delivered:
                with suppress(BotoCoreError, ClientError):
                    self._notes.set(_BOOKMARK, delivered)

    def _read(self) -> None:
        with self._reading:
            for shard in range(len(self._iterators)):
                while True:
                    page = self._client.get_records(ShardIterator=self._iterators[shard])
                    self._iterators[shard] = page["NextShardIterator"]
                    if not page["Records"]:
                        break
                    if not self._losing:
                        self._enqueue(page["Records"])

    def _enqueue(self, records: list[Json]) -> None:
        records = json.loads(json.dumps(records, default=_as_in_an_event))
        for record in records:
            record["eventSourceARN"] = self._arn
        with self._changed:
            self._last_read = _number(records[-1])
            for mapping, backlog in self._backlogs:
                backlog.extend(r for r in records if any(matches(p, r) for p in mapping.patterns))
            self._changed.notify_all()

    def _keep_delivering(self, mapping: StreamMapping, backlog: deque[Json]) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: backlog and not self._paused)
                batch = list(islice(backlog, mapping.batch_size))
                self._delivering += 1
            deliver(mapping, batch, self._invoke)
            with self._changed:
                for _ in batch:
                    backlog.popleft()
                self._delivering -= 1
                self._changed.notify_all()
