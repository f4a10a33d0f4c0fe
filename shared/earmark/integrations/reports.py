"""Telling Earmark what became of a hold, without ever costing the caller its result."""

import logging
from dataclasses import dataclass

from earmark.client.clients import AsyncClient, Client
from earmark.client.errors import EarmarkError, NotFound, OutcomeUnknown
from earmark.integrations.steps import Steps, uninterrupted
from earmark.vocabulary import Effect

log = logging.getLogger("earmark")


@dataclass(frozen=True)
class Hold:
    client: Client | AsyncClient
    budget: str
    operation_key: str
    claim_key: str | None = None

    def report(self, effect: Effect, amount: int | None = None, **evidence: object) -> Steps[None]:
        try:
            yield uninterrupted(
                self.client.observe(
                    self.budget,
                    self.operation_key,
                    effect,
                    amount,
                    claim_key=self.claim_key,
                    evidence=evidence or None,
                )
            )
        # RuntimeError is what a closed client raises.
        except (EarmarkError, RuntimeError) as error:
            if effect is Effect.NONE and isinstance(error, NotFound):
                return
            log.warning(
                "Could not report %s%s for operation %s of budget %s, so its hold may remain: %s",
                effect,
                "" if amount is None else f" with amount {amount}",
                self.operation_key,
                self.budget,
                error,
            )

    def give_up(self, error: BaseException) -> Steps[None]:
        """Frees a hold or claim that may exist although its answer never came. No work began."""
        if isinstance(error, OutcomeUnknown) or not isinstance(error, EarmarkError):
            yield from self.report(Effect.NONE, error=type(error).__name__)
