"""What the ledger remembers about a budget and its members."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from earmark.definitions import (
    DEFAULT_ALERT_AT,
    Status,
)
from earmark.ledger.limits import OWN, Balance, Limit, Totals
from earmark.ledger.periods import Period, earliest

Labels = dict[str, str]


@dataclass(frozen=True)
class Terms:
    """What an admin, or a delegating agent, sets. `stays_frozen` is a closed budget's freeze."""

    unit: str
    limit: int
    status: Status = Status.ACTIVE
    period: Period | None = None
    max_amount: int | None = None
    allowed_resources: tuple[str, ...] | None = None
    expires_at_ms: int | None = None
    alert_at: tuple[int, ...] | None = None
    limits: tuple[Limit, ...] = ()
    stays_frozen: bool = False
    approval_above: int | None = None

    @property
    def frozen(self) -> bool:
        return self.status is Status.FROZEN or self.stays_frozen

    @property
    def thresholds(self) -> tuple[int, ...]:
        return DEFAULT_ALERT_AT if self.alert_at is None else self.alert_at

    @property
    def own_limit(self) -> Limit:
        return Limit(OWN, self.limit, self.period)

    @property
    def all_limits(self) -> tuple[Limit, ...]:
        return (self.own_limit, *self.limits)

    def limit_named(self, name: str) -> Limit | None:
        return next((limit for limit in self.limits if limit.name == name), None)


@dataclass(frozen=True)
class Grant:
    """How a sub-budget is funded: by the hold `operation_key` on its parent.

    The grant ends with the period that paid for that hold. A head of format 1 does not say when
    that is, so it lacks `end_known` until the store has looked the end up.
    """

    operation_key: str
    amount: int
    creator: str
    ends_at_ms: int | None = None
    labels: Labels = field(default_factory=dict)
    end_known: bool = True


@dataclass(frozen=True)
class Changes:
    """How often something has been changed, and the attempts that made the latest changes."""

    version: int = 0
    recent: tuple[str, ...] = ()


class Start(NamedTuple):
    """The journal entry that added a limit. The limit counts from then on."""

    revision: int
    at_ms: int


class MemberKey(NamedTuple):
    """What names a member: its budget, its kind such as `customer`, and its value."""

    budget_id: str
    per: str
    value: str


@dataclass(frozen=True)
class Member:
    """One customer, agent or other value, on all of a budget's limits that are `per` its kind.

    Both maps are by limit id. `version` is the stored version that this one derives from.
    """

    key: MemberKey
    totals: dict[str, Totals] = field(default_factory=dict)
    own_limits: dict[str, int] = field(default_factory=dict)
    changes: Changes = Changes()
    version: int = 0


class OwnLimit(NamedTuple):
    """The amount that one member has on one limit. None once it has been cleared."""

    limit_id: str
    member: str
    amount: int | None


@dataclass(frozen=True)
class Budget:
    """A budget's head: its terms, its totals by limit id, and its `starts` by limit name.

    `denied_ms` and `flagged_ms` are when a request was last denied, and an operation last flagged.
    """

    id: str
    terms: Terms
    limit_digest: str
    totals: dict[str, Totals] = field(default_factory=dict)
    starts: dict[str, Start] = field(default_factory=dict)
    revision: int = 0
    chain: str | None = None
    at_ms: int = 0
    changes: Changes = Changes()
    grant: Grant | None = None
    denied_ms: int | None = None
    flagged_ms: int | None = None

    @property
    def own(self) -> Balance:
        """The budget's own limit, in the period of its last change."""
        return Balance(OWN, self.terms.own_limit, None, self.terms.limit, self.totals[OWN])

    @property
    def funded_until_ms(self) -> int | None:
        return self.grant.ends_at_ms if self.grant else None

    @property
    def ends_at_ms(self) -> int | None:
        return earliest(self.terms.expires_at_ms, self.funded_until_ms)

    def has_expired(self, now_ms: int) -> bool:
        ends_at_ms = self.ends_at_ms
        return ends_at_ms is not None and max(now_ms, self.at_ms) >= ends_at_ms

    def limit_id(self, limit: Limit) -> str:
        """A limit that is removed and added again gets another id, so no old totals are its."""
        return OWN if limit.name == OWN else f"{limit.name}@{self.starts[limit.name].revision}"

    def balance(self, limit: Limit, now_ms: int, member: Member | None = None) -> Balance:
        limit_id = self.limit_id(limit)
        stored = (member or self).totals.get(limit_id) or Totals()
        totals = stored.as_of(limit.period, max(now_ms, self.at_ms))
        if member is None:
            return Balance(limit_id, limit, None, limit.amount, totals)
        amount = member.own_limits.get(limit_id, limit.amount)
        return Balance(limit_id, limit, member.key.value, amount, totals)

    def as_of(self, now_ms: int) -> Budget:
        """The budget with every limit in the period that `now_ms` falls in."""
        balances = (self.balance(limit, now_ms) for limit in self.terms.all_limits)
        return replace(self, totals={balance.id: balance.totals for balance in balances})


def parent_id(budget_id: str) -> str | None:
    return budget_id.rpartition(".")[0] or None


def ancestor_ids(budget_id: str) -> list[str]:
    """Nearest first."""
    parent = parent_id(budget_id)
    return [parent, *ancestor_ids(parent)] if parent else []
