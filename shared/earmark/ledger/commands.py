"""What can be asked of a budget.

Any process may apply a command, any number of times: once it has had its effect, applying it
again has none. Each command says in `touches` what it reads and writes besides the head.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from earmark.definitions import Verdict
from earmark.ledger.budget import MemberKey, Terms
from earmark.ledger.operation import Claim, Request


class Touches(NamedTuple):
    """The items that a command needs. `members` leaves out those that its operations count on."""

    operations: tuple[str, ...] = ()
    sub_budgets: tuple[str, ...] = ()
    members: tuple[MemberKey, ...] = ()


@dataclass(frozen=True)
class Authorize:
    """Decides a request to spend. If it is `tentative` and does not fit, it is only refused.

    With a `claim`, a new permit is claimed in the commit that holds its amount. Without
    `await_approval`, a request that needs a person's approval is denied.
    """

    request: Request
    tentative: bool = False
    claim: Claim | None = None
    await_approval: bool = True
    kind: Literal["authorize"] = "authorize"

    @property
    def touches(self) -> Touches:
        return Touches((self.request.operation_key,))


@dataclass(frozen=True)
class Delegate:
    """Holds an amount and creates a sub-budget with it."""

    request: Request
    sub_budget: str
    terms: Terms
    by_admin: bool = False
    tentative: bool = False
    kind: Literal["delegate"] = "delegate"

    @property
    def touches(self) -> Touches:
        return Touches((self.request.operation_key,), (self.sub_budget,))


@dataclass(frozen=True)
class Settle:
    """Applies the observations and sub-budgets' reports that wait on these operations."""

    operation_keys: tuple[str, ...]
    kind: Literal["settle"] = "settle"

    @property
    def touches(self) -> Touches:
        return Touches(self.operation_keys)


@dataclass(frozen=True)
class Refund:
    """Gives back some of what an operation consumed, once for each `refund_key`."""

    by: str
    operation_key: str
    refund_key: str
    amount: int
    unit: str
    reason: str
    kind: Literal["refund"] = "refund"

    @property
    def touches(self) -> Touches:
        return Touches((self.operation_key,))


@dataclass(frozen=True)
class Review:
    """Gives a person's verdict on a request that awaits approval."""

    by: str
    operation_key: str
    verdict: Verdict
    reason: str
    kind: Literal["review"] = "review"

    @property
    def touches(self) -> Touches:
        return Touches((self.operation_key,))


@dataclass(frozen=True)
class TimeOut:
    """Ends the wait of a request that has had no verdict in time."""

    operation_key: str
    kind: Literal["time_out"] = "time_out"

    @property
    def touches(self) -> Touches:
        return Touches((self.operation_key,))


@dataclass(frozen=True)
class ChangeTerms:
    """Sets new terms over version `replaces` only, so that it cannot undo a later change."""

    attempt: str
    by: str
    terms: Terms
    replaces: int
    kind: Literal["change_terms"] = "change_terms"

    touches = Touches()


@dataclass(frozen=True)
class MemberChange:
    """A member's new own limit, or None to clear it. It replaces version `replaces` only."""

    key: MemberKey
    amount: int | None
    replaces: int


@dataclass(frozen=True)
class SetMemberLimits:
    """Changes the own limits of some members of one limit: of all of them, or of none."""

    attempt: str
    by: str
    limit_id: str
    members: tuple[MemberChange, ...]
    kind: Literal["set_member_limits"] = "set_member_limits"

    @property
    def touches(self) -> Touches:
        return Touches(members=tuple(change.key for change in self.members))


@dataclass(frozen=True)
class Close:
    """Closes a budget for good."""

    by: str
    kind: Literal["close"] = "close"

    touches = Touches()


@dataclass(frozen=True)
class Expire:
    """Closes a sub-budget if its time is up or an ancestor is gone for good."""

    kind: Literal["expire"] = "expire"

    touches = Touches()


Command = (
    Authorize
    | Delegate
    | Settle
    | Refund
    | Review
    | TimeOut
    | ChangeTerms
    | SetMemberLimits
    | Close
    | Expire
)
