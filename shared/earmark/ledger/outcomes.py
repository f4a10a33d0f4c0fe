"""What a command can come to, other than a changed book."""

from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple

from earmark.definitions import Code


class Unchanged(Enum):
    """The command has had its effect already, or is not due to have one."""

    NOTHING_TO_DO = auto()


NOTHING_TO_DO = Unchanged.NOTHING_TO_DO


class Shortfall(NamedTuple):
    """Why a tentative request did not fit. With `only_holds`, it would if none were open."""

    budget: str
    operation_key: str
    room: int
    room_without_holds: int
    only_holds: bool
    denied_by: str
    limit_name: str | None
    member: str | None


class Waiting(NamedTuple):
    """A request that awaits approval."""

    budget: str
    operation_key: str
    review_by: datetime


@dataclass(frozen=True)
class Refusal:
    """The ledger's answer to a command that it will not carry out. It is returned, not raised.

    `detail` says what happened, whether money moved and what to do next.
    """

    code: Code
    detail: str
    unit: str | None = None
    shortfall: Shortfall | None = None
    waiting: Waiting | None = None


def unit_mismatch(sent: str, counted: str) -> Refusal:
    return Refusal(
        Code.UNIT_MISMATCH,
        f"The unit is {sent}, but this budget counts {counted}. Nothing was changed. "
        f"Send the amount in {counted}.",
        unit=counted,
    )


def budget_closed(budget_id: str) -> Refusal:
    return Refusal(
        Code.BUDGET_CLOSED,
        f"Budget '{budget_id}' is closed for good. Nothing was changed. Create a new one.",
    )


def unknown_operation(operation_key: str) -> Refusal:
    return Refusal(
        Code.NOT_FOUND,
        f"No operation '{operation_key}' has been decided on this budget. Nothing was changed. "
        "Check the budget and the operation key.",
    )


def follows_sub_budget(operation_key: str, sub_budget: str) -> Refusal:
    return Refusal(
        Code.DELEGATED,
        f"Operation '{operation_key}' follows sub-budget '{sub_budget}' and nothing else. "
        "Nothing was changed. Act on that budget's own operations, or close it.",
    )
