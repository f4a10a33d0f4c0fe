"""Talking to upstream agents. A request goes only to an agent's registered address."""

import asyncio
import re
import time
from collections.abc import AsyncIterable, Iterable
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import httpx2

from earmark.a2a import cards, faults
from earmark.a2a.calls import Call
from earmark.a2a.documents import Json, load_answer
from earmark.service import upstreams
from earmark.service.runtime import Service
from earmark.store.connection import StoreError
from earmark.store.upstreams import Upstream

Headers = list[tuple[bytes, bytes]]

CARD_SECONDS = 60
_LARGEST_CARD_BYTES = 1024 * 1024
_CARD_TIMEOUT_SECONDS = 10
_CONNECT_SECONDS = 5
# Servers commonly close an idle connection at 5 s. One that closes in use would strand a hold.
_IDLE_SECONDS = 4
_OUT_OF_SERVICE = (429, 502, 503, 504)

_ONE_HOP = (
    rb"connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade"
    rb"|content-length|content-encoding"
)
# The caller's credentials, and whatever could steer a request or hide part of its answer.
_NOT_FORWARDED = re.compile(
    _ONE_HOP + rb"|host|authorization|cookie|expect|accept-encoding|range|if-.*|forwarded|via"
    rb"|x-(forwarded|amzn?|envoy|original|rewrite|real|http|method|host)(-.*)?"
)
# The upstream's sessions belong to the gateway's credential, and its addresses lead around it.
_NOT_RELAYED = re.compile(_ONE_HOP + rb"|set-cookie|(content-)?location|alt-svc|refresh")


class NotSent(Exception):
    """Not one byte of the request left the gateway."""

    def __init__(self, code: str, cause: str, form: faults.Form = faults.BAD_UPSTREAM) -> None:
        super().__init__(cause)
        self.code, self.form = code, form


class Outgoing(NamedTuple):
    verb: str
    query: str
    headers: Headers
    body: bytes


def forwarded(headers: Iterable[tuple[bytes, bytes]], secret: bytes) -> Headers:
    return [
        (name, value)
        for name, value in headers
        # Some servers read an underscore in a name as a dash.
        if not _NOT_FORWARDED.fullmatch(name.replace(b"_", b"-")) and secret not in value
    ]


def relayed(answer: httpx2.Response) -> Headers:
    lowered = ((name.lower(), value) for name, value in answer.headers.raw)
    return [(name, value) for name, value in lowered if not _NOT_RELAYED.fullmatch(name)]


async def read_body(chunks: AsyncIterable[bytes], largest_bytes: int) -> bytes | None:
    """None if it is larger."""
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        if len(body) > largest_bytes:
            return None
    return bytes(body)


@dataclass
class Known:
    """What has been fetched for one registration. A `private` card needed the credential."""

    revision: str
    credential: Headers | None = None
    card: Json | None = None
    private: bool = False
    interfaces: list[cards.Interface] = field(default_factory=list)
    fresh_until: float = 0
    fetching: asyncio.Lock = field(default_factory=asyncio.Lock)


class Agents:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._known: dict[str, Known] = {}

    @cached_property
    def _transport(self) -> httpx2.AsyncHTTPTransport:
        # A bare transport follows no redirect, keeps no cookie and takes no proxy.
        limits = httpx2.Limits(
            max_connections=None, max_keepalive_connections=32, keepalive_expiry=_IDLE_SECONDS
        )
        return httpx2.AsyncHTTPTransport(limits=limits)

    async def aclose(self) -> None:
        if "_transport" in vars(self):
            await self._transport.aclose()

    async def known(self, upstream: Upstream) -> Known:
        """Raises `NotSent` if the agent's card has never been within reach."""
        known = self._known.get(upstream.name)
        if known is None or known.revision != upstream.revision:
            known = self._known[upstream.name] = Known(upstream.revision)
        async with known.fetching:
            if known.credential is None:
                known.credential = await asyncio.to_thread(self._credential, upstream)
            if time.time() >= known.fresh_until:
                await self._refresh(upstream, known)
        return known

    async def locate(self, upstream: Upstream, call: Call, request: Outgoing) -> httpx2.Request:
        """Raises `NotSent`."""
        known = await self.known(upstream)
        url = cards.endpoint(upstream.url, known.interfaces, call.dialect, call.tenant)
        if url is None:
            cause = f"The agent's card does not offer the tenant {call.tenant[:100]!r}."
            raise NotSent("unknown_tenant", cause, faults.INVALID_PARAMS)
        url = url.rstrip("/") + call.path if call.path else url
        credential = known.credential or []
        headers = [pair for pair in request.headers if pair[0] not in dict(credential)]
        try:
            query = f"?{request.query}" if request.query else ""
            return _request(request.verb, url + query, headers + credential, request.body)
        except httpx2.InvalidURL as error:
            cause = "The path and query do not make a URL."
            raise NotSent("invalid_request", cause, faults.INVALID_REQUEST) from error

    async def send(self, request: httpx2.Request) -> httpx2.Response:
        """Raises `NotSent`, or `httpx2.RequestError` if the request may have arrived."""
        try:
            answer = await self._transport.handle_async_request(request)
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            raise NotSent("upstream_unreachable", "The agent cannot be reached.") from error
        answer.request = request
        return answer

    def _credential(self, upstream: Upstream) -> Headers:
        try:
            header = upstreams.credential_header(self._service, upstream)
        except StoreError as error:
            cause = "The agent's credential cannot be read."
            raise NotSent("unavailable", cause, faults.UNAVAILABLE) from error
        return [(header[0].encode(), header[1].encode())] if header else []

    async def _refresh(self, upstream: Upstream, known: Known) -> None:
        url = upstream.url.rstrip("/") + cards.CARD_PATH
        try:
            status, card = await self._fetch_card(url, [])
            if private := status in (401, 403) and bool(known.credential):
                status, card = await self._fetch_card(url, known.credential or [])
        except NotSent:
            if known.card is None:
                raise
        else:
            if card is not None:
                known.card, known.private, known.interfaces = card, private, cards.interfaces(card)
        # An agent without a card is called at its registered URL, and soon asked again.
        known.fresh_until = time.time() + (CARD_SECONDS if known.card else 1)

    async def _fetch_card(self, url: str, headers: Headers) -> tuple[int, Json | None]:
        try:
            async with asyncio.timeout(_CARD_TIMEOUT_SECONDS):
                async with aclosing(await self.send(_request("GET", url, headers, b""))) as answer:
                    body = await read_body(answer.aiter_bytes(), _LARGEST_CARD_BYTES)
        except (httpx2.RequestError, TimeoutError) as error:
            raise NotSent("upstream_unreachable", "The agent's card did not arrive.") from error
        if answer.status_code in _OUT_OF_SERVICE:
            cause = f"The agent answered HTTP {answer.status_code} when asked for its card."
            raise NotSent("upstream_unreachable", cause)
        card = load_answer(body or b"")
        return answer.status_code, card if answer.is_success and isinstance(card, dict) else None


def _request(verb: str, url: str, headers: Headers, body: bytes) -> httpx2.Request:
    return httpx2.Request(
        verb,
        url,
        headers=[*headers, (b"accept-encoding", b"identity")],
        content=body,
        extensions={"timeout": {"connect": _CONNECT_SECONDS}},
    )
