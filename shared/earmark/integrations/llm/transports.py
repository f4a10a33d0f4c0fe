"""The two transports. They share all logic, and differ only in how they wait."""

import asyncio
import threading
import time
from collections.abc import Callable, Coroutine
from functools import cache
from queue import SimpleQueue
from typing import Any, Self, Unpack
from weakref import WeakSet

import anyio
import httpx2

from earmark.client.clients import AsyncClient, Client
from earmark.client.pools import LoopPools, ProcessPools
from earmark.client.steps import arun, run
from earmark.integrations.llm.admission import TransportAdmission, TransportOptions
from earmark.integrations.llm.attempts import Attempt
from earmark.integrations.llm.exchanges import Departure, Exchanges
from earmark.integrations.llm.relays import (
    AsyncReadOn,
    AsyncStreamRelay,
    CallersEnd,
    OpenStream,
    ReadOn,
    StreamRelay,
)

# What both SDKs give the clients that they make themselves.
_LIMITS = httpx2.Limits(max_connections=1000, max_keepalive_connections=100)
# How long closing waits for answers that are still being read for their usage.
_CLOSING_WAIT_S = 30.0
# How long a cancelled call waits for the rest of an answer that has begun to arrive.
_READING_WAIT_S = 1.0


class BudgetTransport(Exchanges, httpx2.BaseTransport):
    """Charges each attempt at an LLM call to `budget`: `httpx2.Client(transport=...)`.

    Threads and forked processes can share it.

    Args:
        client: its key needs both the agent and the observer role. It is not closed here.
        ceiling: what to hold for work that has no bound. Without it, such calls are refused.
        provider: whose prices apply, as genai-prices names it. By default the URL says.
        prices: for models that genai-prices lacks, their rates or a model that costs the same.
        labels: for every call, laid over those of an enclosing `earmark.labels` block.
        cap_output: whether a call that sets no output cap is given one when the budget is tight.
        wait: how many seconds a call waits if only other calls' holds are in its way.
        wait_for_approval: how many seconds a call that needs a person's approval waits for it.
            By default it is denied at once.
        transport: what sends the calls. By default, one that follows the environment's proxies.
    """

    def __init__(
        self,
        client: Client,
        budget: str,
        *,
        transport: httpx2.BaseTransport | None = None,
        **options: Unpack[TransportOptions],
    ) -> None:
        if not isinstance(client, Client):
            raise TypeError("BudgetTransport needs a Client. Async code uses AsyncBudgetTransport.")
        self._client = client
        self._admission = TransportAdmission(budget, **options)
        self._given = transport
        self._has_own_pools = transport is None
        tls = cache(httpx2.create_ssl_context)
        self._pools = ProcessPools(lambda: httpx2.Client(limits=_LIMITS, verify=tls()))
        self._relays: set[StreamRelay] = set()
        self._readers: WeakSet[threading.Thread] = WeakSet()

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        admitted = run(self._admit(request))
        return run(self._deliver(request, admitted)) if isinstance(admitted, Attempt) else admitted

    def close(self) -> None:
        """Report the streams that are still open, and close the connections."""
        deadline = time.monotonic() + _CLOSING_WAIT_S
        for reader in list(self._readers):
            reader.join(max(0, deadline - time.monotonic()))
        for relay in list(self._relays):
            relay.close()
        self._pools.close()
        if self._given:
            self._given.close()

    def _send(self, request: httpx2.Request) -> object:
        if self._given is None:
            return self._pools.send(request, stream=True)
        return self._given.handle_request(_on_its_own_connection(request))

    def _read(self, message: httpx2.Request | httpx2.Response) -> object:
        return message.read()

    def _tracer(self, departure: Departure, callers: Callable[..., Any] | None) -> object:
        def trace(event: str, details: object) -> None:
            departure.note(event)
            if callers:
                callers(event, details)

        return trace

    def _relay(self, stream: OpenStream) -> httpx2.SyncByteStream:
        relay = StreamRelay(stream, self._relays.discard)
        self._relays.add(relay)
        if not stream.reads_on:
            return CallersEnd(relay, stream.attempt)
        body = ReadOn(relay, SimpleQueue())
        # It is no daemon, so a program that ends first still counts the call.
        reader = threading.Thread(target=body.fill, name="earmark-stream", daemon=False)
        reader.start()
        self._readers.add(reader)
        return body


