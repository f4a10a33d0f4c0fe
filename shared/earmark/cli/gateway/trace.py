"""`earmark trace`."""

from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING

import click

from earmark.cli.common.options import json_option, pass_client
from earmark.cli.common.output import print_array, print_fields, print_table, safe
from earmark.client.amounts import format_amount
from earmark.client.errors import NotFound
from earmark.definitions import Code, Effect, State

if TYPE_CHECKING:
    from earmark import Client
    from earmark.wire.answers import Observation, Operation
    from earmark.wire.upstreams import Trace, TraceTurn

Step = tuple[datetime | None, str, str]


@click.command()
@click.argument("task_id")
@json_option
@pass_client
def trace(client: Client, task_id: str, as_json: bool) -> None:
    """Tell the story of one A2A task.

    For each message: the decision, the hold, the task's states, the cost and its tier, and the
    settlement.
    """
    from earmark.wire.answers import Problem

    found = list(client.traces(task_id))
    if not found:
        detail = (
            "The gateway has seen no task with that id that this key may read. A denied call or a "
            "direct message has no task: look for it with `earmark journal`."
        )
        raise NotFound(Problem(title="Not Found", status=404, code=Code.NOT_FOUND, detail=detail))
    if as_json:
        print_array(found)
        return
    for at, story in enumerate(found):
        if at:
            click.echo()
        _print(story)


def _print(story: Trace) -> None:
    print_fields(
        {
            "Task": story.task_id,
            "Upstream": story.upstream,
            "Caller": f"{story.agent}, on budget {story.budget}",
            "State": story.state,
            "Cost": format_amount(story.cost, story.turns[-1].operation.unit),
        }
    )
    for number, turn in enumerate(story.turns, story.earlier_turns + 1):
        click.echo(f"\nTurn {number}: message {safe(turn.message_id)}")
        print_table(["time", "step", "detail"], _steps(turn))


def _steps(turn: TraceTurn) -> Iterator[Step]:
    operation = turn.operation
    revision = f"revision {operation.state_revision}"
    yield operation.decided_at, "decision", f"permit for {operation.operation_key}, {revision}"
    yield operation.decided_at, "hold", format_amount(operation.amount, operation.unit)
    events = [(seen.at, "state", seen.state) for seen in turn.states]
    events += [_observed(seen, operation.unit) for seen in operation.observations]
    yield from sorted(events, key=lambda event: event[0])
    yield None, "settlement", _settlement(operation)


def _observed(seen: Observation, unit: str) -> tuple[datetime, str, str]:
    evidence = seen.evidence or {}
    if seen.effect is not Effect.OCCURRED or seen.amount is None:
        cause = f" ({evidence['cause']})" if "cause" in evidence else ""
        return seen.observed_at, "report", f"{seen.effect}{cause}, by {seen.observer}"
    basis = f"by {seen.observer}"
    if {"tier", "inputTokens", "outputTokens"} <= evidence.keys():
        basis = "tier {tier}; counted {inputTokens} in, {outputTokens} out".format_map(evidence)
    return seen.observed_at, "cost", f"{format_amount(seen.amount, unit)}, {basis}"


def _settlement(operation: Operation) -> str:
    if operation.pending:
        return "a report is stored, and about to be applied"
    if operation.state is State.HELD:
        return f"none yet: {format_amount(operation.reserved, operation.unit)} is still held"
    revision = max(seen.state_revision or 0 for seen in operation.observations)
    flags = f", flagged {', '.join(operation.flags)}" if operation.flags else ""
    amount = format_amount(operation.consumed, operation.unit)
    outcome = f"{amount} consumed" if operation.state is State.CONSUMED else operation.state
    return f"{outcome}, revision {revision}{flags}"
