"""Errors, mapped to HTTP once."""

from http import HTTPStatus

from earmark.definitions import Code
from earmark.ledger.outcomes import Refusal
from earmark.wire.answers import AwaitingApproval, NoRoom, Problem

# Every other refusal is a conflict with the state of the budget.
_STATUS = {
    Code.UNAUTHENTICATED: HTTPStatus.UNAUTHORIZED,
    Code.FORBIDDEN: HTTPStatus.FORBIDDEN,
    Code.NOT_FOUND: HTTPStatus.NOT_FOUND,
    Code.METHOD_NOT_ALLOWED: HTTPStatus.METHOD_NOT_ALLOWED,
    Code.TOO_LARGE: HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    Code.INVALID_REQUEST: HTTPStatus.UNPROCESSABLE_ENTITY,
    Code.UNIT_MISMATCH: HTTPStatus.UNPROCESSABLE_ENTITY,
    Code.TOO_DEEP: HTTPStatus.UNPROCESSABLE_ENTITY,
    Code.INTERNAL_ERROR: HTTPStatus.INTERNAL_SERVER_ERROR,
    Code.UNAVAILABLE: HTTPStatus.SERVICE_UNAVAILABLE,
}
_IN_DOUBT = (
    "This is not a permit, and the request may or may not have taken effect. "
    "Send it again unchanged: a retry under the same operation key counts once."
)

UNAVAILABLE = Refusal(Code.UNAVAILABLE, f"The ledger is busy or cannot be reached. {_IN_DOUBT}")
INTERNAL_ERROR = Refusal(Code.INTERNAL_ERROR, f"Earmark failed, and has logged why. {_IN_DOUBT}")

HEADERS = {
    HTTPStatus.UNAUTHORIZED.value: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.SERVICE_UNAVAILABLE.value: {"Retry-After": "1"},
}


def problem(refusal: Refusal) -> Problem:
    status = _STATUS.get(refusal.code, HTTPStatus.CONFLICT)
    model = NoRoom if refusal.shortfall else AwaitingApproval if refusal.waiting else Problem
    details = refusal.shortfall or refusal.waiting
    return model(
        title=status.phrase,
        status=status.value,
        code=refusal.code,
        detail=refusal.detail,
        unit=refusal.unit,
        **(details._asdict() if details else {}),
    )
