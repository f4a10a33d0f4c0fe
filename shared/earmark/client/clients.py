"""The two clients. They share every call and differ only in how they wait."""

import ssl
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache, partial
from typing import Any, Self

import httpx2

from earmark.client.approvals import ApprovalCalls
from earmark.client.borrowed import AnyTransport, BorrowedTransport
from earmark.client.budgets import BudgetCalls
from earmark.client.connection import Connection
from earmark.client.errors import InvalidInput
from earmark.client.keys import KeyCalls
from earmark.client.limits import LimitCalls
from earmark.client.plans import Awaiting, Blocking
from earmark.client.pools import LoopPools, ProcessPools
from earmark.client.retry import Retry
from earmark.client.spend import SpendCalls
from earmark.client.tools import ToolCalls
from earmark.client.upstreams import UpstreamCalls

# The server answers within 5 s, if only with a 503. Hanging up sooner would create doubt.
DEFAULT_TIMEOUT_S = 10.0
DEFAULT_RETRY = Retry()


class _EitherClient(
    ApprovalCalls, BudgetCalls, LimitCalls, ToolCalls, KeyCalls, SpendCalls, UpstreamCalls, ABC
):
    """The settings and the calls that both clients have."""

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float = DEFAULT_TIMEOUT_S,
        retry: Retry = DEFAULT_RETRY,
        transport: AnyTransport | None = None,
        ssl_context: ssl.SSLContext | None = None,
        wait_for_all_reports: bool = False,
    ) -> None:
        if not isinstance(ssl_context, ssl.SSLContext | None):
            raise InvalidInput("ssl_context must be an ssl.SSLContext.")
        connection = Connection(url, key, timeout, own_transport=transport is not None)
        super().__init__(connection, retry, wait_for_all_reports)
        self._transport_to_close = transport
        self._http_options = cache(partial(_http_options, connection, transport, ssl_context))
        self._other_kind: Any = None
        self._open()

    @abstractmethod
    def _open(self) -> None:
        """Gives this client its own pools of connections."""

    def _maker[Http: (httpx2.Client, httpx2.AsyncClient)](
        self, kind: type[Http]
    ) -> Callable[[], Http]:
        options = self._http_options
        return lambda: kind(**options())

    def _as[Other: _EitherClient](self, kind: type[Other]) -> Other:
        if isinstance(self, kind):
            return self
        if self._other_kind is None or self._other_kind._http.is_closed:
            other = kind.__new__(kind)
            vars(other).update(vars(self), _other_kind=None, _transport_to_close=None)
            other._open()
            self._other_kind = other
        made: Other = self._other_kind
        return made

    def as_sync(self) -> Client:
        """A `Client` with these settings: the same one each time, until it is closed."""
        return self._as(Client)

    def as_async(self) -> AsyncClient:
        """An `AsyncClient` with these settings: the same one each time, until it is closed."""
        return self._as(AsyncClient)


def _http_options(
    connection: Connection, transport: AnyTransport | None, ssl_context: ssl.SSLContext | None
) -> dict[str, Any]:
    if transport is not None:
        return {"transport": BorrowedTransport(transport), "trust_env": False}
    if connection.url.startswith("https:"):
        return {"verify": ssl_context or httpx2.create_ssl_context()}
    # A proxy would see the key of a plain request to this machine. Plain http needs no
    # certificates, and loading them is a tenth of a command's time.
    return {"verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), "trust_env": False}


class Client(_EitherClient, Blocking):
    """Talks to Earmark at `url` (or EARMARK_URL) with the secret `key` (or EARMARK_KEY).

    Threads and forked processes can share one client.
    """

    def _open(self) -> None:
        self._http = ProcessPools(self._maker(httpx2.Client))

    def close(self) -> None:
        """Close the connections. Holds are not touched."""
        self._http.close()
        if isinstance(self._transport_to_close, httpx2.BaseTransport):
            self._transport_to_close.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class AsyncClient(_EitherClient, Awaiting):
    """`Client` for async code: await its calls, and read its lists with `async for`.

    It works on any number of event loops, one after another or in several threads.
    """

    def _open(self) -> None:
        self._http = LoopPools(self._maker(httpx2.AsyncClient))

    async def aclose(self) -> None:
        """Close the connections. Holds are not touched."""
        await self._http.aclose()
        if isinstance(self._transport_to_close, httpx2.AsyncBaseTransport):
            await self._transport_to_close.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()
