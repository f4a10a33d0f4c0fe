"""Reading where a named limit stands, and giving its members amounts of their own."""

from collections.abc import Sequence
from typing import NamedTuple

from earmark.definitions import Code, Per, Role
from earmark.ledger import members
from earmark.ledger.book import Book
from earmark.ledger.budget import Budget, Member, MemberKey, OwnLimit
from earmark.ledger.commands import Command, MemberChange, SetMemberLimits
from earmark.ledger.limits import Balance, Limit
from earmark.ledger.outcomes import Refusal
from earmark.service.budgets import load_book, submit_change
from earmark.service.runtime import RefusalError, Service, accepted
from earmark.store import own_limits
from earmark.store.books import read_members
from earmark.store.keys import Key
from earmark.wire.requests import MemberLimit, PageQuery


class LimitReading(NamedTuple):
    """A balance, with its budget and the amount that its member has of its own, if any."""

    budget: Budget
    balance: Balance
    own_limit: int | None


def get(
    service: Service, budget_id: str, name: str, value: str | None, reader: Key
) -> LimitReading:
    budget = load_book(service, budget_id).budget
    limit = accepted(members.limit_named(budget, name))
    if limit.per is None and value is None:
        return _reading(service, budget, limit, None)
    key = accepted(members.key_of(budget, limit, value))
    if not _may_read(reader, key):
        detail = (
            f"This key cannot spend as that {limit.per}, so it cannot read its totals. "
            "Nothing was changed. Use another key."
        )
        raise RefusalError(Refusal(Code.FORBIDDEN, detail))
    (member,) = service.retry(lambda: read_members(service.store, [key]))
    return _reading(service, budget, limit, member)


def _may_read(key: Key, member: MemberKey) -> bool:
    _, per, value = member
    if {Role.ADMIN, Role.AUDITOR} & set(key.roles) or per in (Per.RESOURCE, Per.REQUEST):
        return True
    if per == Per.AGENT:
        return value == key.name or Role.APPROVER in key.roles
    return value == key.labels.get(per, value)


def members_with_own_limits(
    service: Service, budget_id: str, name: str, query: PageQuery
) -> tuple[dict[str, OwnLimit], str | None]:
    budget = load_book(service, budget_id).budget
    limit_id = budget.limit_id(accepted(members.limit_named(budget, name)))
    return service.retry(
        lambda: own_limits.page(service.store, budget_id, limit_id, query.cursor, query.limit)
    )


def set_member_limit(
    service: Service, budget_id: str, name: str, admin: Key, wanted: MemberLimit
) -> LimitReading:
    budget, limit, book = _set(service, budget_id, name, admin, [wanted])
    key = members.key_of(budget, limit, wanted.member)
    return _reading(service, budget, limit, book.members[accepted(key)])


def set_member_limits(
    service: Service, budget_id: str, name: str, admin: Key, wanted: Sequence[MemberLimit]
) -> None:
    """Changes all of these members in one commit, or none."""
    _set(service, budget_id, name, admin, wanted)


def _set(
    service: Service, budget_id: str, name: str, admin: Key, wanted: Sequence[MemberLimit]
) -> tuple[Budget, Limit, Book]:
    """The budget and its limit as the change found them, and a book in which it has landed.

    That book can lack the limit, if another admin has removed it since.
    """
    as_found: list[tuple[Budget, Limit]] = []

    def command() -> Command:
        budget = load_book(service, budget_id).budget
        limit = accepted(members.limit_named(budget, name))
        as_found.append((budget, limit))
        keys = [accepted(members.key_of(budget, limit, each.member)) for each in wanted]
        stored = service.retry(lambda: read_members(service.store, keys))
        changes = tuple(
            MemberChange(member.key, each.limit, member.changes.version)
            for member, each in zip(stored, wanted, strict=True)
        )
        return SetMemberLimits(service.nonce(), admin.name, budget.limit_id(limit), changes)

    book = submit_change(service, budget_id, command)
    return *as_found[-1], book


def _reading(service: Service, budget: Budget, limit: Limit, member: Member | None) -> LimitReading:
    balance = budget.balance(limit, service.clock.now_ms(), member)
    return LimitReading(budget, balance, member.own_limits.get(balance.id) if member else None)
