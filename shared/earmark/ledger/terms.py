"""Creating a budget, changing its terms and closing it."""

from dataclasses import replace
from typing import Any

from earmark.definitions import Code, Status
from earmark.digest import digest
from earmark.ledger import changes
from earmark.ledger.book import Book, moment, present
from earmark.ledger.budget import Budget, Grant, Start, Terms, parent_id
from earmark.ledger.commands import ChangeTerms
from earmark.ledger.limits import OWN, Limit
from earmark.ledger.outcomes import Refusal, budget_closed
from earmark.ledger.periods import Period


def describe(budget_id: str, terms: Terms) -> dict[str, Any]:
    """What `limitDigest` is the digest of. Terms that are not set are left out."""
    return present(
        {
            "id": budget_id,
            "unit": terms.unit,
            "limit": terms.limit,
            "status": terms.status,
            "frozen": terms.stays_frozen or None,
            "period": _describe_period(terms.period),
            "maxAmount": terms.max_amount,
            "approvalAbove": terms.approval_above,
            "allowedResources": terms.allowed_resources,
            "expiresAt": moment(terms.expires_at_ms),
            "alertAt": terms.alert_at,
            "limits": [_describe_limit(limit) for limit in terms.limits] or None,
        }
    )


def _describe_limit(limit: Limit) -> dict[str, Any]:
    return present(
        {
            "name": limit.name,
            "limit": limit.amount,
            "period": _describe_period(limit.period),
            "per": limit.per,
            "counts": limit.counts,
            "resources": limit.resources,
            "mode": limit.mode,
        }
    )


def _describe_period(period: Period | None) -> dict[str, str] | None:
    return {"every": period.every, "timeZone": period.time_zone} if period else None


def create(budget_id: str, terms: Terms, by: str, now_ms: int, grant: Grant | None = None) -> Book:
    blank = Budget(budget_id, terms, "", grant=grant)
    funding = grant and {
        "budget": parent_id(budget_id),
        "operationKey": grant.operation_key,
        "endsAt": moment(grant.ends_at_ms),
        "labels": grant.labels or None,
    }
    fields = {
        "by": by,
        "resetsAt": moment(blank.balance(terms.own_limit, now_ms).totals.resets_at_ms),
        "parent": funding and present(funding),
    }
    book = _set_terms(Book(blank), "created", blank, terms, now_ms, fields)
    return replace(book, due_ms=book.budget.ends_at_ms) if grant else book


def turn(book: Book, now_ms: int) -> Book:
    """Record a new period of the budget's own limit. Named limits turn without an entry."""
    budget = book.budget
    own = budget.balance(budget.terms.own_limit, now_ms)
    if own.totals is budget.totals[OWN]:
        return book
    return book.record("period", now_ms, {"resetsAt": moment(own.totals.resets_at_ms)}, [own])


def change(book: Book, command: ChangeTerms, now_ms: int) -> Book | Refusal:
    budget = book.budget
    if command.attempt in budget.changes.recent:
        return book
    recorded = changes.after(budget.changes, command.attempt, command.replaces)
    if isinstance(recorded, Refusal):
        return recorded
    terms = _allowed(budget, command.terms)
    if isinstance(terms, Refusal):
        return terms
    # Terms that are already in force are recorded too: a second freeze has to outdate an
    # unfreeze that is still on its way.
    changed = replace(budget, changes=recorded)
    book = _set_terms(book, "terms", changed, terms, now_ms, {"by": command.by})
    if budget.grant and book.budget.ends_at_ms != budget.ends_at_ms:
        return replace(book, due_ms=book.budget.ends_at_ms)
    return book


def _allowed(budget: Budget, wanted: Terms) -> Terms | Refusal:
    if budget.terms.status is Status.CLOSED:
        return _for_closed(budget, wanted)
    return _past_grant(budget, wanted) or _changes_what_is_fixed(budget, wanted) or wanted


def _for_closed(budget: Budget, wanted: Terms) -> Terms | Refusal:
    """A closed budget can only be frozen and unfrozen, which decides if its permits can be used."""
    terms, freeze = budget.terms, wanted.status is Status.FROZEN
    only_status = replace(wanted, status=terms.status, stays_frozen=terms.stays_frozen) == terms
    if only_status and (freeze or (wanted.status is Status.ACTIVE and terms.stays_frozen)):
        return replace(terms, stays_frozen=freeze)
    return budget_closed(budget.id)


def _past_grant(budget: Budget, wanted: Terms) -> Refusal | None:
    grant, expiry_ms = budget.grant, wanted.expires_at_ms
    if grant and wanted.limit > grant.amount:
        return Refusal(
            Code.EXCEEDS_DELEGATION,
            f"The parent of '{budget.id}' set {grant.amount} {budget.terms.unit} aside for "
            "it, so its limit cannot be higher. Nothing was changed. Create another sub-budget.",
        )
    is_new = expiry_ms != budget.terms.expires_at_ms
    if grant and grant.ends_at_ms and expiry_ms and is_new and expiry_ms > grant.ends_at_ms:
        return Refusal(
            Code.EXCEEDS_DELEGATION,
            f"Budget '{budget.id}' ends with the period that funded it, at "
            f"{moment(grant.ends_at_ms)}. Nothing was changed. Delegate again in the next period.",
        )
    return None


def _changes_what_is_fixed(budget: Budget, wanted: Terms) -> Refusal | None:
    for new in wanted.limits:
        old = budget.terms.limit_named(new.name) or new
        for part in ("period", "per", "counts"):
            if getattr(new, part) != getattr(old, part):
                return Refusal(
                    Code.LIMIT_FIXED,
                    f"The `{part}` of limit '{new.name}' cannot change, because what it has "
                    "counted would be lost. Nothing was changed. Add a limit under another name.",
                )
    return None


def close(book: Book, now_ms: int, cause: str, by: str | None = None) -> Book:
    budget = book.budget
    if budget.terms.status is Status.CLOSED:
        return book
    # An agent can close what it delegated, and that must not lift an admin's freeze.
    terms = replace(budget.terms, status=Status.CLOSED, stays_frozen=budget.terms.frozen)
    book = _set_terms(book, "closed", budget, terms, now_ms, {"by": by, "cause": cause})
    return replace(book, due_ms=now_ms)


def expire(book: Book, now_ms: int) -> Book:
    """Close a sub-budget that can never permit again, so that its parent gets the rest back."""
    if book.budget.grant is None:
        return book
    if book.budget.has_expired(now_ms):
        return close(book, now_ms, "expired")
    # Only what is stored counts here: an ancestor's expiry can still be put off until it closes.
    if any(ancestor.terms.status is Status.CLOSED for ancestor in book.ancestors):
        return close(book, now_ms, "ancestor_closed")
    return book


def _set_terms(
    book: Book, kind: str, budget: Budget, terms: Terms, now_ms: int, fields: dict[str, Any]
) -> Book:
    described, now = describe(budget.id, terms), Start(budget.revision + 1, now_ms)
    starts = {limit.name: budget.starts.get(limit.name, now) for limit in terms.limits}
    changed = replace(budget, terms=terms, limit_digest=digest(described), starts=starts)
    balances = [changed.balance(limit, now_ms) for limit in terms.all_limits if not limit.per]
    fields |= {
        "terms": described,
        "limitDigest": changed.limit_digest,
        "supersedes": budget.limit_digest or None,
    }
    # The head keeps the totals of these balances only, so a removed limit's go.
    return book.record(kind, now_ms, fields, balances, budget=replace(changed, totals={}))
