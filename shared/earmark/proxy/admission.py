"""Letting an LLM call through: its quote, and the bids for its hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from earmark.definitions import MAX_AMOUNT, Code, Counts, Per, Reason
from earmark.ledger import scope
from earmark.ledger.commands import Authorize
from earmark.ledger.denials import Assessment
from earmark.ledger.operation import Request
from earmark.metering import ACTION, Bid, Bidding, CallRefused, LlmCall, Quote
from earmark.proxy.accounts import Account
from earmark.proxy.routes import Route
from earmark.relay import denials
from earmark.relay.faults import refused
from earmark.relay.holds import GatewayHold, HoldDenied
from earmark.relay.payers import Payer
from earmark.service.commits.books import load
from earmark.service.runtime import RefusalError, accepted, unknown_budget
from earmark.store import layout
from earmark.store.connection import Store
from earmark.store.layout import Address, Item


class Permitted(NamedTuple):
    """An LLM call that may be sent, and the hold that pays for it."""

    hold: GatewayHold
    call: LlmCall


def quoted(account: Account, route: Route, body: bytes, headers: Mapping[str, str]) -> Quote:
    upstream = account.upstream
    try:
        quote = account.meter.quote(
            route.url, body, headers, unit=upstream.unit, ceiling=upstream.ceiling
        )
    except CallRefused as refusal:
        raise refused(402, refusal.code, str(refusal)) from None
    # The name goes into the journal, which the API's own checks do not guard on this way in.
    if not quote.resource.isprintable():
        raise refused(400, Code.INVALID_REQUEST, "The model's name has an invisible character.")
    if route.deployment not in (None, quote.model.name):
        cause = (
            f"The deployment {route.deployment!r} decides the model, whatever the body says. "
            "An admin can say in the upstream's `prices` what it costs."
        )
        raise refused(402, "unpriced", cause)
    return quote


class CallAdmission:
    """Gets the hold that one LLM call needs. All but `pause_seconds` block on the ledger."""

    def __init__(self, account: Account, payer: Payer, quote: Quote, wait_seconds: float) -> None:
        self._account, self._payer, self._quote = account, payer, quote
        self._service, self._budget_id = account.service, account.owner.budget_id
        self._began_ms = self._service.clock.now_ms()
        self._operation_key = f"llm:{account.upstream.name}:{self._service.nonce()}"
        self._counts_repeats = False
        self._bidding = Bidding(quote, room=MAX_AMOUNT, wait_s=wait_seconds)
        if quote.cap_path:
            self._bidding = self._bidding_for_a_cap(wait_seconds)
        self._bid = self._bidding.first()

    @property
    def pause_seconds(self) -> float:
        """How long to wait for other calls' holds before the next `bid`."""
        return self._bid.after_s

    def bid(self) -> Permitted | None:
        """None if the call is to wait. Raises unless it may be sent, now or then."""
        while not (permitted := self._try(self._bid)):
            if self.pause_seconds > 0:
                return None
        return permitted

    def _try(self, bid: Bid) -> Permitted | None:
        quote, request = self._quote, self._request(bid.amount)
        if self._counts_repeats:
            self._account.repeats.note(self._budget_id, quote, self._payer.labels, bid.amount)
        try:
            hold, permit = GatewayHold.take(self._service, self._budget_id, request, bid.tentative)
        except HoldDenied as denied:
            raise denials.fault(denied.operation, _advice(quote, denied)) from None
        except RefusalError as error:
            if (short := error.refusal.shortfall) is None:
                raise
            waited_s = (self._service.clock.now_ms() - self._began_ms) / 1000
            self._bid = self._bidding.after_no_room(
                short.room, short.room_without_holds, short.only_holds, short.limit_name, waited_s
            )
            return None
        cap = self._bidding.cap_for(permit.decision.room)
        return Permitted(hold, LlmCall(self._account.meter, quote, cap))

    def _request(self, amount: int) -> Request:
        quote = self._quote
        asked = amount, quote.unit, ACTION, quote.resource, quote.arguments_digest
        return self._payer.request(self._service, self._operation_key, *asked)

    def _bidding_for_a_cap(self, wait_seconds: float) -> Bidding:
        """The cap depends on the room, so the budget is read now. The first bid uses that read."""
        service, budget_id, store = self._service, self._budget_id, self._service.store
        request, lease = self._request(self._bidding.amount), layout.lease(budget_id)
        book, found = service.retry(
            lambda: load(service, budget_id, [Authorize(request)], inbox=[lease])
        )
        if book is None:
            raise unknown_budget(budget_id)
        ahead = _ReadAhead(store.client, store.ledger_table, store.inbox_table, dict(found))
        self._service = replace(service, store=ahead)
        request = accepted(scope.as_made_in(book.budget, request))
        assessed = Assessment(book, Authorize(request), request, service.clock.now_ms())
        limits = book.budget.terms.limits
        names = [limit.name for limit in limits if limit.per == Per.REQUEST and limit.enforced]
        room, repeated = assessed.room, None
        if names:
            self._counts_repeats = True
            repeated = self._account.repeats.amount(budget_id, self._quote, self._payer.labels)
            # A repeat is known by its amount too, and another process may serve it. In steps of a
            # half, the room gives them all the same amount.
            room = 1 << room.bit_length() >> 1
        return Bidding(
            self._quote,
            room=room,
            max_amount=assessed.max_amount,
            approval_above=assessed.approval_above,
            wait_s=wait_seconds,
            repeated=repeated,
            request_limits=names,
        )


def _advice(quote: Quote, denied: HoldDenied) -> str:
    made = denied.operation.decision
    by_its_size = made.reason in (Reason.OVER_MAX_AMOUNT, Reason.APPROVAL_REQUIRED) or (
        made.exceeded and made.exceeded.counts is Counts.AMOUNT
    )
    advice = quote.advice(made.room, made.max_amount, made.approval_above)
    return advice.strip() if by_its_size else ""


@dataclass(frozen=True)
class _ReadAhead(Store):
    """Answers one read from `kept`, if it can. A commit's conditions catch any change since."""

    kept: dict[Address, Item | None] = field(default_factory=dict)

    def read(
        self, ledger: Sequence[Address], inbox: Sequence[Address] = (), **options: Any
    ) -> dict[Address, Item | None]:
        kept = dict(self.kept)
        self.kept.clear()
        return kept if kept.keys() >= {*ledger, *inbox} else super().read(ledger, inbox, **options)
