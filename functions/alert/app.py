"""Publishes the alerts that commits leave in the journal, apart from settlement."""

from aws_lambda_powertools.utilities.typing import LambdaContext

from earmark.api.streams import batch_answer
from earmark.api.telemetry import Event, count, instrumented, logger
from earmark.service.alerting import Topic
from earmark.store.connection import StoreError
from earmark.store.items import journal_alerts

topic = Topic.from_environment()


@instrumented
def handler(event: Event, context: LambdaContext) -> Event:
    for record in event["Records"]:
        try:
            for alert in journal_alerts(record["dynamodb"]["NewImage"]):
                topic.publish(alert)
        except StoreError as error:
            logger.error("alert not sent", cause=str(error))
            count("AlertFailures")
            # All that follows will be delivered again, so sending it now would send it twice.
            return batch_answer([record])
    return batch_answer([])
