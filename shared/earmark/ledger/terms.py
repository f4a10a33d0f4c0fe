"""Creating a budget, changing its terms and closing it."""

from dataclasses import replace
from typing import Any

from earmark.digest import digest
from earmark.instant import to_text
from earmark.ledger.alerts import crossed
from earmark.ledger.book import Book, present
from earmark.ledger.commands import ChangeTerms, Refusal
from earmark.ledger.periods import next_boundary_ms, resets_at
from earmark.ledger.state import Budget, Grant, Terms, parent_id
from earmark.vocabulary import Code, Status

# How many later changes a caller can sleep through and still learn that its own has landed.
REMEMBERED_CHANGES = 8


def describe(budget_id: str, terms: Terms) -> dict[str, Any]:
    """What `limitDigest` is the digest of. Terms that are not set are left out."""
    period, expires_at_ms = terms.period, terms.expires_at_ms
    return present(
        {
            "id": budget_id,
            "unit": terms.unit,
            "limit": terms.limit,
            "status": terms.status,
            "period": period and {"every": period.every, "timeZone": period.time_zone},
            "maxAmount": terms.max_amount,
            "allowedResources": terms.allowed_resources,
            "expiresAt": None if expires_at_ms is None else to_text(expires_at_ms),
            "alertAt": terms.alert_at,
        }
    )


def create(budget_id: str, terms: Terms, by: str, now_ms: int, grant: Grant | None = None) -> Book:
    described = describe(budget_id, terms)
    budget = Budget(
        budget_id,
        terms,
        digest(described),
        resets_at_ms=next_boundary_ms(terms.period, now_ms) if terms.period else None,
        grant=grant,
    )
    members = {
        "by": by,
        "terms": described,
        "limitDigest": budget.limit_digest,
        "resetsAt": resets_at(budget),
        "parent": grant and {"budget": parent_id(budget_id), "operationKey": grant.operation_key},
    }
    return Book(budget).record("created", budget, now_ms, members)


def change(book: Book, command: ChangeTerms, now_ms: int) -> Book | Refusal:
    budget = book.budget
    if command.attempt in budget.recent_changes:
        return book
    if budget.terms_version - command.replaces > REMEMBERED_CHANGES:
        return Refusal(
            Code.UNAVAILABLE,
            "The terms are changing too fast to tell whether this change landed. No money moved. "
            "Read the budget, and send the change again if it is still wanted.",
        )
    if budget.terms.status is Status.CLOSED:
        return Refusal(
            Code.BUDGET_CLOSED,
            f"Budget '{budget.id}' is closed for good. Nothing was changed. Create a new one.",
        )
    if budget.terms_version != command.replaces:
        return Refusal(
            Code.TERMS_CHANGED, "The terms changed meanwhile. Nothing was changed. Send it again."
        )
    if budget.grant and command.terms.limit > budget.grant.amount:
        return Refusal(
            Code.EXCEEDS_DELEGATION,
            f"The parent of '{budget.id}' set {budget.grant.amount} {budget.terms.unit} aside for "
            "it, so its limit cannot be higher. Nothing was changed. Create another sub-budget.",
        )
    # Terms that are already in force are recorded too: a second freeze has to outdate an
    # unfreeze that is still on its way.
    recent = (*budget.recent_changes, command.attempt)[-REMEMBERED_CHANGES:]
    budget = replace(budget, recent_changes=recent)
    return _set_terms(book, "terms", budget, command.terms, now_ms, {"by": command.by})


def close(book: Book, now_ms: int, cause: str, by: str | None = None) -> Book:
    budget = book.budget
    if budget.terms.status is Status.CLOSED:
        return book
    budget = replace(budget, closed_while_frozen=budget.terms.status is Status.FROZEN)
    terms = replace(budget.terms, status=Status.CLOSED)
    return _set_terms(book, "closed", budget, terms, now_ms, {"by": by, "cause": cause})


def expire(book: Book, now_ms: int) -> Book:
    """Close a sub-budget that can never permit again, so that its parent gets the rest back."""
    if book.budget.grant is None:
        return book
    if is_expired(book.budget, now_ms):
        return close(book, now_ms, "expired")
    # Only what is stored counts here: an ancestor's expiry can still be put off until it closes.
    if any(ancestor.terms.status is Status.CLOSED for ancestor in book.ancestors):
        return close(book, now_ms, "ancestor_closed")
    return book


def is_expired(budget: Budget, now_ms: int) -> bool:
    expires_at_ms = budget.terms.expires_at_ms
    return expires_at_ms is not None and max(now_ms, budget.at_ms) >= expires_at_ms


def _set_terms(
    book: Book, kind: str, budget: Budget, terms: Terms, now_ms: int, members: dict[str, Any]
) -> Book:
    described = describe(budget.id, terms)
    changed = replace(
        budget, terms=terms, limit_digest=digest(described), terms_version=budget.terms_version + 1
    )
    if terms.limit != budget.terms.limit:
        # A new limit has thresholds of its own to reach.
        changed = replace(
            changed, alerted=tuple(p for p in crossed(changed) if p in budget.alerted)
        )
    members |= {
        "terms": described,
        "limitDigest": changed.limit_digest,
        "supersedes": budget.limit_digest,
    }
    return book.record(kind, changed, now_ms, members)
