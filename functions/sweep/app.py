"""Runs every minute: applies what the stream missed, ends sub-budgets and reports old holds."""

import os
from itertools import batched

from aws_lambda_powertools.metrics import MetricUnit
from aws_lambda_powertools.utilities.typing import LambdaContext

from earmark.api.streams import last_start_ms
from earmark.api.telemetry import Event, count, instrumented, metrics
from earmark.service import sweeps
from earmark.service.alert_topic import BATCH_SIZE, Topic
from earmark.service.runtime import Service
from earmark.store.connection import Store, StoreError

service = Service(Store.from_environment())
topic = Topic.from_environment()


@instrumented
def handler(event: Event, context: LambdaContext) -> None:
    stop_at_ms = last_start_ms(service, context)
    swept = sweeps.sweep(service, int(os.environ["OLD_HOLD_SECONDS"]), stop_at_ms)
    metrics.add_metric("OldestHoldAge", MetricUnit.Seconds, swept.oldest_hold_seconds)
    metrics.add_metric("OldestPendingAge", MetricUnit.Seconds, swept.oldest_pending_seconds)
    count("Swept", swept.settled)
    for alerts in batched(swept.old_holds, BATCH_SIZE):
        try:
            if service.clock.now_ms() < stop_at_ms:
                sweeps.announce(service, alerts, topic.publish)
        except StoreError as error:
            swept.errors.append(error)
    if swept.errors:
        # Fails the run, which is what the error alarm watches.
        raise ExceptionGroup("The sweep left work undone", swept.errors)
