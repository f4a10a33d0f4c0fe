"""Creating, reading and changing budgets."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from earmark.instant import to_ms
from earmark.ledger import periods, terms
from earmark.ledger.book import Book
from earmark.ledger.commands import ChangeTerms, Refusal
from earmark.ledger.state import Budget, Period, Terms
from earmark.service.runtime import Refused, Service, unknown_budget
from earmark.service.submit import submit
from earmark.store import layout, listings
from earmark.store.books import read_book, read_budgets
from earmark.store.commit import commit
from earmark.store.connection import Conflict, StoreError, Transient
from earmark.store.keys import Key
from earmark.vocabulary import EVERY_BUDGET, Code, Status
from earmark.wire.requests import BudgetChange, NewBudget, Rules


def load_book(service: Service, budget_id: str, operation_keys: Sequence[str] = ()) -> Book:
    book = service.retry(lambda: read_book(service.store, budget_id, operation_keys))
    if book is None:
        raise unknown_budget(budget_id)
    return book


def get(service: Service, budget_id: str) -> Budget:
    return periods.as_of(load_book(service, budget_id).budget, service.clock.now_ms())


def page(
    service: Service, scope: str, after: str | None, limit: int
) -> tuple[list[Budget], str | None]:
    """Budgets in `scope` by id, and the cursor of the next page."""
    prefix = "" if scope == EVERY_BUDGET else f"{scope}."
    ids = [scope] if prefix and after is None else []
    more = True
    if len(ids) < limit:
        listed, more = service.retry(
            lambda: listings.directory(
                service.store, layout.BUDGET_DIRECTORY, prefix, after, limit - len(ids)
            )
        )
        ids += listed
    found = service.retry(lambda: read_budgets(service.store, ids))
    now_ms = service.clock.now_ms()
    budgets = [periods.as_of(budget, now_ms) for budget in found.values() if budget]
    return budgets, ids[-1] if more and ids else None


def with_rules(base: Terms, rules: Rules) -> Terms:
    """`base` with the rules that were sent. A rule that was sent as null is cleared."""
    resources, alert_at = rules.allowed_resources, rules.alert_at
    sent: dict[str, dict[str, Any]] = {
        "max_amount": {"max_amount": rules.max_amount},
        "allowed_resources": {"allowed_resources": None if resources is None else tuple(resources)},
        "expires_at": {"expires_at_ms": rules.expires_at and to_ms(rules.expires_at)},
        "alert_at": {"alert_at": None if alert_at is None else tuple(sorted(set(alert_at)))},
    }
    for name in rules.model_fields_set & sent.keys():
        base = replace(base, **sent[name])
    return base


def create(service: Service, admin: Key, new: NewBudget) -> tuple[Budget, bool]:
    """The budget, and whether this call created it."""
    period = Period(new.period.every, new.period.time_zone) if new.period else None
    wanted = with_rules(Terms(new.unit, new.limit, period=period), new)

    def attempt() -> tuple[Budget, bool]:
        book = terms.create(new.id, wanted, admin.name, service.clock.now_ms())
        try:
            commit(service.store, book)
        except Conflict:
            existing = read_book(service.store, new.id)
            if existing is None:
                raise
            return periods.as_of(existing.budget, service.clock.now_ms()), False
        return book.budget, True

    budget, created = service.retry(attempt)
    if replace(budget.terms, status=wanted.status) != wanted:
        raise Refused(
            Refusal(
                Code.BUDGET_EXISTS,
                f"Budget '{new.id}' exists with other terms. Nothing was changed. "
                "Change it with PATCH, or choose another id.",
            )
        )
    return budget, created


def change(service: Service, budget_id: str, admin: Key, wanted: BudgetChange) -> Budget:
    deadline = service.deadline()

    def attempt() -> Budget:
        budget = load_book(service, budget_id).budget
        changed = replace(
            with_rules(budget.terms, wanted),
            limit=budget.terms.limit if wanted.limit is None else wanted.limit,
            status=Status(wanted.status or budget.terms.status),
        )
        command = ChangeTerms(service.nonce(), admin.name, changed, budget.terms_version)
        try:
            return submit(service, budget_id, command, deadline).budget
        except Refused as refused:
            if refused.refusal.code is Code.TERMS_CHANGED:
                raise Conflict(refused.refusal.detail) from refused
            raise
        except Transient as error:
            # It may have landed, and a new command could then undo a change made since.
            raise StoreError(str(error)) from error

    return periods.as_of(deadline.retry(attempt), service.clock.now_ms())
