"""Structured logs and metrics, set up the same way for every function."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from aws_lambda_powertools import Logger, Metrics
from aws_lambda_powertools.metrics import MetricUnit
from aws_lambda_powertools.utilities.typing import LambdaContext

Event = dict[str, Any]

logger = Logger()
metrics = Metrics()


def count(name: str, value: int = 1) -> None:
    metrics.add_metric(name, MetricUnit.Count, value)


def instrumented[Result](
    handler: Callable[[Event, LambdaContext], Result],
) -> Callable[[Event, LambdaContext], Result]:
    # Events carry secrets, so no setting may turn on their logging.
    @logger.inject_lambda_context(log_event=False, clear_state=True)
    @wraps(handler)
    def wrapper(event: Event, context: LambdaContext) -> Result:
        try:
            return handler(event, context)
        finally:
            if metrics.metric_set:
                metrics.flush_metrics()

    return wrapper
