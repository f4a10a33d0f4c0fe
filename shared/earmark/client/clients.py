"""The two clients. They share every call and differ only in how they wait."""

from typing import Self

import httpx2

from earmark.client.budgets import BudgetCalls
from earmark.client.connection import Connection
from earmark.client.keys import KeyCalls
from earmark.client.plans import Awaiting, Blocking
from earmark.client.retry import Retry
from earmark.client.tools import ToolCalls
from earmark.client.upstreams import UpstreamCalls

# The server answers within 5 s, if only with a 503. Hanging up sooner would create doubt.
DEFAULT_TIMEOUT_S = 10.0
DEFAULT_RETRY = Retry()


class Client(BudgetCalls, ToolCalls, KeyCalls, UpstreamCalls, Blocking):
    """Talks to Earmark at `url` (or EARMARK_URL) with the secret `key` (or EARMARK_KEY).

    Threads can share one client.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float = DEFAULT_TIMEOUT_S,
        retry: Retry = DEFAULT_RETRY,
        transport: httpx2.BaseTransport | None = None,
    ) -> None:
        connection = Connection(url, key, timeout, own_transport=transport is not None)
        super().__init__(connection, retry)
        self._http = httpx2.Client(
            transport=transport, trust_env=connection.may_use_proxy, verify=connection.verify
        )

    def close(self) -> None:
        """Close the connections. Holds are not touched."""
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class AsyncClient(BudgetCalls, ToolCalls, KeyCalls, UpstreamCalls, Awaiting):
    """`Client` for async code: await its calls, and read its lists with `async for`."""

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float = DEFAULT_TIMEOUT_S,
        retry: Retry = DEFAULT_RETRY,
        transport: httpx2.AsyncBaseTransport | None = None,
    ) -> None:
        connection = Connection(url, key, timeout, own_transport=transport is not None)
        super().__init__(connection, retry)
        self._http = httpx2.AsyncClient(
            transport=transport, trust_env=connection.may_use_proxy, verify=connection.verify
        )

    async def aclose(self) -> None:
        """Close the connections. Holds are not touched."""
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()
