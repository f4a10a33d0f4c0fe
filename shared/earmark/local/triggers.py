"""The two ends of the stack that are not requests: its schedule, and a listener on its topic."""

import json
import threading
import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain, repeat
from typing import Any

from earmark.local.aws import ACCOUNT, REGION, LocalAws
from earmark.local.errors import StackError
from earmark.local.template import Json

KEPT_ALERTS = 1000


class Schedule:
    """Runs the scheduled functions, as EventBridge does."""

    def __init__(
        self, functions: list[str], seconds: float | None, invoke: Callable[[str, Json], Any]
    ) -> None:
        self._functions, self._seconds, self._invoke = functions, seconds, invoke
        self._running = threading.Lock()
        self._paused = False

    def start(self, at_once: bool) -> None:
        if self._seconds is not None:
            pauses = chain([0] if at_once else [], repeat(self._seconds))
            threading.Thread(target=self._run, args=(pauses,), daemon=True).start()

    def pause(self, paused: bool) -> None:
        """Returns once no run is under way."""
        with self._running:
            self._paused = paused

    def _run(self, pauses: Iterable[float]) -> None:
        for seconds in pauses:
            time.sleep(seconds)
            with self._running:
                for function in [] if self._paused else self._functions:
                    # The failure is in the log, and the next run is the retry.
                    with suppress(StackError):
                        self._invoke(function, _scheduled_event())


def _scheduled_event() -> Json:
    return {
        "version": "0",
        "id": str(uuid.uuid4()),
        "detail-type": "Scheduled Event",
        "source": "aws.events",
        "account": ACCOUNT,
        "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "region": REGION,
        "resources": [f"arn:aws:events:{REGION}:{ACCOUNT}:rule/local"],
        "detail": {},
    }


class Subscriber:
    """Receives a topic's messages through a queue, as any other subscriber could."""

    def __init__(self, aws: LocalAws, topic_arn: str) -> None:
        self._sqs = aws.client("sqs")
        self._queue = self._sqs.create_queue(QueueName=topic_arn.rpartition(":")[2])["QueueUrl"]
        found = self._sqs.get_queue_attributes(QueueUrl=self._queue, AttributeNames=["QueueArn"])
        aws.client("sns").subscribe(
            TopicArn=topic_arn,
            Protocol="sqs",
            Endpoint=found["Attributes"]["QueueArn"],
            Attributes={"RawMessageDelivery": "true"},
        )
        self._messages: list[Json] = []
        self._forgotten = 0
        self._receiving = threading.Lock()

    def received(self, skip: int) -> list[Json]:
        """The messages after the first `skip`. Of those skipped, only the latest are kept."""
        with self._receiving:
            stale = max(0, skip - self._forgotten - KEPT_ALERTS)
            del self._messages[:stale]
            self._forgotten += stale
            while batch := self._receive():
                self._messages += [json.loads(message["Body"]) for message in batch]
                entries = [
                    {"Id": str(at), "ReceiptHandle": message["ReceiptHandle"]}
                    for at, message in enumerate(batch)
                ]
                self._sqs.delete_message_batch(QueueUrl=self._queue, Entries=entries)
            return self._messages[max(0, skip - self._forgotten) :]

    def _receive(self) -> list[Json]:
        answer = self._sqs.receive_message(QueueUrl=self._queue, MaxNumberOfMessages=10)
        return list(answer.get("Messages", []))
