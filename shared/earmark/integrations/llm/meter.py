"""One attempt at a paid call: hold its worst case, send it, and report what it cost."""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from weakref import WeakSet

import httpx2
from pydantic_core import from_json

from earmark.client import errors
from earmark.client.base import new_key
from earmark.client.clients import AsyncClient, Client
from earmark.client.connection import checked
from earmark.client.exchange import NEVER_SENT
from earmark.integrations.llm.apis import api_of, is_free
from earmark.integrations.llm.events import Tap, says_overloaded
from earmark.integrations.llm.quotes import Quote, Quoter, Refusal
from earmark.integrations.llm.usage import bill
from earmark.integrations.reports import Hold
from earmark.integrations.steps import Steps, attempt
from earmark.pricing.prices import Unpriced, check_unit
from earmark.vocabulary import Code, Effect, Role

ACTION = "generate"
# A timeout and a hang-up: in both, the provider may have gone on working.
_NOT_REFUSALS = (408, 499)
_OVERLOADED = 529

_with_both_roles: WeakSet[Client | AsyncClient] = WeakSet()


@dataclass(eq=False)
class OpenStream:
    """A streamed answer. It is among its meter's `unreported` until `finish` has run."""

    response: httpx2.Response
    hold: Hold
    quote: Quote
    tap: Tap
    unreported: set["OpenStream"]

    def finish(self) -> Steps[None]:
        if self not in self.unreported:
            return
        self.unreported.discard(self)
        if self.tap.final and (cost := bill(self.quote, self.tap.answer)):
            yield from self.hold.report(Effect.OCCURRED, cost.amount, **cost.evidence)
        elif self.tap.overloaded and not self.tap.answer:
            yield from self.hold.report(Effect.NONE, error="overloaded")
        else:
            yield from self.hold.report(Effect.OCCURRED, error="the stream ended without usage")


class Meter(ABC):
    def __init__(
        self,
        client: Client | AsyncClient,
        budget: str,
        quoter: Quoter,
        http: httpx2.Client | httpx2.AsyncClient,
    ) -> None:
        self._client = client
        self._budget = checked("budget_id", budget)
        self._quoter = quoter
        self._http = http
        self._unit: str | None = None
        self._unreported: set[OpenStream] = set()

    @abstractmethod
    def _read(self, message: httpx2.Request | httpx2.Response) -> object:
        """The step that reads a whole body."""

    @abstractmethod
    def _relay(self, stream: OpenStream) -> httpx2.SyncByteStream | httpx2.AsyncByteStream:
        """The body that the SDK reads in place of the provider's."""

    def _exchange(self, request: httpx2.Request) -> Steps[httpx2.Response]:
        if is_free(request):
            passed: httpx2.Response = yield self._http.send(request, stream=True)
            return passed
        hold = Hold(self._client, self._budget, f"llm-{new_key()}")
        try:
            quote = yield from self._authorize(request, hold)
        except (Refusal, Unpriced, errors.EarmarkError) as error:
            return _refusal(error)

        def failed(error: BaseException) -> Steps[None]:
            unsent = isinstance(error, (*NEVER_SENT, httpx2.UnsupportedProtocol))
            effect = Effect.NONE if unsent else Effect.UNKNOWN
            return hold.report(effect, error=type(error).__name__)

        sent = _with_content(request, quote.content) if quote.content else request
        response: httpx2.Response = yield from attempt(
            lambda: self._http.send(sent, stream=True), failed
        )
        status = response.status_code
        if response.is_success and quote.streamed and not _is_json(response):
            return self._watched(response, hold, quote)
        if status == 503 or (response.is_success and quote.price):
            yield from attempt(lambda: self._read(response), failed)
        if response.is_success:
            yield from _settle(response, hold, quote)
        else:
            effect = Effect.NONE if _was_refused(response) else Effect.UNKNOWN
            yield from hold.report(effect, status=status)
        return response

    def _authorize(self, request: httpx2.Request, hold: Hold) -> Steps[Quote]:
        unit = self._unit or (yield from self._prepare())
        if api := api_of(request.url.path):
            yield self._read(request)
        quote = self._quoter.quote(request, api, unit)
        yield from attempt(
            lambda: self._client.authorize(
                self._budget,
                quote.hold,
                action=ACTION,
                resource=quote.resource,
                operation_key=hold.operation_key,
            ),
            hold.give_up,
        )
        return quote

    def _prepare(self) -> Steps[str]:
        if self._client not in _with_both_roles:
            roles = set((yield self._client.whoami()).roles)
            # With only the first role, every call would succeed and its hold would stay for good.
            if Role.AGENT not in roles or not roles & {Role.OBSERVER, Role.ADMIN}:
                raise Refusal(
                    Code.FORBIDDEN,
                    "The transport reports its own spending, so its key needs both the agent and "
                    "the observer role.",
                )
            _with_both_roles.add(self._client)
        unit: str = yield self._client.unit(self._budget)
        check_unit(unit)
        self._unit = unit
        return unit

    def _watched(self, response: httpx2.Response, hold: Hold, quote: Quote) -> httpx2.Response:
        tap = Tap(quote.api, hide_usage=quote.content is not None)
        stream = OpenStream(response, hold, quote, tap, self._unreported)
        self._unreported.add(stream)
        return httpx2.Response(
            response.status_code,
            # The relay decodes the body, and may leave an event out.
            headers=_without(response.headers, b"content-encoding", b"content-length"),
            stream=self._relay(stream),
            extensions=response.extensions,
        )

    def _finish_streams(self) -> Steps[None]:
        for stream in list(self._unreported):
            yield from stream.finish()


