"""Requests that need a person's approval: waiting for the verdict, and giving it."""

import math
import time
from collections.abc import Callable
from contextlib import suppress

from earmark.client.asking import pauses
from earmark.client.base import Base, given
from earmark.client.errors import AwaitingApproval, InvalidInput, OutcomeUnknown, Unavailable
from earmark.client.plans import Pages, Plan, listing, method
from earmark.wire import answers, endpoints

# Seconds to wait for a verdict. True waits for as long as one can come, None does not wait, and
# False has the request denied rather than left for a person.
type ApprovalWait = float | bool | None

# People take seconds or hours, and the retries of a request share its budget's capacity.
_FIRST_POLL_S = 0.25
_SLOWEST_POLL_S = 5.0


def seconds_to_wait(wait: ApprovalWait) -> float:
    if wait is None or isinstance(wait, bool):
        return math.inf if wait else 0
    if not (isinstance(wait, int | float) and wait >= 0):
        raise InvalidInput(f"wait_for_approval is seconds, True, False or None, not {wait!r}.")
    return wait


def await_verdict[T](ask: Callable[[], Plan[T]], seconds: float) -> Plan[T]:
    """Repeat a request, under its one key, for as long as it awaits approval."""
    try:
        return (yield from ask())
    except AwaitingApproval as error:
        waiting = error
    for pause in pauses(time.monotonic() + seconds, _FIRST_POLL_S, _SLOWEST_POLL_S):
        yield pause
        # The request stays held through an outage, so an outage does not end the wait.
        with suppress(AwaitingApproval, Unavailable, OutcomeUnknown):
            return (yield from ask())
    raise waiting


class ApprovalCalls(Base):
    """The clients' calls about requests that need a person's approval."""

    @listing
    def approvals(
        self, budget: str | None = None, *, page_size: int = 1000
    ) -> Pages[answers.Operation]:
        """The requests that await approval in a budget and below it, or in the key's scope."""
        return self._pages(endpoints.LIST_APPROVALS, query=given(budget=budget, limit=page_size))

    @method
    def approve(self, budget: str, operation_key: str, *, reason: str) -> Plan[answers.Operation]:
        """Turn a waiting request into a permit. The first verdict stands."""
        return self._review(budget, operation_key, "approve", reason)

    @method
    def reject(self, budget: str, operation_key: str, *, reason: str) -> Plan[answers.Operation]:
        """Deny a waiting request and free its hold. The agent is shown the reason."""
        return self._review(budget, operation_key, "reject", reason)

    def _review(
        self, budget: str, operation_key: str, verdict: str, reason: str
    ) -> Plan[answers.Operation]:
        return self._call(
            endpoints.REVIEW,
            {"budget_id": budget, "operation_key": operation_key},
            body={"verdict": verdict, "reason": reason},
        )
