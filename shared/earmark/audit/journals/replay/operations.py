"""What each operation counts as, by what the journal has said of it."""

from datetime import datetime

from msgspec import Struct

from earmark.audit.journals.entries import ChildTotals, Review
from earmark.audit.journals.replay.balances import ReplayedBalance
from earmark.definitions import MAX_TOTAL

# An operation's state, and the amounts that it has reserved and consumed.
CountsAs = tuple[str, int, int]


class Placement(Struct, gc=False):
    """The balances and periods that a decision counts on. Decisions that agree share one.

    `period` is that of the budget's own limit at the decision, and `named_periods` are those of
    the `named` balances. A permit's period ends at `ends_at`.
    """

    period: int
    named: tuple[ReplayedBalance, ...]
    named_periods: tuple[int, ...]
    ends_at: datetime | None
    under_old_rules: bool


class ReplayedApproval(Struct, gc=False):
    """A wait for a verdict: when it is `due`, and the entry that has `given` it."""

    due: datetime
    given: Review | None = None


class ReplayedOperation(Struct, gc=False):
    """What the journal has said of one operation. `held` and `cost` follow from it.

    A request that awaits approval is held, and is `permitted` only once it is approved.
    """

    key: str
    revision: int
    at: datetime
    agent: str
    asked: int
    permitted: bool
    placement: Placement
    sub_budget: str | None
    state: str
    held: int
    cost: int = 0
    saw_none: bool = False
    saw_occurred: bool = False
    highest: int | None = None
    refunded: int = 0
    flags: tuple[str, ...] = ()
    approval: ReplayedApproval | None = None

    @property
    def counts_as(self) -> CountsAs:
        return self.state, self.held, self.cost

    def observe(self, observer: str, effect: str, amount: int | None) -> None:
        if effect == "unknown":
            return
        if effect == "none":
            self.saw_none = True
        else:
            self.saw_occurred = True
            if amount is not None:
                self.highest = max(amount, self.highest or 0)
        if observer == self.agent:
            self.flag("self_reported")
        self._conclude()

    def refund(self, amount: int) -> None:
        self.refunded += amount
        self._conclude()

    def take_verdict(self, approval: ReplayedApproval, review: Review) -> None:
        approval.given = review
        if review.verdict == "approve":
            self.permitted = True
        else:
            self.state, self.held = "denied", 0

    def follow(self, child: ChildTotals) -> None:
        self.state, self.held, self.cost = funding_for(self.asked, child)
        if self.held + self.cost > self.asked:
            self.flag("overrun")

    def flag(self, name: str) -> None:
        if name not in self.flags:
            self.flags = tuple(sorted((*self.flags, name)))

    def _conclude(self) -> None:
        if self.saw_occurred:
            spent = self.asked if self.highest is None else self.highest
            self.state, self.held, self.cost = "consumed", 0, max(spent - self.refunded, 0)
            if spent > self.asked:
                self.flag("overrun")
            if self.saw_none:
                self.flag("disputed")
            if not self.permitted:
                self.flag("unauthorized")
        elif self.saw_none and self.state == "held":
            self.state, self.held = "released", 0


def funding_for(granted: int, child: ChildTotals) -> CountsAs:
    """An open sub-budget may spend its whole grant, and a closed one only what it has used."""
    used = min(child.consumed + child.reserved, MAX_TOTAL)
    if child.closed and not child.reserved:
        return "consumed" if used else "released", 0, used
    return "held", used if child.closed else max(used, granted), 0
