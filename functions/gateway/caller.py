"""The caller's end of an exchange."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from starlette.types import Message, Receive, Send

from earmark.a2a.events import KEEP_ALIVE, as_event
from earmark.a2a.faults import Dialect, Fault
from gateway.agents import Headers

# The official client gives up after 5 s of silence.
KEEP_ALIVE_SECONDS = 2
JSON: Headers = [(b"content-type", b"application/json"), (b"cache-control", b"no-store")]
_EVENTS: Headers = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-store")]


class Caller:
    """`dialect` and `request_id` say how to word an error for it."""

    def __init__(self, receive: Receive, send: Send) -> None:
        self._receive, self._send = receive, send
        self.dialect = Dialect.REST
        self.request_id: object = None
        self.status: int | None = None
        self.gone = False
        self._has_content = self._in_event = False
        self._now = asyncio.get_running_loop().time
        self._written_at = self._now()

    async def start(self, status: int, headers: Headers) -> None:
        if self.status is None:
            self.status = status
            await self._emit({"type": "http.response.start", "status": status, "headers": headers})

    async def write(self, data: bytes, whole: bool = True) -> None:
        """A keep-alive can follow only a `whole` event."""
        if data:
            self._has_content, self._in_event = True, not whole
            await self._emit({"type": "http.response.body", "body": data, "more_body": True})

    async def finish(self, data: bytes = b"") -> None:
        self._in_event = True
        await self._emit({"type": "http.response.body", "body": data})

    async def answer(self, status: int, headers: Headers, body: bytes) -> None:
        if self.status is not None:
            await self.finish(as_event(body, is_error=status >= 400))
            return
        length = [] if status == 204 else [(b"content-length", b"%d" % len(body))]
        self._in_event = True
        await self.start(status, headers + length)
        await self.finish(body)

    async def refuse(self, fault: Fault) -> None:
        """Once part of an answer has gone out, this leaves it cut, as the upstream did."""
        if self._has_content:
            return
        headers = list(JSON)
        if fault.form.http_status == 401:
            headers.append((b"www-authenticate", b"Bearer"))
        if fault.form.http_status == 503:
            headers.append((b"retry-after", b"1"))
        status = fault.status(self.dialect)
        await self.answer(status, headers, fault.body(self.dialect, self.request_id))

    async def keep_waiting(self, on_gone: Callable[[], None]) -> None:
        """Sends comments through silence until the caller hangs up, or this is cancelled."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(self._written_at + KEEP_ALIVE_SECONDS):
                    if (await self._receive())["type"] == "http.disconnect":
                        break
            if self._now() >= self._written_at + KEEP_ALIVE_SECONDS:
                self._written_at = self._now()
                if not self._in_event:
                    # An agent can be silent even before its headers.
                    await self.start(200, _EVENTS)
                    await self._emit(
                        {"type": "http.response.body", "body": KEEP_ALIVE, "more_body": True}
                    )
        self.gone = True
        on_gone()

    async def _emit(self, message: Message) -> None:
        self._written_at = self._now()
        # The work is paid for whether or not anyone is listening, so the answer is read on.
        with suppress(OSError):
            await self._send(message)
