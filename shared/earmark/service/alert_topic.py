"""Sending alerts to the SNS topic."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pydantic.alias_generators import to_camel

from earmark.ledger.alerts import Alert
from earmark.store.connection import Transient, aws_client, translated_errors

if TYPE_CHECKING:
    from types_boto3_sns import SNSClient
    from types_boto3_sns.type_defs import PublishBatchRequestEntryTypeDef

# The most that SNS takes in one call.
BATCH_SIZE = 10
# SNS wants fewer than 100 characters.
_LONGEST_SUBJECT = 99


@dataclass(frozen=True)
class Topic:
    """The SNS topic that alerts go to."""

    client: SNSClient
    arn: str

    @classmethod
    def from_environment(cls) -> Topic:
        return cls(aws_client("sns"), os.environ["ALERT_TOPIC"])

    def publish(self, alerts: Sequence[Alert]) -> None:
        """Send up to `BATCH_SIZE` alerts in one call. If it raises, some may have gone out."""
        entries = [_entry(str(position), alert) for position, alert in enumerate(alerts)]
        with translated_errors():
            answer = self.client.publish_batch(
                TopicArn=self.arn, PublishBatchRequestEntries=entries
            )
        if failed := answer.get("Failed"):
            raise Transient(f"SNS refused {len(failed)} alerts: {failed[0]['Code']}")


def _entry(entry_id: str, alert: Alert) -> PublishBatchRequestEntryTypeDef:
    body = {to_camel(name): v for name, v in alert._asdict().items() if v is not None}
    return {
        "Id": entry_id,
        "Subject": f"Earmark: {alert.kind} on {alert.budget}"[:_LONGEST_SUBJECT],
        "Message": json.dumps(body),
        "MessageAttributes": {
            "kind": {"DataType": "String", "StringValue": alert.kind},
            "budget": {"DataType": "String", "StringValue": alert.budget},
        },
    }
