"""Publishes the alerts that commits leave in the journal, apart from settlement.

It also tells the reports which budgets have committed, since a stream takes only two readers.
"""

from itertools import batched

from aws_lambda_powertools.utilities.typing import LambdaContext

from earmark.api.streams import batch_answer
from earmark.api.telemetry import Event, count, instrumented, logger
from earmark.ledger.alerts import Alert
from earmark.service.alert_topic import BATCH_SIZE, Topic
from earmark.service.reports.backlog import note_heads
from earmark.service.runtime import Service
from earmark.store.connection import Store, StoreError
from earmark.store.items import journal_alerts
from earmark.store.sheets import ReportTable

topic = Topic.from_environment()
service = Service(Store.from_environment())
reports = ReportTable.from_environment(service.store)


@instrumented
def handler(event: Event, context: LambdaContext) -> Event:
    records = event["Records"]
    images = [record["dynamodb"]["NewImage"] for record in records]
    alerting = [at for at, image in enumerate(images) if "alerts" in image]
    failed = _publish([records[at] for at in alerting])
    try:
        note_heads(service, reports, [image for image in images if "stateRevision" in image])
    except StoreError as error:
        logger.error("commits not noted", cause=str(error))
        # Going back further would send alerts twice. The reports' daily survey finds the rest.
        failed += records[max(alerting, default=-1) + 1 :]
    return batch_answer(failed)


def _publish(alerting: list[Event]) -> list[Event]:
    """Returns the record from which the stream has to be delivered again, if there is one."""
    waiting: list[tuple[Event, Alert]] = []
    unreadable = []
    for record in alerting:
        try:
            waiting += [(record, alert) for alert in journal_alerts(record["dynamodb"]["NewImage"])]
        except StoreError as error:
            unreadable = [_failed(record, error)]
            break
    for batch in batched(waiting, BATCH_SIZE):
        records, alerts = zip(*batch, strict=True)
        try:
            topic.publish(alerts)
        except StoreError as error:
            # All that follows will be delivered again, so sending it now would send it twice.
            return [_failed(records[0], error)]
    return unreadable


def _failed(record: Event, error: StoreError) -> Event:
    logger.error("alert not sent", cause=str(error))
    count("AlertFailures")
    return record
