"""Keeps a change whose caller has died or given up from undoing a later one."""

from earmark.definitions import Code
from earmark.ledger.budget import Changes
from earmark.ledger.outcomes import Refusal

# How many later changes a caller can sleep through and still learn that its own has landed.
REMEMBERED_CHANGES = 8

TERMS_CHANGED = Refusal(
    Code.TERMS_CHANGED,
    "The terms changed meanwhile. Nothing was changed. Read them, and send the change again.",
)


def after(changes: Changes, attempt: str, replaces: int) -> Changes | Refusal:
    """The record once `attempt` has replaced version `replaces`, if that is still the latest."""
    if changes.version - replaces > REMEMBERED_CHANGES:
        return Refusal(
            Code.UNAVAILABLE,
            "The terms are changing too fast to tell whether this change landed. No money moved. "
            "Read them, and send the change again if it is still wanted.",
        )
    if changes.version != replaces:
        return TERMS_CHANGED
    return Changes(replaces + 1, (*changes.recent, attempt)[-REMEMBERED_CHANGES:])