def _settle(response: httpx2.Response, hold: Hold, quote: Quote) -> Steps[None]:
    if quote.price is None:
        return hold.report(Effect.OCCURRED, status=response.status_code)
    answer = None
    with suppress(ValueError):
        answer = from_json(response.content)
    if cost := bill(quote, answer):
        return hold.report(Effect.OCCURRED, cost.amount, **cost.evidence)
    return hold.report(Effect.UNKNOWN, status=response.status_code, error="no usable usage")


def _was_refused(response: httpx2.Response) -> bool:
    status = response.status_code
    if status == 503:
        return says_overloaded(response.content)
    return status == _OVERLOADED or (response.is_client_error and status not in _NOT_REFUSALS)


def _is_json(response: httpx2.Response) -> bool:
    return "json" in response.headers.get("content-type", "")


def _without(headers: httpx2.Headers, *names: bytes) -> list[tuple[bytes, bytes]]:
    return [(name, value) for name, value in headers.raw if name.lower() not in names]


def _with_content(request: httpx2.Request, content: bytes) -> httpx2.Request:
    return httpx2.Request(
        request.method,
        request.url,
        headers=_without(request.headers, b"content-length", b"transfer-encoding"),
        content=content,
        extensions=request.extensions,
    )


def _refusal(error: Exception) -> httpx2.Response:
    """An error in the shape that both SDKs read. They would retry an exception, and hide it."""
    status, code = 402, str(Code.INVALID_REQUEST)
    if isinstance(error, Refusal | errors.Refused):
        code = error.code
    elif isinstance(error, Unpriced):
        code = "unpriced"
    elif isinstance(error, errors.Unavailable | errors.OutcomeUnknown):
        status, code = 503, Code.UNAVAILABLE
    cause = "Earmark did not answer." if isinstance(error, errors.OutcomeUnknown) else error
    details = {
        "type": "earmark_refusal",
        "code": code,
        "message": f"Earmark did not send this call, so it cost nothing. {cause}",
    }
    return httpx2.Response(
        status, headers={"x-should-retry": "false"}, json={"type": "error", "error": details}
    )
