"""Applies observations as the table's stream delivers them."""

from aws_lambda_powertools.utilities.typing import LambdaContext

from earmark.api.streams import batch_answer, last_start_ms
from earmark.api.telemetry import Event, count, instrumented, logger
from earmark.service.runtime import Service
from earmark.service.settlements import settle_all
from earmark.store import layout
from earmark.store.connection import Store, Transient

service = Service(Store.from_environment())


@instrumented
def handler(event: Event, context: LambdaContext) -> Event:
    # A record only says where to look. The table says what is pending, so a record that is
    # repeated, late or out of order does no harm.
    records = []
    for record in event["Records"]:
        try:
            records.append(
                (layout.operation_named_by(record["dynamodb"]["Keys"]["pk"]["S"]), record)
            )
        except KeyError, ValueError:
            logger.error("record names no operation", event_id=record.get("eventID"))
    operations = dict.fromkeys(operation for operation, _ in records)
    failures = settle_all(service, operations, last_start_ms(service, context))
    for (budget_id, key), error in failures.items():
        logger.error("not settled", budget=budget_id, operation_key=key, cause=str(error))
    count("Settled", len(operations) - len(failures))
    count("SettleFailures", len(failures))
    # Retrying a lasting failure would only hold up the shard. The sweep keeps trying those.
    return batch_answer(
        [record for operation, record in records if isinstance(failures.get(operation), Transient)]
    )
