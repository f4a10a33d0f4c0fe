"""The two transports. They share the meter, and differ only in how they wait."""

from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing
from typing import cast

import httpx2

from earmark.client.clients import AsyncClient, Client
from earmark.integrations.llm.meter import Meter, OpenStream
from earmark.integrations.llm.quotes import OwnPrices, Quoter
from earmark.integrations.steps import arun, run

# What both SDKs give the clients that they make themselves.
_LIMITS = httpx2.Limits(max_connections=1000, max_keepalive_connections=100)


class BudgetTransport(Meter, httpx2.BaseTransport):
    """Charges each attempt at an LLM call to `budget`: `httpx2.Client(transport=...)`.

    Args:
        client: its key needs both the agent and the observer role. It is not closed here.
        ceiling: what to hold for a call whose cost cannot be bounded. Without it they are refused.
        provider: whose prices apply, as genai-prices names it. By default the URL says.
        prices: for models that genai-prices lacks, their rates or a model that costs the same.
        transport: what sends the calls. By default, one that follows the environment's proxies.
    """

    def __init__(
        self,
        client: Client,
        budget: str,
        *,
        ceiling: int | str | None = None,
        provider: str | None = None,
        prices: OwnPrices | None = None,
        transport: httpx2.BaseTransport | None = None,
    ) -> None:
        if not isinstance(client, Client):
            raise TypeError("BudgetTransport needs a Client. Async code uses AsyncBudgetTransport.")
        self._sender = httpx2.Client(transport=transport, limits=_LIMITS)
        super().__init__(client, budget, Quoter(ceiling, provider, prices or {}), self._sender)

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        return run(self._exchange(request))

    def close(self) -> None:
        run(self._finish_streams())
        self._sender.close()

    def _read(self, message: httpx2.Request | httpx2.Response) -> object:
        return message.read()

    def _relay(self, stream: OpenStream) -> httpx2.SyncByteStream:
        return _Relay(stream)


class AsyncBudgetTransport(Meter, httpx2.AsyncBaseTransport):
    """`BudgetTransport` for `httpx2.AsyncClient`."""

    def __init__(
        self,
        client: AsyncClient,
        budget: str,
        *,
        ceiling: int | str | None = None,
        provider: str | None = None,
        prices: OwnPrices | None = None,
        transport: httpx2.AsyncBaseTransport | None = None,
    ) -> None:
        if not isinstance(client, AsyncClient):
            raise TypeError("AsyncBudgetTransport needs an AsyncClient.")
        self._sender = httpx2.AsyncClient(transport=transport, limits=_LIMITS)
        super().__init__(client, budget, Quoter(ceiling, provider, prices or {}), self._sender)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        return await arun(self._exchange(request))

    async def aclose(self) -> None:
        await arun(self._finish_streams())
        await self._sender.aclose()

    def _read(self, message: httpx2.Request | httpx2.Response) -> object:
        return message.aread()

    def _relay(self, stream: OpenStream) -> httpx2.AsyncByteStream:
        return _Relay(stream)


class _Relay(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """Reports before it passes the last usage on, since a reader may stop there and not close."""

    def __init__(self, stream: OpenStream) -> None:
        self._stream = stream
        self._response = response = stream.response
        # Decoding costs more per chunk than all else here, so it is used only where it must be.
        self._is_plain = "content-encoding" not in response.headers and not response.is_closed

    def __iter__(self) -> Iterator[bytes]:
        tap, raw = self._stream.tap, cast("httpx2.SyncByteStream", self._response.stream)
        for chunk in raw if self._is_plain else self._response.iter_bytes():
            passed = tap.feed(chunk)
            if tap.final:
                run(self._stream.finish())
            yield passed
        yield tap.rest()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        tap, raw = self._stream.tap, cast("httpx2.AsyncByteStream", self._response.stream)
        source = aiter(raw) if self._is_plain else self._response.aiter_bytes()
        async with aclosing(cast("AsyncGenerator[bytes]", source)) as chunks:
            async for chunk in chunks:
                passed = tap.feed(chunk)
                if tap.final:
                    await arun(self._stream.finish())
                yield passed
        yield tap.rest()

    def close(self) -> None:
        try:
            self._response.close()
        finally:
            run(self._stream.finish())

    async def aclose(self) -> None:
        try:
            await self._response.aclose()
        finally:
            await arun(self._stream.finish())
