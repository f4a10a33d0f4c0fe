"""Why a new request is denied."""

from collections.abc import Iterator
from typing import NamedTuple

from earmark.definitions import Code, Reason, Status
from earmark.ledger import scope
from earmark.ledger.book import Book
from earmark.ledger.budget import Budget
from earmark.ledger.commands import Authorize, Delegate
from earmark.ledger.limits import Balance, matches
from earmark.ledger.operation import Request
from earmark.ledger.outcomes import Refusal, Shortfall


class Denial(NamedTuple):
    """Why a request is denied.

    `by` is the budget whose terms refuse. A limit's name is None for that budget's own.
    """

    reason: Reason
    by: str
    limit_name: str | None = None
    member: str | None = None
    missing_label: str | None = None


def _over_limit(budget_id: str, balance: Balance) -> Denial:
    return Denial(Reason.OVER_LIMIT, budget_id, balance.limit.name or None, balance.member)


def _least(amounts: list[int | None]) -> int | None:
    return min((amount for amount in amounts if amount is not None), default=None)


class Assessment:
    """A new request, set against every rule and limit that binds it."""

    def __init__(
        self, book: Book, command: Authorize | Delegate, request: Request, now_ms: int
    ) -> None:
        delegating = isinstance(command, Delegate)
        self._book, self._request = book, request
        self._can_wait = isinstance(command, Authorize) and command.await_approval
        self._delegating, self._now_ms = delegating, now_ms
        places = scope.of_request(book.budget, request, delegating)
        self._unlabelled = [place.limit for place in places if place.lacks_label]
        self.balances = [book.balance(*place, now_ms) for place in places if not place.lacks_label]
        self._full = [balance for balance in self.balances if not balance.fits(request.amount)]
        self.denial = next(self._denials(), None)

    def _denials(self) -> Iterator[Denial]:
        """Every reason that there is. The first one is the answer."""
        lineage, request = self._book.lineage, self._request
        for budget in lineage:
            if budget.has_expired(self._now_ms):
                yield Denial(Reason.EXPIRED, budget.id)
        for budget in lineage:
            if budget.terms.status is Status.CLOSED:
                yield Denial(Reason.CLOSED, budget.id)
        for budget in lineage:
            if budget.terms.frozen:
                yield Denial(Reason.FROZEN, budget.id)
        # These two rules are for calls. They bind each call that a sub-budget makes.
        for budget in () if self._delegating else lineage:
            if not matches(budget.terms.allowed_resources, request.resource):
                yield Denial(Reason.RESOURCE_NOT_ALLOWED, budget.id)
        for budget in () if self._delegating else lineage:
            if budget.terms.max_amount is not None and request.amount > budget.terms.max_amount:
                yield Denial(Reason.OVER_MAX_AMOUNT, budget.id)
        for limit in self._unlabelled:
            if limit.enforced:
                yield Denial(Reason.LABEL_MISSING, lineage[0].id, limit.name, None, limit.per)
        for balance in self._full:
            if balance.limit.enforced:
                yield _over_limit(lineage[0].id, balance)
        yield from self._blocks()
        for budget in () if self._can_wait else self._asking_for_approval():
            yield Denial(Reason.APPROVAL_REQUIRED, budget.id)

    def _asking_for_approval(self) -> Iterator[Budget]:
        for budget in () if self._delegating else self._book.lineage:
            above = budget.terms.approval_above
            if above is not None and self._request.amount > above:
                yield budget

    @property
    def awaits_approval(self) -> bool:
        return self.denial is None and any(self._asking_for_approval())

    def _blocks(self) -> Iterator[Denial]:
        """An ancestor has set this budget's money aside already, so only its limits of 0 bind."""
        for place in scope.in_ancestors(self._book, self._request, self._delegating):
            balance = self._book.balance(*place, self._now_ms)
            if balance.amount == 0:
                yield _over_limit(place.budget.id, balance)

    @property
    def exceeded(self) -> Balance | None:
        """The balance of this budget that denies the request, if one does."""
        denial = self.denial
        if denial and denial.reason is Reason.OVER_LIMIT and denial.by == self._book.budget.id:
            return next(balance for balance in self._full if balance.limit.enforced)
        return None

    @property
    def worth_an_alert(self) -> list[str]:
        """The ids of the balances that deny the request, or would if they were enforced."""
        return [b.id for b in self._full if self.exceeded or not b.limit.enforced]

    @property
    def would_deny_by(self) -> tuple[str, ...]:
        against = [*self._unlabelled, *(balance.limit for balance in self._full)]
        limits = self._book.budget.terms.limits
        return tuple(limit.name for limit in limits if limit in against and not limit.enforced)

    @property
    def max_amount(self) -> int | None:
        return _least([budget.terms.max_amount for budget in self._book.lineage])

    @property
    def approval_above(self) -> int | None:
        return _least([budget.terms.approval_above for budget in self._book.lineage])

    @property
    def room(self) -> int:
        if self.denial and self.denial.reason is Reason.OVER_LIMIT and not self.exceeded:
            return 0
        return min(balance.available for balance in self.balances if balance.limit.caps_amounts)

    def no_room(self, denial: Denial) -> Refusal:
        """What a tentative request gets in place of an `over_limit` denial."""
        amount, blocked = self._request.amount, any(self._blocks())
        enforced = [balance for balance in self.balances if balance.limit.enforced]
        unspent = min(balance.unspent for balance in enforced if balance.limit.caps_amounts)
        only_holds = not blocked and all(b.limit.size_of(amount) <= b.unspent for b in enforced)
        return Refusal(
            Code.NO_ROOM,
            f"The request does not fit budget '{denial.by}' now. It was tentative, so nothing was "
            "decided or reserved, and its operation key is still unused. "
            f"{'Wait for holds to settle, or ask' if only_holds else 'Ask'} for less.",
            shortfall=Shortfall(
                budget=self._book.budget.id,
                operation_key=self._request.operation_key,
                room=0 if blocked else self.room,
                room_without_holds=0 if blocked else unspent,
                only_holds=only_holds,
                denied_by=denial.by,
                limit_name=denial.limit_name,
                member=denial.member,
            ),
        )
