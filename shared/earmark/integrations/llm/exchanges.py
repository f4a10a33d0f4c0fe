"""One request through a transport: hold its worst case, send it, and report what it cost."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import httpx2

from earmark.client import errors
from earmark.client.clients import AsyncClient, Client
from earmark.client.exchange import NEVER_SENT
from earmark.client.steps import Steps, attempt
from earmark.definitions import Code
from earmark.integrations.holds import GuardHold
from earmark.integrations.llm.admission import TransportAdmission
from earmark.integrations.llm.attempts import Attempt
from earmark.integrations.llm.relays import OpenStream
from earmark.metering import CallRefused, LlmCall, Outcome, is_free, refusal_answer, response_id_in


class Departure:
    """Follows httpcore's trace of one request, to tell whether any of it can have left."""

    def __init__(self, is_traced: bool) -> None:
        self.may_have_left = not is_traced
        self._has_left = False

    def note(self, event: str) -> None:
        self._has_left = self._has_left or event.endswith("send_request_headers.started")
        self.may_have_left = self._has_left


class Exchanges(ABC):
    """The logic of both transports, as steps. They supply the ways of waiting."""

    _client: Client | AsyncClient
    _admission: TransportAdmission
    _has_own_pools: bool

    @abstractmethod
    def _send(self, request: httpx2.Request) -> object:
        """The step that sends a request and gives its response, unread."""

    @abstractmethod
    def _read(self, message: httpx2.Request | httpx2.Response) -> object:
        """The step that reads a whole body."""

    @abstractmethod
    def _tracer(self, departure: Departure, callers: Callable[..., Any] | None) -> object:
        """httpcore's `trace` extension, which tells both `departure` and the caller's own."""

    @abstractmethod
    def _relay(self, stream: OpenStream) -> httpx2.SyncByteStream | httpx2.AsyncByteStream:
        """The body that the SDK reads in place of the provider's."""

    def _admit(self, request: httpx2.Request) -> Steps[Attempt | httpx2.Response]:
        """The attempt to make, or else the answer to a request that is free or is refused."""
        path = request.url.raw_path.partition(b"?")[0].decode()
        # An upgrade opens a realtime session.
        if is_free(request.method, path) and "upgrade" not in request.headers:
            return (yield from self._pass(request, response_id_in(path)))
        yield self._read(request)
        try:
            hold, call = yield from self._admission.admit(self._client, request)
        except (CallRefused, errors.EarmarkError) as error:
            return _refusal(path, error)
        return Attempt(hold, call, self._admission.pending)

    def _deliver(self, request: httpx2.Request, sending: Attempt) -> Steps[httpx2.Response]:
        call = sending.call
        while True:
            departure = Departure(self._has_own_pools)
            tracer = self._tracer(departure, request.extensions.get("trace"))
            response: httpx2.Response = yield from attempt(
                partial(self._send, _to_send(request, call, tracer)),
                partial(_failed_to_send, sending, departure),
            )
            status, headers = response.status_code, response.headers
            if call.is_stream(status, headers):
                return self._watched(response, sending)
            # What an endpoint without usage answers is the caller's to read, in its own time.
            body = b""
            if call.quote.format or not response.is_success:
                body = yield from attempt(
                    partial(self._read, response), partial(_failed_to_read, sending, response)
                )
            if not call.amend(status, body):
                yield from sending.report(call.answered(status, headers, body))
                return response

    def _pass(self, request: httpx2.Request, response_id: str | None) -> Steps[httpx2.Response]:
        """Sends a free request. If it reads a background response, that may now be settled."""
        response: httpx2.Response = yield self._send(request)
        admission = self._admission
        waiting = admission.pending.get(response_id) if response_id else None
        if waiting is None or not response.is_success or request.method == "DELETE":
            return response
        operation_key, call = waiting
        hold = GuardHold(self._client, admission.budget, operation_key)
        reading = Attempt(hold, call, admission.pending, response_id)
        if call.is_stream(response.status_code, response.headers):
            return self._watched(response, reading)
        body = yield self._read(response)
        yield from reading.report(call.answered(response.status_code, response.headers, body))
        return response

    def _watched(self, response: httpx2.Response, sending: Attempt) -> httpx2.Response:
        return httpx2.Response(
            response.status_code,
            # The relay decodes the body, and may leave an event out.
            headers=_without(response.headers, b"content-encoding", b"content-length"),
            stream=self._relay(OpenStream(response, sending)),
            extensions=response.extensions,
        )


def _failed_to_send(sending: Attempt, departure: Departure, error: BaseException) -> Steps[None]:
    never_sent = isinstance(error, (*NEVER_SENT, httpx2.UnsupportedProtocol))
    if never_sent or not (departure.may_have_left or isinstance(error, httpx2.HTTPError)):
        return sending.report(Outcome.unsent(error))
    return sending.report(_cut_off(sending, error))


def _failed_to_read(
    sending: Attempt, response: httpx2.Response, error: BaseException
) -> Steps[None]:
    try:
        # A cancellation can come when the body is already here.
        body = response.content
    except httpx2.ResponseNotRead:
        if response.is_success:
            return sending.report(_cut_off(sending, error))
        body = b""
    return sending.report(sending.call.answered(response.status_code, response.headers, body))


def _cut_off(sending: Attempt, error: BaseException) -> Outcome:
    """A caller that gives up hangs up on the provider. After other failures, nothing is known."""
    call = sending.call
    if isinstance(error, Exception) or (call.quote.format and call.quote.reads_on):
        return Outcome.lost(error)
    return call.hung_up(sending.seconds)


def _without(headers: httpx2.Headers, *names: bytes) -> list[tuple[bytes, bytes]]:
    return [(name, value) for name, value in headers.raw if name.lower() not in names]


def _to_send(request: httpx2.Request, call: LlmCall, tracer: object) -> httpx2.Request:
    """A copy of the caller's request, which an SDK may send again, with the call's body."""
    if (content := call.body) is request.content:
        # A shallow copy, since `copy` would go by way of pickling and lose the body.
        sent = httpx2.Request.__new__(httpx2.Request)
        vars(sent).update(vars(request))
    else:
        headers = _without(request.headers, b"content-length", b"transfer-encoding")
        sent = httpx2.Request(request.method, request.url, headers=headers, content=content)
    sent.extensions = {**request.extensions, "trace": tracer}
    return sent


def _refusal(path: str, error: CallRefused | errors.EarmarkError) -> httpx2.Response:
    """An error as a response. The SDKs would retry an exception, and hide it."""
    status, code = 402, str(Code.INVALID_REQUEST)
    if isinstance(error, CallRefused | errors.Refused):
        code = error.code
    elif isinstance(error, errors.Unavailable | errors.OutcomeUnknown):
        status, code = 503, Code.UNAVAILABLE
    cause = "Earmark did not answer." if isinstance(error, errors.OutcomeUnknown) else str(error)
    answer = refusal_answer(path, code, cause, status)
    return httpx2.Response(answer.status, headers=answer.headers, content=answer.body)
