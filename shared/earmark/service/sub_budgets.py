"""Handing part of a budget over, and getting it back."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from earmark.definitions import Code, Role, Status
from earmark.ledger import delegation
from earmark.ledger.budget import Budget, Terms
from earmark.ledger.commands import Close, Expire
from earmark.ledger.outcomes import Refusal
from earmark.service import budgets, keys
from earmark.service.authorizations import Decided, labels_for
from earmark.service.commits.submission import submit
from earmark.service.runtime import RefusalError, Service, accepted
from earmark.service.settlements import follow_up
from earmark.store.books import read_budgets
from earmark.store.connection import StoreError, Transient
from earmark.store.keys import Key
from earmark.wire.requests import NewSubBudget

# Closing a budget closes this many of its descendants at once. The sweep closes any others.
_DESCENDANTS_CLOSED_AT_ONCE = 25


class Delegated(NamedTuple):
    """A new sub-budget, with its agent's key and that key's secret."""

    budget: Budget
    key: Key
    secret: str


def delegate(
    service: Service, budget_id: str, caller: Key, new: NewSubBudget
) -> tuple[Decided, Delegated | None]:
    """The decision on the parent and, if it is a permit, the sub-budget with a key for it."""
    unit = budgets.get(service, budget_id).terms.unit
    child_id = f"{budget_id}.{new.name}"
    terms = budgets.with_rules(Terms(unit, new.limit), new)
    labels = labels_for(caller, new.labels)
    command = accepted(
        delegation.command_for(
            service.nonce(), caller.name, caller.id, new.operation_key, child_id, terms, labels
        )
    )
    command = replace(command, by_admin=Role.ADMIN in caller.roles, tentative=new.tentative)
    book = submit(service, budget_id, command, service.deadline())
    decided = Decided.for_request(command.request, book.operation(new.operation_key))
    if not decided.operation.permitted:
        return decided, None
    child = book.children[child_id] or service.retry(lambda: _opened(service, child_id))
    now_ms = service.clock.now_ms()
    if decided.replayed:
        accepted(delegation.why_ended(child, book, now_ms))
    # Secrets are not kept, so a retry gets a key of its own, under the same name.
    name, labels = f"{caller.name}/{new.name}", decided.operation.request.labels
    key, secret = keys.issue(service, name, [Role.AGENT], child_id, delegator=caller, labels=labels)
    return decided, Delegated(child.as_of(now_ms), key, secret)


def _opened(service: Service, child_id: str) -> Budget:
    # A transaction's items become readable one by one, so the permit can show before its child.
    if (child := read_budgets(service.store, [child_id])[child_id]) is None:
        raise Transient(f"Sub-budget '{child_id}' cannot be read yet")
    return child


def close(service: Service, budget_id: str, caller: Key) -> Budget:
    grant = budgets.get(service, budget_id).grant
    is_creator = grant and grant.creator == caller.name and caller.reaches(grant.labels)
    if Role.ADMIN not in caller.roles and not is_creator:
        raise RefusalError(
            Refusal(
                Code.FORBIDDEN,
                f"Only an admin, or the agent that created it, can close '{budget_id}'. "
                "Nothing was changed.",
            )
        )
    deadline = service.deadline()
    budget = submit(service, budget_id, Close(caller.name), deadline).budget
    follow_up(service, budget)
    with suppress(StoreError):
        descendants, _ = budgets.page(service, budget_id, budget_id, _DESCENDANTS_CLOSED_AT_ONCE)
        for descendant in descendants:
            if descendant.terms.status is not Status.CLOSED and deadline.remaining_ms > 0:
                expire(service, descendant.id)
        budget = budgets.get(service, budget_id)
    return budget.as_of(service.clock.now_ms())


def expire(service: Service, budget_id: str) -> Budget:
    """Close a sub-budget if it has expired or an ancestor has closed."""
    book = submit(service, budget_id, Expire(), service.deadline())
    if book.entries:
        follow_up(service, book.budget)
    return book.budget
