"""Sending alerts to the SNS topic."""

import json
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pydantic.alias_generators import to_camel

from earmark.ledger.alerts import Alert
from earmark.store.connection import aws_client, translated_errors

if TYPE_CHECKING:
    from types_boto3_sns import SNSClient

# SNS wants fewer than 100 characters.
_LONGEST_SUBJECT = 99


@dataclass(frozen=True)
class Topic:
    client: "SNSClient"
    arn: str

    @classmethod
    def from_environment(cls) -> "Topic":
        return cls(aws_client("sns"), os.environ["ALERT_TOPIC"])

    def publish(self, alert: Alert) -> None:
        body = {to_camel(name): v for name, v in alert._asdict().items() if v is not None}
        with translated_errors():
            self.client.publish(
                TopicArn=self.arn,
                Subject=f"Earmark: {alert.kind} on {alert.budget}"[:_LONGEST_SUBJECT],
                Message=json.dumps(body),
                MessageAttributes={
                    "kind": {"DataType": "String", "StringValue": alert.kind},
                    "budget": {"DataType": "String", "StringValue": alert.budget},
                },
            )
