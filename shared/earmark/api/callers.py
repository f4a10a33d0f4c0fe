"""Who is calling, and whether they may."""

from collections.abc import Sequence

from earmark.definitions import Code, Role
from earmark.ledger.operation import Operation
from earmark.ledger.outcomes import Refusal
from earmark.service.keys import Authenticator
from earmark.service.runtime import RefusalError
from earmark.store.keys import Key


def authenticate(authenticator: Authenticator, authorization: str | None) -> Key:
    scheme, _, secret = (authorization or "").strip().partition(" ")
    key = authenticator.key_for(secret.strip()) if scheme.lower() == "bearer" else None
    if key is None:
        raise RefusalError(
            Refusal(
                Code.UNAUTHENTICATED,
                "The key is missing, wrong or revoked. Nothing was changed. "
                "Send a key's secret as `Authorization: Bearer <secret>`.",
            )
        )
    return key


def require(key: Key, roles: Sequence[Role], budget_id: str | None) -> None:
    if not any(role in key.roles for role in roles):
        raise forbidden(f"This call needs a key with the role {' or '.join(roles)}.")
    if budget_id is not None and not key.covers(budget_id):
        raise forbidden(f"This key is for budget '{key.scope}' and its sub-budgets only.")


def may_read(key: Key, operation: Operation) -> bool:
    """An agent reads only its own operations. Every other role reads all in its scope."""
    request = operation.request
    return key.reaches(request.labels) and (key.roles != (Role.AGENT,) or request.agent == key.name)


def forbidden(cause: str) -> RefusalError:
    return RefusalError(Refusal(Code.FORBIDDEN, f"{cause} Nothing was changed. Use another key."))
