"""Runs every minute: folds what the journals have gained into the spend reports."""

from aws_lambda_powertools.metrics import MetricUnit
from aws_lambda_powertools.utilities.typing import LambdaContext

from earmark.api.streams import last_start_ms
from earmark.api.telemetry import Event, instrumented, metrics
from earmark.service.reports.runs import fold_backlog
from earmark.service.runtime import Service
from earmark.store.connection import Store
from earmark.store.sheets import ReportTable

service = Service(Store.from_environment())
table = ReportTable.from_environment(service.store)


@instrumented
def handler(event: Event, context: LambdaContext) -> None:
    folded = fold_backlog(service, table, last_start_ms(service, context))
    metrics.add_metric("ReportLag", MetricUnit.Seconds, folded.lag_seconds)
    if folded.errors:
        # Fails the run, which is what the error alarm watches.
        raise ExceptionGroup("Some journals were not folded", folded.errors)
