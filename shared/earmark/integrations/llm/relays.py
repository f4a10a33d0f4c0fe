"""Streamed answers on their way to the caller, who may stop reading at any point."""

import weakref
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, cast

import httpx2

from earmark.client.steps import Steps, arun, run
from earmark.integrations.llm.attempts import Attempt

if TYPE_CHECKING:
    from asyncio import Queue
    from queue import SimpleQueue

# What a reader in the background hands over: a chunk, the error that ended it, or None at the end.
Delivery = bytes | BaseException | None


class OpenStream:
    """A streamed answer and the attempt that it will settle."""

    def __init__(self, response: httpx2.Response, attempt: Attempt) -> None:
        self.response = response
        self.attempt = attempt
        self.reader = attempt.call.stream(response.headers)
        self.reads_on = attempt.call.quote.reads_on
        # Decoding costs more per chunk than all else here, so it is used only where it must be.
        self.is_plain = "content-encoding" not in response.headers and not response.is_closed

    def end(self) -> Steps[None]:
        """Reports a stream that has finished, failed or broken."""
        if self.attempt.is_open:
            yield from self.attempt.report(self.reader.outcome(self.attempt.seconds))

    def hang_up(self) -> Steps[None]:
        """Reports a stream that is closed from this side."""
        if self.reads_on:
            yield from self.end()
        elif self.attempt.is_open:
            yield from self.attempt.report(self.reader.hung_up(self.attempt.seconds))


class StreamRelay(httpx2.SyncByteStream):
    """Passes a streamed answer to the caller.

    Reports before it passes the last usage on, since a reader may stop there and not close.
    """

    def __init__(self, stream: OpenStream, on_close: Callable[[StreamRelay], object]) -> None:
        self._stream = stream
        self._on_close = on_close
        response = stream.response
        raw = cast("httpx2.SyncByteStream", response.stream)
        self._chunks = iter(raw) if stream.is_plain else response.iter_bytes()

    def __iter__(self) -> Iterator[bytes]:
        stream, reader = self._stream, self._stream.reader
        try:
            for chunk in self._chunks:
                passed = reader.feed(chunk)
                if reader.is_finished:
                    run(stream.end())
                yield passed
            rest = reader.rest()
            run(stream.end())
            yield rest
        except Exception:
            run(stream.end())
            raise
        finally:
            self.close()

    def close(self) -> None:
        stream, reader = self._stream, self._stream.reader
        try:
            # Many callers stop at the last piece of output, one event before the usage.
            if stream.attempt.is_open and reader.awaits_only_usage:
                with suppress(Exception):
                    while not reader.is_finished:
                        reader.feed(next(self._chunks))
        finally:
            self._on_close(self)
            try:
                stream.response.close()
            finally:
                run(stream.hang_up())


class AsyncStreamRelay(httpx2.AsyncByteStream):
    """`StreamRelay` for async code."""

    def __init__(self, stream: OpenStream, on_close: Callable[[AsyncStreamRelay], object]) -> None:
        self._stream = stream
        self._on_close = on_close
        response = stream.response
        raw = cast("httpx2.AsyncByteStream", response.stream)
        self._chunks = aiter(raw) if stream.is_plain else response.aiter_bytes()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        stream, reader = self._stream, self._stream.reader
        try:
            async for chunk in self._chunks:
                passed = reader.feed(chunk)
                if reader.is_finished:
                    await arun(stream.end())
                yield passed
            rest = reader.rest()
            await arun(stream.end())
            yield rest
        except Exception:
            await arun(stream.end())
            raise
        finally:
            await self.aclose()

    async def aclose(self) -> None:
        stream, reader = self._stream, self._stream.reader
        try:
            if stream.attempt.is_open and reader.awaits_only_usage:
                with suppress(Exception):
                    while not reader.is_finished:
                        reader.feed(await anext(self._chunks))
        finally:
            self._on_close(self)
            try:
                if isinstance(self._chunks, AsyncGenerator):
                    # Another task may be waiting in it, which closing the response will end.
                    with suppress(RuntimeError):
                        await self._chunks.aclose()
                await stream.response.aclose()
            finally:
                await arun(stream.hang_up())


class CallersEnd(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """The body that the caller holds. It warns if it is dropped with its hold still open."""

    def __init__(self, relay: StreamRelay | AsyncStreamRelay, attempt: Attempt) -> None:
        self._relay = relay
        weakref.finalize(self, attempt.warn_if_open)

    def __iter__(self) -> Iterator[bytes]:
        return iter(cast("StreamRelay", self._relay))

    def __aiter__(self) -> AsyncIterator[bytes]:
        return aiter(cast("AsyncStreamRelay", self._relay))

    def close(self) -> None:
        cast("StreamRelay", self._relay).close()

    async def aclose(self) -> None:
        await cast("AsyncStreamRelay", self._relay).aclose()


class ReadOn(httpx2.SyncByteStream):
    """A stream that `fill` reads to its end in a thread, whether or not the caller stays."""

    def __init__(self, relay: StreamRelay, queue: SimpleQueue[Delivery]) -> None:
        self._relay = relay
        self._queue = queue
        self._is_wanted = True

    def fill(self) -> None:
        try:
            for chunk in self._relay:
                if self._is_wanted:
                    self._queue.put(chunk)
        except Exception as error:
            self._queue.put(error)
        self._queue.put(None)

    def __iter__(self) -> Iterator[bytes]:
        while (delivery := self._queue.get()) is not None:
            if isinstance(delivery, BaseException):
                raise delivery
            yield delivery

    def close(self) -> None:
        self._is_wanted = False
        self._queue.put(None)


class AsyncReadOn(httpx2.AsyncByteStream):
    """`ReadOn` for async code, in a task that the caller's cancellation does not reach."""

    def __init__(self, relay: AsyncStreamRelay, queue: Queue[Delivery]) -> None:
        self._relay = relay
        self._queue = queue
        self._is_wanted = True

    async def fill(self) -> None:
        ending: Delivery = httpx2.ReadError("The HTTP client was closed.")
        try:
            async for chunk in self._relay:
                if self._is_wanted:
                    self._queue.put_nowait(chunk)
            ending = None
        except Exception as error:
            ending = error
        finally:
            self._queue.put_nowait(ending)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while (delivery := await self._queue.get()) is not None:
            if isinstance(delivery, BaseException):
                raise delivery
            yield delivery

    async def aclose(self) -> None:
        self._is_wanted = False
        self._queue.put_nowait(None)
