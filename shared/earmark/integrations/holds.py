"""Taking a hold and telling Earmark what became of it, whether or not the caller is cancelled."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self
from weakref import WeakSet

from earmark.client.clients import AsyncClient, Client
from earmark.client.errors import (
    AwaitingApproval,
    Denied,
    EarmarkError,
    Forbidden,
    OutcomeUnknown,
    Refused,
)
from earmark.client.steps import CancellationPoint, Steps, Uninterrupted, attempt
from earmark.definitions import Code, Effect, Role
from earmark.wire.answers import Permit, Problem

log = logging.getLogger("earmark")

_with_both_roles: WeakSet[Client | AsyncClient] = WeakSet()


class ApprovalTimeout(Refused):
    """No verdict came within the guard's wait, so it withdrew the request. The work did not run."""

    @classmethod
    def of(cls, operation_key: str, seconds: float) -> Self:
        detail = (
            f"So much needs a person's approval, and no verdict came in {seconds:g} s. Request "
            f"'{operation_key}' is withdrawn, and nothing was spent. Ask when it can be reviewed."
        )
        error = cls(Problem(title="Conflict", status=409, code="approval_timeout", detail=detail))
        error.operation_key = operation_key
        return error


@dataclass(frozen=True)
class GuardHold:
    """One operation's hold, which a guard frees or settles with a report."""

    client: Client | AsyncClient
    budget: str
    operation_key: str
    claim_key: str | None = None

    def authorize(
        self, amount: int, *, approval_wait_s: float = 0, **request: Any
    ) -> Steps[Permit]:
        """Takes the hold, given the rest of `Client.authorize`'s arguments.

        If it needs a person's approval and there is no time to wait, it is denied at once.
        """
        ask = partial(
            self.client.authorize, self.budget, amount, operation_key=self.operation_key, **request
        )
        try:
            permit: Permit = yield from self.take(
                partial(ask, wait_for_approval=None if approval_wait_s else False)
            )
        except AwaitingApproval:
            return (yield from self._await_approval(ask, approval_wait_s))
        return permit

    def take(self, request: Callable[[], object]) -> Steps[Any]:
        """Makes the authorization or claim in `request`, and returns its answer if work may begin.

        A cancelled caller waits for the answer and then frees the hold, since a `none` that was
        sent at once could overtake the request. `request` may be called more than once.
        """
        times_made = 0

        def make() -> object:
            nonlocal times_made
            times_made += 1
            return request()

        def failed(error: BaseException) -> Steps[None]:
            # Only a denial of its repeat shows that a request which was cut off holds nothing.
            if times_made > 1 and not isinstance(error, Denied):
                return self.report(Effect.NONE, error=type(error).__name__)
            return self.give_up(error)

        answer = yield from attempt(lambda: Uninterrupted(make), failed)
        yield from attempt(CancellationPoint, self.give_up)
        return answer

    def give_up(self, error: BaseException) -> Steps[None]:
        """Frees the hold of work that never began, unless `error` shows that none was taken."""
        if isinstance(error, OutcomeUnknown) or not isinstance(error, EarmarkError):
            yield from self.report(Effect.NONE, error=type(error).__name__)

    def _await_approval(self, ask: Callable[..., object], seconds: float) -> Steps[Permit]:
        # The request is stored by now, so a withdrawal cannot overtake it and the wait may be cut.
        yield from attempt(CancellationPoint, self._withdraw)
        try:
            permit: Permit = yield from attempt(
                partial(ask, wait_for_approval=seconds), self._withdraw
            )
        except AwaitingApproval as waiting:
            raise ApprovalTimeout.of(self.operation_key, seconds) from waiting
        yield from attempt(CancellationPoint, self._withdraw)
        return permit

    def _withdraw(self, error: BaseException) -> Steps[None]:
        """Frees a request that awaited approval, also if it has just been approved."""
        if not isinstance(error, Denied):
            yield from self.report(Effect.NONE, error=type(error).__name__)

    def report(self, effect: Effect, amount: int | None = None, **evidence: object) -> Steps[None]:
        """Reports the outcome, and warns if the hold may remain. A failure is never raised."""
        try:
            yield Uninterrupted(
                lambda: self.client.observe(
                    self.budget,
                    self.operation_key,
                    effect,
                    amount,
                    claim_key=self.claim_key,
                    evidence=evidence or None,
                )
            )
        except BaseException as error:
            log.warning(
                "Could not report %s%s for operation %s of budget %s, so its hold may remain: %s",
                effect,
                "" if amount is None else f" with amount {amount}",
                self.operation_key,
                self.budget,
                str(error) or type(error).__name__,
            )
            if not isinstance(error, Exception):
                raise
        else:
            if effect is Effect.UNKNOWN:
                log.warning(
                    "The outcome of operation %s of budget %s is unknown, so its hold counts "
                    "against the limit until an admin resolves it.",
                    self.operation_key,
                    self.budget,
                )


def require_both_roles(client: Client | AsyncClient) -> Steps[None]:
    """Refuses a key that could take holds but not report on them. Asks once for each client."""
    if client in _with_both_roles:
        return
    roles = set((yield client.whoami()).roles)
    if Role.AGENT not in roles or not roles & {Role.OBSERVER, Role.ADMIN}:
        detail = (
            "This guard reports its own spending, so its key needs both the agent and the "
            "observer role. Nothing was reserved."
        )
        raise Forbidden(Problem(title="Forbidden", status=403, code=Code.FORBIDDEN, detail=detail))
    _with_both_roles.add(client)
