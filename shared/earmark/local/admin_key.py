"""The admin key that a stack starts with."""

from earmark.definitions import EVERY_BUDGET, Role
from earmark.local.errors import StackError
from earmark.local.notes import Notes
from earmark.service import keys
from earmark.service.runtime import Service
from earmark.store.keys import read_keys

_NOTE = "admin key"


def admin_key(service: Service, given: str | None, notes: Notes) -> str:
    """The secret that was given, else the one that an earlier run made, else a new one.

    A given secret is never noted. A key that exists is never issued again, which would undo its
    revocation or widen its roles.
    """
    secret = given or notes.get(_NOTE)
    key_id = secret and keys.identify(secret)[0]
    known = read_keys(service.store, [key_id]).get(key_id) if key_id else None
    if secret and known:
        if not known.revoked and Role.ADMIN in known.roles and known.scope == EVERY_BUDGET:
            return secret
        if given:
            raise StackError(
                f"The admin key that was given is {known.id} in this data folder, which is revoked "
                "or is not an admin of every budget. Change or unset EARMARK_ADMIN_KEY."
            )
    _, secret = keys.issue(service, "admin", [Role.ADMIN], EVERY_BUDGET, given)
    if not given:
        notes.set(_NOTE, secret)
    return secret
