"""`earmark approvals`, `earmark approve` and `earmark reject`."""

from typing import TYPE_CHECKING

import click

from earmark.cli.common.options import Command, json_option, pass_client, reason_option
from earmark.cli.common.output import print_list
from earmark.cli.common.times import age
from earmark.cli.holds.listing import print_operation
from earmark.client.amounts import format_amount

if TYPE_CHECKING:
    from earmark import Client
    from earmark.wire.answers import Operation


@click.command()
@click.argument("budget", required=False)
@json_option
@pass_client
def approvals(client: Client, budget: str | None, as_json: bool) -> None:
    """List the requests that await a person's approval, oldest first.

    Looks in BUDGET and its sub-budgets, or without it in every budget that your key covers.
    """
    waiting = sorted(client.approvals(budget), key=lambda o: o.decided_at)
    now = client.now()

    def row(request: Operation) -> list[object]:
        return [
            request.budget,
            request.operation_key,
            age(now - request.decided_at),
            format_amount(request.amount, request.unit),
            request.agent,
            request.action,
            request.resource,
            request.labels,
            request.approval and request.approval.review_by,
        ]

    headings = ["budget", "operation", ">age", ">asked", "agent", "action", "resource", "labels"]
    print_list(waiting, as_json, [*headings, "review by"], row, "Nothing awaits approval.")


def _verdict_options(command: Command) -> Command:
    for add in (
        json_option,
        reason_option,
        click.argument("operation_key"),
        click.argument("budget"),
    ):
        command = add(command)
    return command


@click.command()
@_verdict_options
@pass_client
def approve(client: Client, budget: str, operation_key: str, reason: str, as_json: bool) -> None:
    """Turn a request that awaits approval into a permit.

    The first verdict stands: exits 8 if the request was rejected.
    """
    print_operation(client.approve(budget, operation_key, reason=reason), as_json)


@click.command()
@_verdict_options
@pass_client
def reject(client: Client, budget: str, operation_key: str, reason: str, as_json: bool) -> None:
    """Deny a request that awaits approval, and free its hold.

    The agent is shown the reason. The first verdict stands: exits 8 if it was approved.
    """
    print_operation(client.reject(budget, operation_key, reason=reason), as_json)
