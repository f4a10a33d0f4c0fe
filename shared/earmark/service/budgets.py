"""Creating, reading and changing budgets."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from earmark.definitions import EVERY_BUDGET, Code, Status
from earmark.instant import to_ms
from earmark.ledger import changes, terms
from earmark.ledger.book import Book
from earmark.ledger.budget import Budget, Terms
from earmark.ledger.commands import ChangeTerms, Command
from earmark.ledger.limits import Limit
from earmark.ledger.outcomes import Refusal
from earmark.ledger.periods import Period
from earmark.service.commits.submission import submit
from earmark.service.runtime import RefusalError, Service, unknown_budget
from earmark.store import layout, listings
from earmark.store.books import is_being_restored, read_book, read_budgets
from earmark.store.commit import commit
from earmark.store.connection import StoreError, Transient, WriteConflict
from earmark.store.keys import Key
from earmark.wire import requests
from earmark.wire.requests import BudgetChange, NewBudget, Rules


def load_book(service: Service, budget_id: str, operation_keys: Sequence[str] = ()) -> Book:
    book = service.retry(lambda: read_book(service.store, budget_id, operation_keys))
    if book is None:
        raise unknown_budget(budget_id)
    return book


def get(service: Service, budget_id: str) -> Budget:
    return load_book(service, budget_id).budget.as_of(service.clock.now_ms())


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
    budgets = [budget.as_of(now_ms) for budget in found.values() if budget]
    return budgets, ids[-1] if more and ids else None


def with_rules(base: Terms, rules: Rules) -> Terms:
    """`base` with the rules that were sent. A rule that was sent as null is cleared."""
    resources, alert_at = rules.allowed_resources, rules.alert_at
    sent: dict[str, dict[str, Any]] = {
        "max_amount": {"max_amount": rules.max_amount},
        "approval_above": {"approval_above": rules.approval_above},
        "allowed_resources": {"allowed_resources": None if resources is None else tuple(resources)},
        "expires_at": {"expires_at_ms": rules.expires_at and to_ms(rules.expires_at)},
        "alert_at": {"alert_at": None if alert_at is None else tuple(sorted(set(alert_at)))},
        "limits": {"limits": tuple(map(_limit, rules.limits or ()))},
    }
    for name in rules.model_fields_set & sent.keys():
        base = replace(base, **sent[name])
    return base


def _limit(sent: requests.Limit) -> Limit:
    resources = None if sent.resources is None else tuple(sent.resources)
    period = _period(sent.period)
    return Limit(sent.name, sent.limit, period, sent.per, sent.counts, resources, sent.mode)


def _period(sent: requests.Period | None) -> Period | None:
    return Period(sent.every, sent.time_zone) if sent else None


def create(service: Service, admin: Key, new: NewBudget) -> tuple[Budget, bool]:
    """The budget, and whether this call created it."""
    wanted = with_rules(Terms(new.unit, new.limit, period=_period(new.period)), new)

    def attempt() -> tuple[Budget, bool]:
        book = terms.create(new.id, wanted, admin.name, service.clock.now_ms())
        try:
            commit(service.store, book)
        except WriteConflict:
            existing = read_book(service.store, new.id)
            if existing is None and is_being_restored(service.store, new.id):
                detail = (
                    f"Budget '{new.id}' is being restored, or its restore was interrupted. "
                    "Nothing was changed. Run `earmark restore` to its end, or choose another id."
                )
                raise RefusalError(Refusal(Code.BUDGET_EXISTS, detail)) from None
            if existing is None:
                raise
            return existing.budget.as_of(service.clock.now_ms()), False
        return book.budget.as_of(book.budget.at_ms), True

    budget, created = service.retry(attempt)
    if replace(budget.terms, status=wanted.status, stays_frozen=False) != wanted:
        raise RefusalError(
            Refusal(
                Code.BUDGET_EXISTS,
                f"Budget '{new.id}' exists with other terms. Nothing was changed. "
                "Change its terms, or choose another id.",
            )
        )
    return budget, created


def change(service: Service, budget_id: str, admin: Key, wanted: BudgetChange) -> Budget:
    def command() -> Command:
        budget = load_book(service, budget_id).budget
        if wanted.supersedes not in (None, budget.limit_digest):
            raise RefusalError(changes.TERMS_CHANGED)
        changed = replace(
            with_rules(budget.terms, wanted),
            limit=budget.terms.limit if wanted.limit is None else wanted.limit,
            status=Status(wanted.status or budget.terms.status),
        )
        return ChangeTerms(service.nonce(), admin.name, changed, budget.changes.version)

    return submit_change(service, budget_id, command).budget.as_of(service.clock.now_ms())


def submit_change(service: Service, budget_id: str, command: Callable[[], Command]) -> Book:
    """Submit a command that replaces what it has read, anew whenever another gets in first."""
    deadline = service.deadline()

    def attempt() -> Book:
        change = command()
        try:
            return submit(service, budget_id, change, deadline)
        except RefusalError as refused:
            if refused.refusal.code is Code.TERMS_CHANGED:
                raise WriteConflict(refused.refusal.detail) from refused
            raise
        except Transient as error:
            # It may have landed, and a new command could then undo a change made since.
            raise StoreError(str(error)) from error

    return deadline.retry(attempt)
