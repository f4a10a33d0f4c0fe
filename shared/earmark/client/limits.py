"""A budget's named limits, as people write them, and the calls about their members."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from earmark.client.amounts import parse_amount
from earmark.client.base import Base, given
from earmark.client.connection import validated
from earmark.client.errors import AmountError, EarmarkError, InvalidInput
from earmark.client.labelling import value_as_text
from earmark.client.periods import read_period, read_time_zone
from earmark.client.plans import Pages, Plan, listing, method
from earmark.definitions import MAX_MEMBERS_AT_ONCE, Counts, Mode
from earmark.wire import answers, endpoints, requests


@dataclass(frozen=True)
class Limit:
    """A named limit of a budget. With `per`, each member has this much to itself.

    `per` is a label's name, or `agent`, `resource` or `request`. A limit that counts calls takes a
    number, or text such as "100 calls".
    """

    name: str
    limit: int | str
    _: KW_ONLY
    every: str | None = None
    time_zone: str = "UTC"
    per: str | None = None
    counts: Counts | str = "amount"
    resources: Sequence[str] | None = None
    mode: Mode | str = "enforce"


# A limit as a budget shows it can be given back, so that a list is read, edited and written.
Limits = Sequence[Limit | answers.BudgetLimit]


def limit_bodies(limits: Limits, unit: str) -> list[dict[str, Any]]:
    """The limits as a request carries them."""
    if not isinstance(limits, list | tuple) or not all(
        isinstance(each, Limit | answers.BudgetLimit) for each in limits
    ):
        raise InvalidInput("Give limits as a list of earmark.Limit.")
    return [_body(each, unit) for each in limits]


def _body(limit: Limit | answers.BudgetLimit, unit: str) -> dict[str, Any]:
    if isinstance(limit, answers.BudgetLimit):
        period = limit.period and dict(limit.period)
    else:
        period = period_body(limit.every, None if limit.time_zone == "UTC" else limit.time_zone)
    amount = _counted_for(f"Limit {limit.name!r}", limit.limit, limit.counts, unit)
    return given(
        name=limit.name,
        limit=amount,
        period=period,
        per=limit.per,
        counts=limit.counts,
        resources=limit.resources,
        mode=limit.mode,
    )


def period_body(every: str | None, time_zone: str | None) -> dict[str, Any] | None:
    """A period as a request carries it, or None if there is none."""
    if every is None:
        if time_zone is not None:
            raise InvalidInput(
                "A time zone needs a period: every minute, hour, day, week or month."
            )
        return None
    zone = None if time_zone is None else read_time_zone(str(time_zone))
    return given(every=read_period(str(every)), time_zone=zone)


def _counted_for(owner: str, amount: int | str, counts: str, unit: str) -> int:
    try:
        return _counted(amount, counts, unit)
    except AmountError as error:
        raise AmountError(f"{owner}: {error}") from None


def _counted(amount: int | str, counts: str, unit: str) -> int:
    if counts != Counts.CALLS:
        return parse_amount(amount, unit)
    try:
        return parse_amount(amount, Counts.CALLS)
    except AmountError:
        raise AmountError("It counts calls. Give a whole number, or '100 calls'.") from None


class LimitCalls(Base):
    """The clients' calls about named limits and their members."""

    @method
    def balance(
        self, budget: str, name: str, member: str | int | None = None
    ) -> Plan[answers.Balance]:
        """Where one of the budget's limits stands, for `member` if it is `per` something."""
        return self._balance(budget, name, member)

    @method
    def set_member_limit(
        self, budget: str, name: str, member: str | int, limit: int | str | None
    ) -> Plan[answers.Balance]:
        """Give one member a limit of its own. 0 blocks it, and None puts the usual one back."""
        if not isinstance(limit, int | None):
            current = yield from self._balance(budget, name, member)
            limit = _counted(limit, current.counts, current.unit)
        changed: answers.Balance = yield from self._call(
            endpoints.SET_MEMBER_LIMIT,
            {"budget_id": budget, "name": name},
            body={"member": value_as_text(member), "limit": limit},
            # A repeat could undo what someone else did meanwhile. Blocking twice is safe.
            repeatable=limit == 0,
            advice="Read the member's balance, and repeat the change if it is still needed.",
        )
        return changed

    @method
    def set_member_limits(
        self, budget: str, name: str, limits: Mapping[Any, int | str | None]
    ) -> Plan[None]:
        """Like `set_member_limit`, for each member in `limits`. The others keep what they have.

        All are checked first. They are then set in order, 40 to a commit.
        """
        amounts = {value_as_text(member): limit for member, limit in limits.items()}
        if len(amounts) < len(limits):
            raise InvalidInput("A member is given twice, as a number and as text.")
        if as_text := [member for member, limit in amounts.items() if isinstance(limit, str)]:
            current = yield from self._balance(budget, name, as_text[0])
            for member in as_text:
                owner, text = f"Member {member!r}", str(amounts[member])
                amounts[member] = _counted_for(owner, text, current.counts, current.unit)
        members = [{"member": member, "limit": limit} for member, limit in amounts.items()]
        starts = range(0, len(members), MAX_MEMBERS_AT_ONCE)
        batches = [{"members": members[at : at + MAX_MEMBERS_AT_ONCE]} for at in starts]
        bodies = [validated(requests.MemberLimits, batch) for batch in batches]
        for done, body in zip(starts, bodies, strict=True):
            try:
                yield from self._call(
                    endpoints.SET_MEMBER_LIMITS,
                    {"budget_id": budget, "name": name},
                    body=body,
                    advice="List the members' limits, and repeat the change if it is still needed.",
                )
            except EarmarkError as error:
                if done:
                    error.add_note(f"Before that, the first {done:,} members were set.")
                raise

    @listing
    def member_limits(
        self, budget: str, name: str, *, page_size: int = 1000
    ) -> Pages[answers.MemberLimit]:
        """The members that have a limit of their own."""
        path = {"budget_id": budget, "name": name}
        return self._pages(endpoints.LIST_MEMBER_LIMITS, path, {"limit": page_size})

    def _balance(self, budget: str, name: str, member: str | int | None) -> Plan[answers.Balance]:
        query = {} if member is None else {"member": value_as_text(member)}
        return self._call(endpoints.GET_BALANCE, {"budget_id": budget, "name": name}, query=query)