class AsyncBudgetTransport(Exchanges, httpx2.AsyncBaseTransport):
    """`BudgetTransport` for `httpx2.AsyncClient`. It works on any number of event loops."""

    def __init__(
        self,
        client: AsyncClient,
        budget: str,
        *,
        transport: httpx2.AsyncBaseTransport | None = None,
        **options: Unpack[TransportOptions],
    ) -> None:
        if not isinstance(client, AsyncClient):
            raise TypeError("AsyncBudgetTransport needs an AsyncClient.")
        self._client = client
        self._admission = TransportAdmission(budget, **options)
        self._given = transport
        self._has_own_pools = transport is None
        tls = cache(httpx2.create_ssl_context)
        self._pools = LoopPools(lambda: httpx2.AsyncClient(limits=_LIMITS, verify=tls()))
        self._relays: dict[AsyncStreamRelay, asyncio.AbstractEventLoop | None] = {}
        self._readers: set[asyncio.Task[Any]] = set()

    def sharing_with(self, twin: BudgetTransport) -> Self:
        """This transport, made to share what it learns, and background responses, with `twin`."""
        self._admission = twin._admission
        return self

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        admitted = await arun(self._admit(request))
        if not isinstance(admitted, Attempt):
            return admitted
        delivery, quote = arun(self._deliver(request, admitted)), admitted.call.quote
        if quote.format and quote.reads_on and _running_loop():
            return await asyncio.shield(self._in_background(delivery))
        return await delivery

    async def aclose(self) -> None:
        """Report the streams that are still open, and close the connections."""
        loop, deadline = _running_loop(), time.monotonic() + _CLOSING_WAIT_S
        while readers := [task for task in list(self._readers) if task.get_loop() is loop]:
            if (left_s := deadline - time.monotonic()) <= 0:
                for task in readers:
                    task.cancel()
            await asyncio.wait(readers, timeout=left_s if left_s > 0 else None)
            self._readers -= {task for task in readers if task.done()}
        for relay, its_loop in list(self._relays.items()):
            if its_loop is loop or its_loop is None or its_loop.is_closed():
                await relay.aclose()
        await self._pools.aclose()
        if self._given:
            await self._given.aclose()

    def _send(self, request: httpx2.Request) -> object:
        if self._given is None:
            return self._pools.send(request, stream=True)
        return self._given.handle_async_request(_on_its_own_connection(request))

    def _read(self, message: httpx2.Request | httpx2.Response) -> object:
        if isinstance(message, httpx2.Response) and not message.is_closed and _running_loop():
            return _read_despite_cancellation(message)
        return message.aread()

    def _tracer(self, departure: Departure, callers: Callable[..., Any] | None) -> object:
        async def trace(event: str, details: object) -> None:
            departure.note(event)
            if callers:
                await callers(event, details)

        return trace

    def _relay(self, stream: OpenStream) -> httpx2.AsyncByteStream:
        relay, loop = (
            AsyncStreamRelay(stream, lambda done: self._relays.pop(done, None)),
            _running_loop(),
        )
        self._relays[relay] = loop
        if not (stream.reads_on and loop):
            return CallersEnd(relay, stream.attempt)
        body = AsyncReadOn(relay, asyncio.Queue())
        self._in_background(body.fill())
        return body

    def _in_background[T](self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        def finished(task: asyncio.Task[T]) -> None:
            self._readers.discard(task)
            # A failure has been reported, and its caller may be gone.
            if not task.cancelled():
                task.exception()

        task = asyncio.create_task(work)
        self._readers.add(task)
        task.add_done_callback(finished)
        return task


async def _read_despite_cancellation(response: httpx2.Response) -> bytes:
    """An answer that has begun is paid for, and its usage is usually a moment away."""
    reading = asyncio.create_task(response.aread())
    try:
        return await asyncio.shield(reading)
    except asyncio.CancelledError:
        try:
            with anyio.CancelScope(shield=True):
                await asyncio.wait([reading], timeout=_READING_WAIT_S)
        finally:
            if not reading.cancel() and not reading.cancelled():
                reading.exception()
        raise


def _running_loop() -> asyncio.AbstractEventLoop | None:
    """None under Trio, where nothing can outlive a caller."""
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def _on_its_own_connection(request: httpx2.Request) -> httpx2.Request:
    """The request, made to leave no connection open in a transport that the user gave.

    That cannot be copied for a forked child or a second event loop, which would pick one up.
    """
    request.headers["Connection"] = "close"
    return request
