"""A budget as commands see it, with the journal entries that they have added since it was read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from earmark.definitions import MAX_TOTAL
from earmark.digest import canonical, digest_bytes
from earmark.instant import to_text
from earmark.ledger.alerts import Alert, denial_alert, threshold_alert
from earmark.ledger.budget import Budget, Member, MemberKey, OwnLimit
from earmark.ledger.limits import OWN, Balance, Limit
from earmark.ledger.operation import Operation

# Says under which rules an entry was written. Entries of format 1 do not have the member.
ENTRY_FORMAT = 2


@dataclass(frozen=True)
class Book:
    """A budget, the items that some commands touch, and the changes that they have made so far.

    `operations` and `children` map to None what was looked for and does not exist.
    """

    budget: Budget
    ancestors: tuple[Budget, ...] = ()
    operations: Mapping[str, Operation | None] = field(default_factory=dict)
    children: Mapping[str, Budget | None] = field(default_factory=dict)
    members: Mapping[MemberKey, Member] = field(default_factory=dict)
    # What a commit has to write. Each entry is its RFC 8785 bytes.
    entries: tuple[bytes, ...] = ()
    changed: tuple[str, ...] = ()
    changed_members: tuple[MemberKey, ...] = ()
    own_limits_set: tuple[OwnLimit, ...] = ()
    approvals_changed: frozenset[str] = frozenset()
    opened: tuple[Book, ...] = ()
    alerts: tuple[Alert, ...] = ()
    # When the sweep has to look at this budget: to end it, or to close what is below it.
    due_ms: int | None = None

    @property
    def lineage(self) -> tuple[Budget, ...]:
        return (self.budget, *self.ancestors)

    @property
    def items_changed(self) -> int:
        """How many items the operations and members take. An approval is listed and timed."""
        extra = len(self.own_limits_set) + 2 * len(self.approvals_changed)
        return len(self.changed) + len(self.changed_members) + extra

    def operation(self, key: str) -> Operation:
        operation = self.operations[key]
        if operation is None:
            raise KeyError(key)
        return operation

    def balance(self, budget: Budget, limit: Limit, key: MemberKey | None, now_ms: int) -> Balance:
        return budget.balance(limit, now_ms, self.members[key] if key else None)

    def following(self, earlier: Book) -> Book:
        """This book, with the head and the members that `earlier` leaves once it is committed."""
        written = (earlier.members[key] for key in earlier.changed_members)
        members = {m.key: replace(m, version=m.version + 1) for m in written}
        return replace(self, budget=earlier.budget, members={**self.members, **members})

    def with_operation(self, operation: Operation) -> Book:
        queued = self.approvals_changed
        before = self.operations.get(operation.key)
        if operation.awaiting != bool(before and before.awaiting):
            queued |= {operation.key}
        return replace(
            self,
            approvals_changed=queued,
            operations={**self.operations, operation.key: operation},
            changed=tuple(dict.fromkeys((*self.changed, operation.key))),
        )

    def with_member(self, member: Member) -> Book:
        return replace(
            self,
            members={**self.members, member.key: member},
            changed_members=tuple(dict.fromkeys((*self.changed_members, member.key))),
        )

    def record(
        self,
        kind: str,
        now_ms: int,
        fields: dict[str, Any],
        balances: Iterable[Balance] = (),
        *,
        budget: Budget | None = None,
        exceeded: Sequence[str] = (),
    ) -> Book:
        """Add an entry under the next revision. It is the only way that a head or a total changes.

        `balances` are stored as given, and `budget` replaces the head's other parts. `exceeded`
        has the ids of the balances that had no room for this entry's request.
        """
        book, head = self, budget or self.budget
        totals, alerts, revision = dict(head.totals), list(self.alerts), head.revision + 1
        for given in balances:
            balance, percents, denied = given.news(head.terms.thresholds, given.id in exceeded)
            alerts += [threshold_alert(head, balance, percent, revision) for percent in percents]
            alerts += [denial_alert(head, balance, revision)] if denied else []
            if balance.member is None:
                totals[balance.id] = balance.totals
            else:
                book = book._with_member_totals(balance)
        entry = canonical(
            {
                **present(fields),
                "format": ENTRY_FORMAT,
                "budget": head.id,
                "stateRevision": revision,
                "kind": kind,
                "at": to_text(now_ms),
                "previous": head.chain,
                "totals": {
                    "limit": head.terms.limit,
                    "consumed": shown(totals[OWN].consumed),
                    "reserved": shown(totals[OWN].reserved),
                },
            }
        )
        head = replace(
            head, totals=totals, revision=revision, chain=digest_bytes(entry), at_ms=now_ms
        )
        return replace(book, budget=head, entries=(*self.entries, entry), alerts=tuple(alerts))

    def _with_member_totals(self, balance: Balance) -> Book:
        budget = self.budget
        member = self.members[MemberKey(budget.id, balance.limit.per or "", balance.member or "")]
        # What removed limits have left behind goes now.
        live = set(map(budget.limit_id, budget.terms.limits))
        totals = {name: kept for name, kept in member.totals.items() if name in live}
        own_limits = {name: kept for name, kept in member.own_limits.items() if name in live}
        return self.with_member(
            replace(member, totals=totals | {balance.id: balance.totals}, own_limits=own_limits)
        )


def describe_balances(balances: Iterable[Balance]) -> list[dict[str, Any]] | None:
    """An entry's `limits`. The budget's own limit is in its `totals`."""
    described = [
        present(
            {
                "name": balance.limit.name,
                "member": balance.member,
                "limit": balance.amount,
                "consumed": shown(balance.totals.consumed),
                "reserved": shown(balance.totals.reserved),
                "resetsAt": moment(balance.totals.resets_at_ms),
            }
        )
        for balance in balances
        if balance.id != OWN
    ]
    return described or None


def shown(total: int) -> int:
    return min(total, MAX_TOTAL)


def moment(instant_ms: int | None) -> str | None:
    return None if instant_ms is None else to_text(instant_ms)


def present(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
