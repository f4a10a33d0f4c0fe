"""Sends one request until it has an answer, and keeps track of whether it may have taken effect."""

import time
from dataclasses import dataclass
from typing import Any

import httpx2

from earmark.client import errors
from earmark.client.connection import Connection, Fields
from earmark.client.matching import is_about
from earmark.client.plans import Plan, Reply
from earmark.client.retry import Retry
from earmark.definitions import Code
from earmark.wire import endpoints
from earmark.wire.answers import AwaitingApproval, Denial, NoRoom, Problem
from earmark.wire.endpoints import Endpoint

UNEXPECTED_ANSWER = "unexpected_answer"
_MISDIRECTED = "the answer was about another operation or budget"

NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError)
_REFUSALS: dict[int, type[errors.Refused]] = {
    401: errors.Unauthenticated,
    403: errors.Forbidden,
    404: errors.NotFound,
    409: errors.Conflict,
}


@dataclass(frozen=True)
class Exchange:
    """One request, whose path, query and body have the fields `asked`.

    A `repeatable` request takes effect once however often it arrives.
    """

    endpoint: Endpoint
    request: httpx2.Request
    asked: Fields
    repeatable: bool
    advice: str

    def plan(self, connection: Connection, retry: Retry) -> Plan[Any]:
        started, attempts, in_doubt = time.monotonic(), 0, False
        writes = self.endpoint.method != "GET" and self.endpoint is not endpoints.CHECK
        while True:
            reply: Reply = yield self.request
            attempts += 1
            retry_after, cause = None, None
            if isinstance(reply, httpx2.RequestError):
                cause, trouble = reply, connection.without_secret(repr(reply))
                arrived = not isinstance(reply, NEVER_SENT)
            elif reply.is_success:
                connection.clock.hear(reply.headers.get("date"))
                try:
                    answer = self._answer(reply)
                except KeyError, ValueError:
                    # Never chained: a parser's error quotes the body, which may hold a secret.
                    trouble, arrived = f"HTTP {reply.status_code} with an unreadable body", True
                else:
                    if is_about(answer, self.asked):
                        return answer
                    trouble, arrived = _MISDIRECTED, True
            elif not is_about((refusal := _refusal(reply, connection)).problem, self.asked):
                trouble, arrived = _MISDIRECTED, True
            else:
                if reply.status_code not in (408, 429) and not reply.is_server_error:
                    if in_doubt and not self._holds_for_every_attempt(refusal):
                        raise self._unknown(f"a retry was refused: {refusal}") from refusal
                    raise refusal
                cause, trouble = None, f"HTTP {reply.status_code}"
                if refusal.code != UNEXPECTED_ANSWER:
                    trouble += f" {refusal.code}"
                arrived, retry_after = reply.status_code != 429, reply.headers.get("retry-after")

            in_doubt = in_doubt or (writes and arrived)
            wait = retry.wait(attempts, time.monotonic() - started, retry_after)
            if wait is None or (in_doubt and not self.repeatable):
                trouble += f" on attempt {attempts}"
                if in_doubt:
                    raise self._unknown(trouble) from cause
                raise errors.Unavailable(
                    f"No answer from {connection.url} ({trouble}). Nothing changed."
                ) from cause
            yield wait

    def _answer(self, response: httpx2.Response) -> Any:
        model = self.endpoint.answers[response.status_code]
        if model is not None:
            return model.model_validate_json(response.content)
        return None if response.status_code == 204 else response.json()

    def _holds_for_every_attempt(self, refusal: errors.Refused) -> bool:
        """Whether this refusal also says what became of the earlier attempts."""
        if refusal.code in (UNEXPECTED_ANSWER, Code.NO_ROOM):
            return False
        if refusal.status == 409:
            # A change of terms has no key, so it may have applied before the conflict arose.
            return self.endpoint is not endpoints.CHANGE_BUDGET
        if refusal.status == 404:
            return self.endpoint.method != "DELETE"
        return refusal.status in (402, 422)

    def _unknown(self, trouble: str) -> errors.OutcomeUnknown:
        return errors.OutcomeUnknown(
            f"The call may have taken effect ({trouble.rstrip('.')}). {self.advice}"
        )


def _refusal(response: httpx2.Response, connection: Connection) -> errors.Refused:
    status = response.status_code
    try:
        if status == 402:
            return errors.Denied(Denial.model_validate_json(response.content))
        problem = Problem.model_validate_json(response.content)
        if problem.code == Code.NO_ROOM:
            return errors.NoRoom(NoRoom.model_validate_json(response.content))
        if problem.code == Code.AWAITING_APPROVAL:
            return errors.AwaitingApproval(AwaitingApproval.model_validate_json(response.content))
    except ValueError:
        what = "a redirect, which is never followed" if 300 <= status < 400 else "not Earmark's"
        detail = f"The answer from {connection.url} (HTTP {status}) is {what}. Check the URL."
        return errors.Refused(
            Problem(title="Unexpected answer", status=status, code=UNEXPECTED_ANSWER, detail=detail)
        )
    checked = {"status": status, "detail": connection.without_secret(problem.detail)}
    return _REFUSALS.get(status, errors.Refused)(problem.model_copy(update=checked))
