"""Connection pools that are never shared between processes or between event loops.

A forked child would read its parent's answers from an inherited connection, and a connection works
only on the loop that opened it. A child never uses or closes what it inherits. Nothing here takes a
lock, because a fork can copy one while another thread holds it.
"""

import os
import weakref
from collections.abc import AsyncGenerator, Callable
from typing import TYPE_CHECKING

import httpx2

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Task

_CLOSED = "Cannot send a request, as the client has been closed."


class ProcessPools:
    """Sends each request through an HTTP client that `make` made in the calling process."""

    def __init__(self, make: Callable[[], httpx2.Client]) -> None:
        self.is_closed = False
        self._make = make
        self._by_process: dict[int, httpx2.Client] = {}
        # At exit, another handler may still have a report to send.
        weakref.finalize(self, _close_own, self._by_process).atexit = False

    def send(self, request: httpx2.Request, *, stream: bool = False) -> httpx2.Response:
        if self.is_closed:
            raise RuntimeError(_CLOSED)
        process = os.getpid()
        http = self._by_process.get(process) or self._by_process.setdefault(process, self._make())
        return http.send(request, stream=stream)

    def close(self) -> None:
        self.is_closed = True
        _close_own(self._by_process)


def _close_own(by_process: dict[int, httpx2.Client]) -> None:
    if http := by_process.pop(os.getpid(), None):
        http.close()


class LoopPools:
    """Sends each request through an HTTP client that `make` made on the calling event loop."""

    def __init__(self, make: Callable[[], httpx2.AsyncClient]) -> None:
        self.is_closed = False
        self.make = make

    async def send(self, request: httpx2.Request, *, stream: bool = False) -> httpx2.Response:
        if self.is_closed:
            raise RuntimeError(_CLOSED)
        return await (await _this_loop()).send(self, request, stream)

    async def aclose(self) -> None:
        """Close this loop's connections. Other loops close theirs, at the latest as they end."""
        self.is_closed = True
        await (await _this_loop()).close_unwanted()


class _OnOneLoop:
    """The HTTP clients that are open on one event loop. They are closed before the loop is."""

    def __init__(self) -> None:
        self._open: dict[weakref.ref[LoopPools], httpx2.AsyncClient] = {}
        self._sending = 0
        self._ending = False
        self._tasks_at_the_end: set[Task[object]] = set()
        self.watcher = self._watch_for_the_end()

    @property
    def has_ended(self) -> bool:
        """Whether the end is over. The OpenAI Agents SDK ends its loop, and then runs it again."""
        return self._ending and all(task.done() for task in self._tasks_at_the_end)

    async def send(
        self, owner: LoopPools, request: httpx2.Request, stream: bool
    ) -> httpx2.Response:
        if self._ending:
            # Nothing would close a pool now, and a streamed answer has yet to be read.
            request.headers["Connection"] = "close"
            return await owner.make().send(request, stream=stream)
        self._sending += 1
        try:
            if (http := self._open.get(weakref.ref(owner))) is None:
                http = self._open[weakref.ref(owner)] = owner.make()
                await self.close_unwanted()
            return await http.send(request, stream=stream)
        finally:
            self._sending -= 1
            if self._ending:
                await self.close_unwanted()

    async def close_unwanted(self) -> None:
        """Close those whose owner is closed or gone, or all once the ending loop has gone quiet."""
        for reference in list(self._open):
            owner = reference()
            unwanted = owner is None or owner.is_closed or (self._ending and not self._sending)
            if unwanted and (http := self._open.pop(reference, None)):
                await http.aclose()

    async def _watch_for_the_end(self) -> AsyncGenerator[None]:
        from asyncio import all_tasks

        # A loop has no shutdown hook, but `asyncio.run` closes every unfinished async generator.
        try:
            yield
        finally:
            self._ending, self._tasks_at_the_end = True, all_tasks()
            await self.close_unwanted()


_loops: dict[tuple[int, AbstractEventLoop | None], _OnOneLoop] = {}


async def _this_loop() -> _OnOneLoop:
    # Imported here so that the blocking client starts without it.
    from asyncio import get_running_loop

    try:
        loop = get_running_loop()
    except RuntimeError:
        # Trio, whose connections outlive a run.
        loop = None
    process = os.getpid()
    if (process, loop) not in _loops or _loops[process, loop].has_ended:
        for its_process, other in list(_loops):
            if its_process == process and other and other.is_closed():
                _loops.pop((process, other), None)
        _loops[process, loop] = _OnOneLoop()
        if loop:
            await anext(_loops[process, loop].watcher)
    return _loops[process, loop]
