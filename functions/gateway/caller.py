"""The caller's end of an exchange: its request, and the answer that goes back to it."""

import asyncio
from collections.abc import Awaitable, Callable, MutableMapping
from contextlib import suppress
from string import punctuation
from typing import Any, Protocol
from urllib.parse import quote

from earmark.definitions import Code
from earmark.relay.faults import GatewayFault, refused
from gateway.headers import EVENTS, Headers, joined

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

KEEP_ALIVE = b": keep-alive\n\n"
# The official A2A client gives up after 5 s of silence.
KEEP_ALIVE_SECONDS = 2
_IN_A_QUERY = punctuation.replace("#", "")


class HungUp(Exception):
    """The caller left before anything was sent for it."""


class FaultWording(Protocol):
    """How one protocol tells a caller of a fault."""

    def answer(self, fault: GatewayFault) -> tuple[int, Headers, bytes]: ...

    def event(self, fault: GatewayFault) -> bytes:
        """The last event of a stream that has begun."""


def as_event(body: bytes, is_error: bool) -> bytes:
    lines = [b"event: error"] if is_error else []
    return b"\n".join([*lines, *(b"data: " + line for line in body.splitlines()), b"\n"])


class Caller:
    """The connection of one caller of the gateway.

    `facts` are what the log will say about its request.
    """

    def __init__(self, scope: Message, receive: Receive, send: Send, wording: FaultWording) -> None:
        self._receive, self._send, self.wording = receive, send, wording
        self.verb: str = scope["method"]
        self.raw_path: str = scope["raw_path"].decode("latin-1")
        self.query = quote(scope["query_string"], safe=_IN_A_QUERY)
        self.headers = joined(scope["headers"])
        self.facts: dict[str, str] = {}
        self.status: int | None = None
        self.gone = self._streaming = self._in_event = False
        self._now = asyncio.get_running_loop().time
        self.arrived_at = self._written_at = self._now()

    async def body(self, largest_bytes: int) -> bytes:
        chunks, size, more = [], 0, True
        while more:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                raise HungUp
            chunks.append(message.get("body", b""))
            size, more = size + len(chunks[-1]), message.get("more_body", False)
            if size > largest_bytes:
                cause = f"A request can be {largest_bytes:,} bytes. Send a large file by its URL."
                raise refused(413, Code.TOO_LARGE, cause)
        return b"".join(chunks)

    async def start(self, status: int, headers: Headers, streaming: bool) -> None:
        if self.status is None:
            self.status, self._streaming = status, streaming
            encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
            await self._emit({"type": "http.response.start", "status": status, "headers": encoded})

    async def write(self, data: bytes, whole: bool = True) -> None:
        """Another event can follow only a `whole` one."""
        if data:
            self._in_event = not whole
            await self._emit({"type": "http.response.body", "body": data, "more_body": True})

    async def finish(self, data: bytes = b"") -> None:
        self._in_event = True
        await self._emit({"type": "http.response.body", "body": data})

    async def answer(self, status: int, headers: Headers, body: bytes) -> None:
        if self.status is not None:
            # A keep-alive has promised a stream.
            await self.finish(as_event(body, is_error=status >= 400))
            return
        length = {} if status in (204, 304) else {"content-length": str(len(body))}
        self._in_event = True
        await self.start(status, headers | length, streaming=False)
        await self.finish(body)

    async def refuse(self, fault: GatewayFault) -> None:
        """On AWS a cut connection looks like a clean end, so a stream ends with an error event."""
        if self.status is None:
            await self.answer(*self.wording.answer(fault))
        elif self._streaming:
            await self.finish(b"\n\n" * self._in_event + self.wording.event(fault))

    async def hang_up(self) -> None:
        """Returns when the caller has gone."""
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self.gone = True

    async def keep_alive(self) -> None:
        """Sends comments through silence, until this is cancelled."""
        while True:
            await asyncio.sleep(self._written_at + KEEP_ALIVE_SECONDS - self._now())
            if self._now() >= self._written_at + KEEP_ALIVE_SECONDS:
                self._written_at = self._now()
                if not self._in_event:
                    # An agent can be silent even before its headers.
                    await self.start(200, EVENTS, streaming=True)
                    await self.write(KEEP_ALIVE)

    async def _emit(self, message: Message) -> None:
        self._written_at = self._now()
        # The work is paid for whether or not anyone is listening, so the answer is read on.
        with suppress(OSError):
            await self._send(message)
