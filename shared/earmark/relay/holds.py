"""The hold for one relayed call: taking it with its claim, and reporting what became of it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

from earmark.definitions import Code, Effect
from earmark.digest import digest
from earmark.ledger import observations
from earmark.ledger.commands import Authorize
from earmark.ledger.operation import Operation, Request
from earmark.ledger.outcomes import Refusal
from earmark.service import operations
from earmark.service.authorizations import decide, decide_after_reports
from earmark.service.runtime import RefusalError, Service
from earmark.store.commit import Put
from earmark.store.connection import StoreError

# The name under which the gateway claims and reports.
GATEWAY = "earmark:gateway"


class HoldDenied(Exception):
    """The budget denied the hold for a relayed call."""

    def __init__(self, operation: Operation) -> None:
        super().__init__(operation.decision.reason)
        self.operation = operation


class GatewayHold:
    """An operation that the gateway has claimed, in this call or in an earlier one."""

    def __init__(self, service: Service, budget_id: str, key: str) -> None:
        self._service, self.budget_id, self.key = service, budget_id, key
        self._claim_key: str | None = None
        # The operation as it is stored, while that is known without a read.
        self._in_hand: Operation | None = None

    @classmethod
    def take(
        cls, service: Service, budget_id: str, request: Request, tentative: bool = False
    ) -> tuple[Self, Operation]:
        """Raises `HoldDenied`, `RefusalError` or `StoreError` unless the call may be sent, once."""
        hold = cls(service, budget_id, request.operation_key)
        hold._claim_key = service.nonce()
        claim = observations.new_claim(GATEWAY, hold._claim_key)
        command = Authorize(request, tentative, claim, await_approval=False)
        # Whoever asks tentatively does its own waiting.
        ask = decide if tentative else decide_after_reports
        try:
            operation = ask(service, budget_id, command).operation
        except StoreError:
            hold._release_if_made()
            raise
        if not operation.permitted:
            raise HoldDenied(operation)
        if not hold._is_claimed_here(operation):
            detail = f"Operation '{hold.key}' belongs to another call. Nothing more was held."
            raise RefusalError(Refusal(Code.ALREADY_CLAIMED, detail))
        hold._in_hand = operation
        return hold, operation

    def report(
        self,
        effect: Effect,
        evidence: dict[str, Any],
        amount: int | None = None,
        alongside: Sequence[Put] = (),
    ) -> None:
        self._service.retry(lambda: self.try_to_report(effect, evidence, amount, alongside))

    def try_to_report(
        self,
        effect: Effect,
        evidence: dict[str, Any],
        amount: int | None = None,
        alongside: Sequence[Put] = (),
    ) -> None:
        """One attempt to store the observation, in one write with the items `alongside`."""
        service = self._service
        read, self._in_hand = self._in_hand or self._read(), None
        new = observations.observation(GATEWAY, effect, amount, evidence, service.clock.now_ms())
        observed = observations.accept(read, new, None, self._claim_key, False)
        operations.store(service, self.budget_id, read, observed, alongside)

    def _read(self) -> Operation:
        return operations.read(self._service, self.budget_id, self.key)

    def _is_claimed_here(self, operation: Operation) -> bool:
        return bool(operation.claim and operation.claim.key_digest == digest(self._claim_key))

    def _release_if_made(self) -> None:
        """A commit whose every reply was lost has left a hold that nobody else can use."""
        with suppress(RefusalError, StoreError):
            if self._is_claimed_here(self._read()):
                self.report(Effect.NONE, {"cause": Code.UNAVAILABLE})
