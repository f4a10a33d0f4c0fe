"""Decorators that let a Python function run only when a budget has made room for it."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from earmark.client.amounts import parse_amount
from earmark.client.approvals import seconds_to_wait
from earmark.client.base import new_key
from earmark.client.clients import AsyncClient, Client
from earmark.client.connection import checked
from earmark.client.steps import Steps
from earmark.client.tools import TOOL_ACTION, tool_resource
from earmark.integrations.arguments import ArgumentDigester
from earmark.integrations.frameworks import is_from_a_framework
from earmark.integrations.functions import ToolFunction
from earmark.integrations.holds import ApprovalTimeout, GuardHold, require_both_roles
from earmark.integrations.permits import PermitRefused, find_permit
from earmark.integrations.runs import (
    Labelling,
    ToolPrice,
    ToolRun,
    charge,
    labels_of,
    nothing_happened,
    price_of,
    with_unit,
)

__all__ = ["ApprovalTimeout", "PermitRefused", "budgeted", "charge", "nothing_happened", "paid"]


def paid[T](
    observer: Client | AsyncClient,
    price: ToolPrice,
    *,
    labels: Labelling = None,
    name: str | None = None,
    ignore: Collection[str] = (),
) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """Run the function only under a permit, which callers pass as `_meta=`.

    Args:
        observer: a client with the tool's own observer key.
        price: such as "0.40 USD", or a function from the call's arguments to that.
        labels: those that the permit must have, or a function from the arguments to them.
        name: the tool's name in permits. The function's by default.
        ignore: parameters that the permit does not cover, such as a database connection.
    """
    if not callable(price):
        with_unit(price)

    def guard(function: Callable[..., T]) -> Callable[..., T]:
        tool = ToolFunction(function, name, ignore)

        def steps(*args: Any, _meta: Mapping[str, Any] | None = None, **kwargs: Any) -> Steps[T]:
            given = tool.arguments(args, kwargs)
            arguments = {key: value for key, value in given.items() if key not in tool.ignored}
            permit = yield from find_permit(tool.matching(observer), _meta, tool.name, arguments)
            run = yield from permit.claim(price, labels, arguments)
            return (yield from _reported(run, lambda: function(*args, **kwargs)))

        return tool.wrapped(steps)

    return guard


def budgeted[**P, T](
    client: Client | AsyncClient,
    budget: str,
    price: ToolPrice,
    *,
    labels: Labelling = None,
    name: str | None = None,
    ignore: Collection[str] = (),
    wait_for_approval: float = 0,
) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Charge each call of the function to `budget`, or raise `Denied` and do not run it.

    It is for an agent's own tools, and goes beneath the framework's decorator.

    Args:
        client: its key needs both the agent and the observer role.
        price: what to hold, such as "0.40 USD", or a function from the call's arguments to that.
        labels: added to those of `earmark.labels` blocks, or a function from the arguments to them.
        name: the tool's name in the resource `tool:NAME`. The function's by default.
        ignore: parameters that do not make one request differ from another, such as a trace id.
        wait_for_approval: how many seconds a call that needs a person's approval waits for it,
            before it raises `ApprovalTimeout`. By default it is denied at once.
    """
    approval_wait_s = seconds_to_wait(wait_for_approval)
    checked("budget_id", budget)
    if not callable(price):
        with_unit(price)

    def guard(function: Callable[P, T]) -> Callable[P, T]:
        if not callable(function) or is_from_a_framework(type(function)):
            raise TypeError("Put @budgeted beneath the framework's decorator, on the function.")
        tool = ToolFunction(function, name, ignore)
        digester = ArgumentDigester(tool)

        def steps(*args: Any, **kwargs: Any) -> Steps[T]:
            arguments = tool.arguments(args, kwargs, with_defaults=True)
            text, own_labels = price_of(price, arguments), labels_of(labels, arguments)
            digest = digester.digest(arguments)
            hold = GuardHold(tool.matching(client), budget, f"tool-{new_key()}")
            yield from require_both_roles(hold.client)
            unit = yield hold.client.unit(budget)
            amount = parse_amount(text, unit, round_up=True)
            # A free call asks too, so that a freeze or a limit on calls stops it.
            held = max(amount, 1)
            yield from hold.authorize(
                held,
                approval_wait_s=approval_wait_s,
                action=TOOL_ACTION,
                resource=tool_resource(tool.name),
                arguments_digest=digest,
                labels=own_labels,
            )
            run = ToolRun(hold, unit, held, amount)
            return (yield from _reported(run, lambda: function(*args, **kwargs)))

        return tool.wrapped(steps)

    return guard


def _reported[T](run: ToolRun, call: Callable[[], T]) -> Steps[T]:
    result: T = yield from run.perform(call)
    yield from run.succeeded()
    return result
