"""A call that holds a permit, until its outcome has been reported."""

import os
import time
from contextlib import suppress

from earmark.client.errors import EarmarkError
from earmark.client.steps import Steps, Uninterrupted
from earmark.definitions import Effect
from earmark.integrations.holds import GuardHold, log
from earmark.metering import LlmCall, Outcome
from earmark.metering.memory import Memory


class Attempt:
    """One sending of a call, or a later reading of its background response. It reports once."""

    def __init__(
        self,
        hold: GuardHold,
        call: LlmCall,
        pending: Memory[str, tuple[str, LlmCall]],
        response_id: str | None = None,
    ) -> None:
        self.call = call
        self._hold = hold
        self._pending = pending
        self._response_id = response_id
        self._started = time.monotonic()
        self._process: int | None = os.getpid()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def is_open(self) -> bool:
        """Whether a report is due. One that a forked child inherits is its parent's to make."""
        return self._process == os.getpid()

    def report(self, outcome: Outcome) -> Steps[None]:
        if not self.is_open:
            return
        self._process, hold = None, self._hold
        if self._response_id is not None:
            # A reading that shows no end changes nothing.
            if outcome.effect is Effect.UNKNOWN or not self._pending.pop(self._response_id):
                return
        elif outcome.pending:
            self._pending.put(outcome.pending, (hold.operation_key, self.call))
            # This only notes the response's id on the hold, for whoever may have to resolve it.
            with suppress(EarmarkError):
                yield Uninterrupted(
                    lambda: hold.client.unknown(
                        hold.budget, hold.operation_key, evidence=outcome.evidence
                    )
                )
            return
        if outcome.warning:
            log.warning("%s (operation %s)", outcome.warning, hold.operation_key)
        yield from hold.report(outcome.effect, outcome.amount, **outcome.evidence)

    def warn_if_open(self) -> None:
        if self.is_open and self._response_id is None:
            log.warning(
                "The stream of operation %s of budget %s was neither read to its end nor closed, "
                "so its hold remains until its HTTP client is closed or an admin resolves it.",
                self._hold.operation_key,
                self._hold.budget,
            )
