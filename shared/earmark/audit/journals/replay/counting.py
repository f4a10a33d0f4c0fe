"""Carries a change in what an operation counts as into each balance that it is on."""

from typing import NamedTuple

from msgspec import Struct

from earmark.audit.journals.replay.balances import ReplayedBalance
from earmark.audit.journals.replay.operations import CountsAs, ReplayedOperation
from earmark.definitions import MAX_TOTAL


class LateCharge(NamedTuple):
    """What a later period paid for a change, and what the old rules let go unpaid."""

    balance: ReplayedBalance
    paid: int
    unpaid: int


class _Overdue(Struct, gc=False):
    """An operation on a balance whose period has turned since the decision.

    It counted as `at_turn` when its period ended. Later periods pay for what is above `covered`,
    and the period numbered `period` has paid `charged`.
    """

    at_turn: int
    covered: int
    period: int
    charged: int = 0


class Counting:
    """Applies changes in operations to a budget's balances. `own` is that of its own limit."""

    def __init__(self, own: ReplayedBalance) -> None:
        self._own = own
        self._overdue: dict[tuple[str, ReplayedBalance], _Overdue] = {}

    def move(
        self, operation: ReplayedOperation, before: CountsAs, old_rules: bool
    ) -> list[LateCharge]:
        own, placement = self._own, operation.placement
        late: list[LateCharge] = []
        total = own.consumed + own.reserved
        self._move_on(own, placement.period, operation, before, old_rules, late)
        if MAX_TOTAL < own.consumed + own.reserved > total:
            operation.flag("saturated")
        if placement.named:
            for balance, period in zip(placement.named, placement.named_periods, strict=True):
                if not balance.limit.removed:
                    balance.catch_up()
                    self._move_on(balance, period, operation, before, old_rules, late)
        return late

    def _move_on(
        self,
        balance: ReplayedBalance,
        period: int,
        operation: ReplayedOperation,
        before: CountsAs,
        old_rules: bool,
        late: list[LateCharge],
    ) -> None:
        if balance.limit.terms.counts == "calls":
            held, cost = _calls(operation, before[0])
            now_held, now_cost = _calls(operation, operation.state)
        else:
            _, held, cost = before
            now_held, now_cost = operation.held, operation.cost
        if period == balance.period:
            balance.reserved += now_held - held
            balance.consumed += now_cost - cost
        else:
            late.append(
                self._charge(operation, balance, held + cost, now_held + now_cost, old_rules)
            )

    def _charge(
        self,
        operation: ReplayedOperation,
        balance: ReplayedBalance,
        was: int,
        now: int,
        old_rules: bool,
    ) -> LateCharge:
        # Nothing has moved the operation between the turn and its first late entry.
        overdue = self._overdue.setdefault(
            (operation.key, balance), _Overdue(was, was, balance.period)
        )
        if overdue.period != balance.period:
            overdue.period, overdue.charged = balance.period, 0
        covered, unpaid = overdue.covered, 0
        if old_rules:
            covered = operation.asked if operation.permitted else 0
            unpaid = max(min(now, covered) - max(was, overdue.at_turn), 0)
            overdue.covered = min(covered, now)
        # A period gets back no more than it paid.
        paid = max(max(now, covered) - max(was, covered), -overdue.charged)
        overdue.charged += paid
        balance.consumed += paid
        return LateCharge(balance, paid, unpaid)


def _calls(operation: ReplayedOperation, state: str) -> tuple[int, int]:
    """The calls that an operation in this state has reserved and consumed."""
    return int(state == "held"), int(state == "consumed" and operation.permitted)
