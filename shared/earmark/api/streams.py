"""What the functions that no person calls have in common."""

from aws_lambda_powertools.utilities.typing import LambdaContext

from earmark.api.telemetry import Event
from earmark.service.runtime import REQUEST_DEADLINE_MS, Service


def last_start_ms(service: Service, context: LambdaContext) -> int:
    """The last moment at which to start a step and still report before the function times out."""
    remaining_ms = context.get_remaining_time_in_millis()
    return service.clock.now_ms() + max(remaining_ms - 3 * REQUEST_DEADLINE_MS, remaining_ms // 2)


def batch_answer(failed: list[Event]) -> Event:
    """Lambda delivers the stream again from the earliest failed record."""
    numbers = [record["dynamodb"]["SequenceNumber"] for record in failed]
    return {"batchItemFailures": [{"itemIdentifier": number} for number in numbers]}
