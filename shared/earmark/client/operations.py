"""Calls that follow one spend: ask, claim, report, refund, and read what became of it."""

import time
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from earmark.client.approvals import ApprovalWait, await_verdict, seconds_to_wait
from earmark.client.asking import Asking, pauses
from earmark.client.base import given, new_key
from earmark.client.errors import NotSettled, OutcomeUnknown
from earmark.client.labelling import Labels, with_block_labels
from earmark.client.plans import Pages, Plan, listing, method
from earmark.definitions import Effect, State
from earmark.wire import answers, endpoints


class Claimed(answers.Operation):
    """An operation whose one run the caller has won. Give `claim_key` with its report."""

    claim_key: str


class OperationCalls(Asking):
    """The clients' calls about operations."""

    @method
    def authorize(
        self,
        budget: str,
        amount: int | str,
        *,
        action: str,
        resource: str,
        operation_key: str | None = None,
        arguments_digest: str | None = None,
        labels: Labels | None = None,
        tentative: bool = False,
        wait_for_approval: ApprovalWait = None,
    ) -> Plan[answers.Permit]:
        """Hold the amount and return a permit, or raise `Denied`.

        Calls with the same `operation_key` are one purchase. Without one, each call is new.
        A `tentative` call that is over a limit raises `NoRoom` instead, and leaves its key unused.
        One that needs a person's approval raises `AwaitingApproval` unless the verdict comes within
        `wait_for_approval` seconds. With False it is denied at once, and nobody is asked.
        """
        body = request_body(action, resource, operation_key, arguments_digest, labels)
        return self._authorize(budget, amount, body, tentative, wait_for_approval)

    @method
    def check(
        self,
        budget: str,
        amount: int | str,
        *,
        action: str,
        resource: str,
        operation_key: str | None = None,
        arguments_digest: str | None = None,
        labels: Labels | None = None,
    ) -> Plan[answers.Check]:
        """Ask whether `authorize` would permit this now. Nothing is held or promised."""
        body = request_body(action, resource, operation_key, arguments_digest, labels)
        return self._with_amount(
            budget, amount, lambda counted: self._check(budget, body | counted)
        )

    @method
    def claim(
        self, budget: str, operation_key: str, *, claim_key: str | None = None
    ) -> Plan[Claimed]:
        """Win the permit's one run, or raise `Conflict`."""
        claim_key = new_key() if claim_key is None else claim_key
        operation = yield from self._call(
            endpoints.CLAIM, _path(budget, operation_key), body={"claim_key": claim_key}
        )
        return Claimed(**vars(operation), claim_key=claim_key)

    @method
    def occurred(
        self,
        budget: str,
        operation_key: str,
        amount: int | str | None = None,
        *,
        claim_key: str | None = None,
        evidence: Mapping[str, Any] | None = None,
    ) -> Plan[answers.Operation]:
        """Report that it happened. Without an amount, it counts as the amount that was held."""
        return self._observe(budget, operation_key, Effect.OCCURRED, amount, claim_key, evidence)

    @method
    def none(
        self,
        budget: str,
        operation_key: str,
        *,
        claim_key: str | None = None,
        evidence: Mapping[str, Any] | None = None,
    ) -> Plan[answers.Operation]:
        """Report that it did not happen and no longer can, which frees the hold."""
        return self._observe(budget, operation_key, Effect.NONE, None, claim_key, evidence)

    @method
    def unknown(
        self,
        budget: str,
        operation_key: str,
        *,
        claim_key: str | None = None,
        evidence: Mapping[str, Any] | None = None,
    ) -> Plan[answers.Operation]:
        """Report that the outcome could not be seen. The hold stays."""
        return self._observe(budget, operation_key, Effect.UNKNOWN, None, claim_key, evidence)

    @method
    def observe(
        self,
        budget: str,
        operation_key: str,
        effect: Effect | str,
        amount: int | str | None = None,
        *,
        claim_key: str | None = None,
        evidence: Mapping[str, Any] | None = None,
    ) -> Plan[answers.Operation]:
        """`occurred`, `none` or `unknown`, chosen by a value."""
        return self._observe(budget, operation_key, effect, amount, claim_key, evidence)

    @method
    def refund(
        self,
        budget: str,
        operation_key: str,
        amount: int | str,
        *,
        reason: str,
        refund_key: str | None = None,
    ) -> Plan[answers.Operation]:
        """Give consumed money back, once per `refund_key`."""
        body = {"refund_key": new_key() if refund_key is None else refund_key, "reason": reason}
        path = _path(budget, operation_key)
        return self._with_amount(
            budget,
            amount,
            lambda counted: self._call(endpoints.REFUND, path, body=body | counted),
            operation_key,
        )

    @method
    def operation(self, budget: str, operation_key: str) -> Plan[answers.Operation]:
        """An operation's state and the reports about it."""
        return self._call(endpoints.GET_OPERATION, _path(budget, operation_key))

    @method
    def wait_until_settled(
        self, budget: str, operation_key: str, *, timeout: float = 30.0
    ) -> Plan[answers.Operation]:
        """Wait until it is no longer held and every report is applied, or raise `NotSettled`."""
        waits = pauses(time.monotonic() + timeout)
        while True:
            operation: answers.Operation = yield from self._call(
                endpoints.GET_OPERATION, _path(budget, operation_key)
            )
            if operation.state is not State.HELD and not operation.pending:
                return operation
            if (pause := next(waits, None)) is None:
                raise NotSettled(operation)
            yield pause

    @listing
    def holds(
        self,
        budget: str,
        *,
        older_than: timedelta | None = None,
        agent: str | None = None,
        resource: str | None = None,
        page_size: int = 1000,
    ) -> Pages[answers.Operation]:
        """Open holds, oldest first. Those that fund sub-budgets are among them."""
        query = given(state="held", agent=agent, resource=resource, limit=page_size)
        pages = self._pages(endpoints.LIST_OPERATIONS, {"budget_id": budget}, query)
        if older_than is None:
            return pages

        def old_only(cursor: str | None) -> Plan[tuple[list[answers.Operation], str | None]]:
            holds, following = yield from pages(cursor)
            now = self.now()
            old = [hold for hold in holds if max(now - hold.decided_at, timedelta()) >= older_than]
            return old, following if len(old) == len(holds) else None

        return old_only

    @listing
    def flagged(self, budget: str, *, page_size: int = 1000) -> Pages[answers.Operation]:
        """Flagged operations, the latest to be flagged first."""
        query = {"state": "flagged", "limit": page_size}
        return self._pages(endpoints.LIST_OPERATIONS, {"budget_id": budget}, query)

    @listing
    def resolved(self, budget: str, *, page_size: int = 1000) -> Pages[answers.Operation]:
        """Operations whose outcome an admin gave with a reason, the latest first."""
        query = {"state": "resolved", "limit": page_size}
        return self._pages(endpoints.LIST_OPERATIONS, {"budget_id": budget}, query)

    def _authorize(
        self,
        budget: str,
        amount: int | str,
        body: dict[str, Any],
        tentative: bool,
        wait_for_approval: ApprovalWait,
    ) -> Plan[answers.Permit]:
        if wait_for_approval is False:
            body = body | {"await_approval": False}

        def decide(counted: dict[str, Any]) -> Plan[answers.Permit]:
            return self._decide(endpoints.AUTHORIZE, budget, body | counted, tentative)

        return await_verdict(
            lambda: self._with_amount(budget, amount, decide), seconds_to_wait(wait_for_approval)
        )

    def _observe(
        self,
        budget: str,
        operation_key: str,
        effect: Effect | str,
        amount: int | str | None,
        claim_key: str | None,
        evidence: Mapping[str, Any] | None,
    ) -> Plan[answers.Operation]:
        body = given(effect=effect, claim_key=claim_key, evidence=evidence)

        def send(counted: dict[str, Any]) -> Plan[answers.Operation]:
            try:
                operation: answers.Operation = yield from self._call(
                    endpoints.OBSERVE, _path(budget, operation_key), body=body | counted
                )
            except OutcomeUnknown:
                self._watch(budget, operation_key)
                raise
            if effect != Effect.UNKNOWN:
                self._watch(budget, operation_key)
            return operation

        if amount is None:
            return send({})
        return self._with_amount(budget, amount, send, operation_key)


def request_body(
    action: str,
    resource: str,
    operation_key: str | None,
    arguments_digest: str | None,
    labels: Labels | None,
) -> dict[str, Any]:
    """The body of an authorization or a check, but for its amount."""
    return given(
        operation_key=new_key() if operation_key is None else operation_key,
        action=action,
        resource=resource,
        arguments_digest=arguments_digest,
        labels=with_block_labels(labels) or None,
    )


def _path(budget: str, operation_key: str) -> dict[str, str]:
    return {"budget_id": budget, "operation_key": operation_key}
