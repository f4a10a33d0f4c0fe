"""Getting a hold for a call: quoting it, bidding for room, and waiting for other calls' holds."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypedDict

import httpx2

from earmark.client import errors
from earmark.client.amounts import parse_amount
from earmark.client.approvals import seconds_to_wait
from earmark.client.base import new_key
from earmark.client.clients import AsyncClient, Client
from earmark.client.connection import checked
from earmark.client.labelling import Labels, with_block_labels
from earmark.client.steps import Sleep, Steps
from earmark.definitions import Mode, Reason
from earmark.integrations.holds import GuardHold, require_both_roles
from earmark.metering import (
    ACTION,
    DEFAULT_WAIT_S,
    Bidding,
    CallRefused,
    LlmCall,
    LlmMeter,
    OwnPrices,
    Quote,
    Repeats,
)
from earmark.metering.memory import Memory
from earmark.wire import answers

# How long a call whose cap depends on the room trusts what it has read of the budget's limits.
_TERMS_LIFETIME_S = 60.0
_FOR_ONE_CALLS_SIZE = (Reason.OVER_MAX_AMOUNT, Reason.APPROVAL_REQUIRED)


class TransportOptions(TypedDict, total=False):
    """What both transports take. `BudgetTransport` describes each."""

    ceiling: int | str | None
    provider: str | None
    prices: OwnPrices | None
    labels: Labels | None
    cap_output: bool
    wait: float
    wait_for_approval: float


@dataclass
class _BudgetView:
    """What was last seen of the budget. It only shapes requests, so it is safe when stale."""

    unit: str
    ceiling: int | None
    room: int
    max_amount: int | None
    approval_above: int | None
    # An ancestor's `maxAmount` and `approvalAbove` show only in decisions and checks.
    knows_ancestors: bool
    request_limits: frozenset[str]
    read_at: float

    def hear(self, answer: answers.Decision | answers.Check) -> None:
        if answer.room is not None:
            self.room, self.knows_ancestors = answer.room, True
            self.max_amount, self.approval_above = answer.max_amount, answer.approval_above


class TransportAdmission:
    """Takes holds on one budget. A blocking and an async transport can share it."""

    def __init__(
        self,
        budget: str,
        *,
        ceiling: int | str | None = None,
        provider: str | None = None,
        prices: OwnPrices | None = None,
        labels: Labels | None = None,
        cap_output: bool = True,
        wait: float = DEFAULT_WAIT_S,
        wait_for_approval: float = 0,
    ) -> None:
        if not isinstance(wait, int | float) or not wait >= 0:
            raise errors.InvalidInput("wait must be a number of seconds, 0 or more.")
        self.budget: str = checked("budget_id", budget)
        # By a background response's id: its operation's key, and the call that can cost it.
        self.pending: Memory[str, tuple[str, LlmCall]] = Memory(1000)
        self._meter = LlmMeter(provider, prices, cap_output)
        self._ceiling = ceiling
        self._labels = dict(labels or {})
        self._wait_s = wait
        self._approval_wait_s = seconds_to_wait(wait_for_approval)
        self._repeats = Repeats()
        self._view: _BudgetView | None = None

    def admit(
        self, client: Client | AsyncClient, request: httpx2.Request
    ) -> Steps[tuple[GuardHold, LlmCall]]:
        """A hold for a request that has been read. Raises `CallRefused` or `EarmarkError`."""
        labels = with_block_labels(self._labels)
        view = self._view or (yield from self._read_budget(client))
        quote = self._meter.quote(
            str(request.url), request.content, request.headers, unit=view.unit, ceiling=view.ceiling
        )
        asked: dict[str, Any] = {
            "action": ACTION,
            "resource": quote.resource,
            "arguments_digest": quote.arguments_digest,
            "labels": labels or None,
        }
        # A denial for a stale `approvalAbove` is put right below, but a person cannot be unasked.
        needs_terms = self._approval_wait_s or not view.knows_ancestors
        if Bidding.depends_on_room(quote, view.room) or (quote.cap_path and needs_terms):
            if time.monotonic() - view.read_at > _TERMS_LIFETIME_S:
                view = yield from self._read_budget(client)
            view.hear((yield client.check(self.budget, 1, **asked)))
        while True:
            bidding = self._bidding(quote, view, labels)
            hold = GuardHold(client, self.budget, f"llm-{new_key()}")
            ask = partial(hold.authorize, approval_wait_s=self._approval_wait_s, **asked)
            try:
                permit = yield from _bid(bidding, ask)
            except errors.Denied as denied:
                view.hear(denied.denial)
                # The term was lowered since it was last seen, and a lower cap fits it.
                is_too_large = denied.reason in _FOR_ONE_CALLS_SIZE
                if is_too_large and self._bidding(quote, view, labels).amount < bidding.amount:
                    continue
                raise _refusal(denied, quote) from denied
            view.hear(permit)
            if view.request_limits:
                self._repeats.note(self.budget, quote, labels, bidding.amount)
            return hold, LlmCall(self._meter, quote, bidding.cap_for(permit.room))

    def _bidding(self, quote: Quote, view: _BudgetView, labels: dict[str, str]) -> Bidding:
        repeated = self._repeats.amount(self.budget, quote, labels) if view.request_limits else None
        return Bidding(
            quote,
            room=view.room,
            max_amount=view.max_amount,
            approval_above=view.approval_above,
            wait_s=self._wait_s,
            repeated=repeated,
            request_limits=view.request_limits,
        )

    def _read_budget(self, client: Client | AsyncClient) -> Steps[_BudgetView]:
        yield from require_both_roles(client)
        budget: answers.Budget = yield client.budget(self.budget)
        given = self._ceiling
        self._view = _BudgetView(
            budget.unit,
            None if given is None else parse_amount(given, budget.unit, round_up=True),
            budget.available,
            budget.max_amount,
            budget.approval_above,
            knows_ancestors=budget.parent is None,
            request_limits=frozenset(
                limit.name
                for limit in budget.limits
                if limit.per == "request" and limit.mode is Mode.ENFORCE
            ),
            read_at=time.monotonic(),
        )
        return self._view


def _bid(bidding: Bidding, ask: Callable[..., Steps[answers.Permit]]) -> Steps[answers.Permit]:
    bid, started = bidding.first(), time.monotonic()
    while True:
        if bid.after_s:
            yield Sleep(bid.after_s)
        try:
            return (yield from ask(bid.amount, tentative=bid.tentative))
        except errors.NoRoom as short:
            bid = bidding.after_no_room(
                short.room,
                short.room_without_holds,
                short.only_holds,
                short.limit_name,
                time.monotonic() - started,
            )


def _refusal(denied: errors.Denied, quote: Quote) -> CallRefused:
    denial, advice = denied.denial, ""
    if denied.reason in (Reason.OVER_LIMIT, *_FOR_ONE_CALLS_SIZE) and denied.counts == "amount":
        advice = quote.advice(denial.room, denial.max_amount, denial.approval_above)
    if denied.reason == Reason.APPROVAL_REQUIRED:
        advice += " To wait for a person's verdict, set `wait_for_approval`."
    return CallRefused(denied.code, f"{denied}{advice}")
