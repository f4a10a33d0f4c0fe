"""The upstream's end of an exchange. A request goes to its URL and nowhere else."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from functools import cached_property
from typing import NamedTuple

import aiohttp
from yarl import URL

from earmark.relay.faults import GatewayFault, NotSent
from gateway.credentials import NO_CREDENTIAL, Credential
from gateway.headers import Headers, joined

_CONNECT_SECONDS = 5
# Servers commonly close an idle connection at 5 s. One that closes in use would strand a hold.
_IDLE_SECONDS = 4
# A chunk that comes this soon after the last makes the next wait, unless it is large already.
_RAPID_SECONDS, _BATCH_SECONDS, _BATCH_BYTES = 0.005, 0.04, 16 * 1024
_UNCOMPRESSED: Headers = {"accept-encoding": "identity"}


class Outgoing(NamedTuple):
    """A request that is about to go to an upstream."""

    verb: str
    url: str
    headers: Headers
    body: bytes = b""
    credential: Credential = NO_CREDENTIAL


class UpstreamAnswer:
    """An upstream's answer, whose body has yet to be read. Use it in a `with` block."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response
        self.status = response.status
        self.headers = joined(response.raw_headers)

    def __enter__(self) -> UpstreamAnswer:
        return self

    def __exit__(self, *failure: object) -> None:
        self._response.release()

    async def chunks(self) -> AsyncIterator[bytes]:
        """Each is all that has arrived since the last. A cut answer raises `GatewayFault`."""
        content = self._response.content
        try:
            while chunk := await content.readany():
                yield chunk
        except (aiohttp.ClientError, OSError) as error:
            # aiohttp raises ahead of what it has buffered, which may hold a task's id or a usage.
            if rest := content._read_nowait(-1):
                yield rest
            raise _cut() from error

    async def batches(self) -> AsyncIterator[bytes]:
        """The chunks of a stream. While they come faster than anyone reads, several come as one."""
        asked_at = -math.inf
        async for chunk in self.chunks():
            is_rapid = time.monotonic() - asked_at < _RAPID_SECONDS and len(chunk) < _BATCH_BYTES
            yield chunk
            if is_rapid:
                await self._let_chunks_gather()
            asked_at = time.monotonic()

    async def _let_chunks_gather(self) -> None:
        # Waking for an event costs more than all that is then done with it. There is no connection
        # once the whole answer has arrived.
        connection = self._response.connection
        if connection and (transport := connection.transport) and transport.is_reading():
            transport.pause_reading()
            try:
                await asyncio.sleep(_BATCH_SECONDS)
            finally:
                if not transport.is_closing():
                    transport.resume_reading()

    async def body(self, largest_bytes: int) -> bytes | None:
        """None if it is larger."""
        body = bytearray()
        async for chunk in self.chunks():
            body += chunk
            if len(body) > largest_bytes:
                return None
        return bytes(body)


class Connections:
    """This process's pool of connections to upstreams."""

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        # It keeps no cookie and takes no proxy, and adds no header of its own but Host.
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("accept", "content-type", "user-agent"),
            timeout=aiohttp.ClientTimeout(connect=_CONNECT_SECONDS),
        )

    async def aclose(self) -> None:
        if "_session" in vars(self):
            await self._session.close()

    async def send(self, outgoing: Outgoing) -> UpstreamAnswer:
        """Raises `NotSent`, or another `GatewayFault` if the request may have arrived."""
        try:
            response = await self._session.request(
                outgoing.verb,
                URL(outgoing.url, encoded=True),
                headers=outgoing.headers | outgoing.credential.headers | _UNCOMPRESSED,
                data=outgoing.body or None,
                allow_redirects=False,
            )
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise NotSent(502, "upstream_unreachable", "The upstream cannot be reached.") from error
        except (aiohttp.ClientError, OSError) as error:
            raise _cut() from error
        return UpstreamAnswer(response)


def _cut() -> GatewayFault:
    return GatewayFault(502, "upstream_cut", "The upstream's answer was cut off.")
