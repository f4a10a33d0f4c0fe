"""Every error that the client raises."""

from datetime import datetime
from typing import TYPE_CHECKING

from earmark.definitions import Counts, Reason
from earmark.units import format_amount

if TYPE_CHECKING:
    from earmark.wire.answers import AwaitingApproval as AwaitingProblem
    from earmark.wire.answers import Denial, Operation, Problem
    from earmark.wire.answers import NoRoom as NoRoomProblem


class EarmarkError(Exception):
    """The base of every error that the client raises.

    `key` is the operation, claim or refund key under which the call can be made again.
    """

    key: str | None = None
    operation_key: str | None = None


class InvalidInput(EarmarkError, ValueError):
    """The client refused an argument or a setting. Nothing changed."""


class AmountError(InvalidInput):
    """An amount is unreadable, ambiguous, or not exact in the budget's unit."""


class Unavailable(EarmarkError):
    """Earmark gave no usable answer, and the call changed nothing."""


class OutcomeUnknown(EarmarkError):
    """The call may have taken effect. Make it again under `key` to find out."""


class NotSettled(EarmarkError):
    """The wait ended first. `operation` is the last state that was read."""

    def __init__(self, operation: Operation) -> None:
        super().__init__(operation)
        self.operation = operation
        self.operation_key = operation.operation_key

    def __str__(self) -> str:
        if self.operation.pending:
            return f"Operation {self.operation_key} has a stored report that is not applied yet."
        return f"Operation {self.operation_key} is still held: nobody has reported its outcome."


class Refused(EarmarkError):
    """The server answered no. `code` is stable and `detail` is for people."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.problem = problem
        self.status = problem.status
        self.code = problem.code
        self.detail = problem.detail

    def __str__(self) -> str:
        return self.detail


class Unauthenticated(Refused):
    """The key is wrong or revoked."""


class Forbidden(Refused):
    """The key lacks the role, or the budget is outside its scope."""


class NotFound(Refused):
    """There is no such budget, operation or key."""


class Conflict(Refused):
    """The call contradicts what has already happened. `code` says how."""


class NoRoom(Conflict):
    """A tentative request is over a limit. Nothing was decided, so its key is still unused.

    `room` is the most that would fit now, and `room_without_holds` if every hold were released.
    `only_holds` says that the request would then fit.
    """

    def __init__(self, problem: NoRoomProblem) -> None:
        super().__init__(problem)
        self.room = problem.room
        self.room_without_holds = problem.room_without_holds
        self.only_holds = problem.only_holds
        self.denied_by = problem.denied_by
        self.limit_name = problem.limit_name
        self.member = problem.member


class AwaitingApproval(Conflict):
    """The amount is held, but there is no permit unless a person approves by `review_by`.

    Ask again under `operation_key` to learn the verdict.
    """

    operation_key: str

    def __init__(self, problem: AwaitingProblem) -> None:
        super().__init__(problem)
        self.budget = problem.budget
        self.operation_key = problem.operation_key
        self.review_by = problem.review_by


class Denied(Refused):
    """The budget said no. The totals are those of the limit that denied, as the decision read them.

    They are in `unit`, unless `counts` is "calls". For the budget's own limit `limit_name` is None.
    `room` is the most that any enforced limit had available.
    """

    def __init__(self, denial: Denial) -> None:
        super().__init__(denial)
        own = denial.consumption
        self.denial = denial
        self.reason = denial.reason
        self.operation_key = denial.operation_key
        self.resets_at = denial.resets_at
        self.limit_name = denial.limit_name
        self.member = denial.member
        self.counts = denial.counts or Counts.AMOUNT
        self.room = denial.room
        self.max_amount = denial.max_amount
        self.approval_above = denial.approval_above
        self.unit = own.unit
        self.requested = own.requested
        # An ancestor's totals are not the caller's to see, so they come as null and count as 0.
        totals = own if denial.limit is None else denial
        self.limit = totals.limit or 0
        self.consumed = totals.consumed or 0
        self.reserved = totals.reserved or 0
        self.available = max(0, self.limit - self.consumed - self.reserved)

    def __str__(self) -> str:
        if self.reason != Reason.OVER_LIMIT:
            return self.detail
        # The server's `detail` counts in the budget's unit, which for money is millionths.
        counts_calls = self.counts is Counts.CALLS
        limit, spent, held, left = (
            format_amount(amount, Counts.CALLS if counts_calls else self.unit)
            for amount in (self.limit, self.consumed, self.reserved, self.available)
        )
        asked = "Another call" if counts_calls else format_amount(self.requested, self.unit)
        where = f"budget '{self.denial.denied_by}'"
        if self.limit_name is not None:
            member = "" if self.member is None else f" for {self.member!r}"
            where = f"limit '{self.limit_name}'{member} of {where}"
        if self.limit == 0:
            return (
                f"{asked} does not fit {where}, whose limit is 0. Nothing was reserved. "
                "Once an admin has raised it, ask under a new operation key."
            )
        if counts_calls:
            return (
                f"{asked} does not fit {where}. Of its limit of {limit}, {self.consumed:,} "
                f"finished and {self.reserved:,} still held.{_reset(self.resets_at)} "
                "Nothing was reserved. Ask later, under a new operation key."
            )
        return (
            f"{asked} does not fit {where}. Of its limit of {limit}, {spent} is spent, {held} is "
            f"held rather than spent, and {left} is available.{_reset(self.resets_at)} "
            "Nothing was reserved. Ask for less, or later, under a new operation key."
        )


def _reset(moment: datetime | None) -> str:
    return f" It resets at {moment:%Y-%m-%dT%H:%M:%SZ}." if moment else ""
