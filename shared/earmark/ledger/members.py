"""Giving members of a limit amounts of their own."""

from dataclasses import replace

from earmark.definitions import Code, Status
from earmark.ledger import changes
from earmark.ledger.book import Book, describe_balances
from earmark.ledger.budget import Budget, Member, MemberKey, OwnLimit
from earmark.ledger.commands import SetMemberLimits
from earmark.ledger.limits import Limit
from earmark.ledger.outcomes import Refusal, budget_closed


def limit_named(budget: Budget, name: str) -> Limit | Refusal:
    return budget.terms.limit_named(name) or Refusal(
        Code.NOT_FOUND,
        f"Budget '{budget.id}' has no limit '{name}'. Nothing was changed. "
        "Read the budget to see its limits.",
    )


def key_of(budget: Budget, limit: Limit, member: str | None) -> MemberKey | Refusal:
    if limit.per is not None and member is not None:
        return MemberKey(budget.id, limit.per, member)
    cause = f"is per {limit.per}, so name a member" if limit.per else "has no members"
    return Refusal(Code.INVALID_REQUEST, f"Limit '{limit.name}' {cause}. Nothing was changed.")


def set_own_limits(book: Book, command: SetMemberLimits, now_ms: int) -> Book | Refusal:
    budget = book.budget
    members = [book.members[change.key] for change in command.members]
    # A read is no snapshot, so one member can show that the commit has landed before the others do.
    if any(command.attempt in member.changes.recent for member in members):
        return book
    changed = []
    for member, change in zip(members, command.members, strict=True):
        recorded = changes.after(member.changes, command.attempt, change.replaces)
        if isinstance(recorded, Refusal):
            return recorded
        changed.append((replace(member, changes=recorded), change.amount))
    named = {budget.limit_id(limit): limit for limit in budget.terms.limits}
    if (limit := named.get(command.limit_id)) is None:
        return changes.TERMS_CHANGED
    if budget.terms.status is Status.CLOSED:
        return budget_closed(budget.id)
    for member, amount in changed:
        book = _set_own_limit(book, limit, member, amount, command.by, now_ms)
    return book


def _set_own_limit(
    book: Book, limit: Limit, member: Member, amount: int | None, by: str, now_ms: int
) -> Book:
    limit_id = book.budget.limit_id(limit)
    own_limits = {name: kept for name, kept in member.own_limits.items() if name != limit_id}
    if amount is not None:
        own_limits[limit_id] = amount
    member = replace(member, own_limits=own_limits)
    balance = book.budget.balance(limit, now_ms, member)
    fields = {
        "by": by,
        "limitName": limit.name,
        "member": member.key.value,
        "ownLimit": amount,
        "limits": describe_balances([balance]),
    }
    listed = OwnLimit(limit_id, member.key.value, amount)
    book = replace(book, own_limits_set=(*book.own_limits_set, listed))
    return book.with_member(member).record("member_limit", now_ms, fields, [balance])
