"""How one definition of a call serves both clients.

A call is written as a plan: a generator that yields each request to send or number of seconds to
wait, and is given the response. `Blocking` and `Awaiting` send its requests, and `method` and
`listing` turn a plan into a method whose type suits the client that it is read from.
"""

from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Iterator
from functools import partial, wraps
from types import MethodType
from typing import Any, Concatenate, overload

import httpx2

from earmark.client.pools import LoopPools, ProcessPools
from earmark.client.steps import Sleep, arun, run

type Reply = httpx2.Response | httpx2.RequestError
type Plan[T] = Generator[httpx2.Request | float, Any, T]
# Given a cursor, reads one page's items and the next cursor.
type Pages[T] = Callable[[str | None], Plan[tuple[list[T], str | None]]]


class Blocking:
    """The part of `Client` that carries plans out."""

    _http: ProcessPools

    def _run[T](self, plan: Plan[T]) -> T:
        return run(plan, partial(_start, self))

    def _reply_to(self, request: httpx2.Request) -> Reply:
        try:
            return self._http.send(request)
        except httpx2.RequestError as error:
            return error

    def _follow[T](self, pages: Pages[T]) -> Iterator[T]:
        cursor = None
        while True:
            items, cursor = self._run(pages(cursor))
            yield from items
            if cursor is None:
                return


class Awaiting:
    """The part of `AsyncClient` that carries plans out."""

    _http: LoopPools

    async def _run[T](self, plan: Plan[T]) -> T:
        return await arun(plan, partial(_start, self))

    async def _reply_to(self, request: httpx2.Request) -> Reply:
        try:
            return await self._http.send(request)
        except httpx2.RequestError as error:
            return error

    async def _follow[T](self, pages: Pages[T]) -> AsyncIterator[T]:
        cursor = None
        while True:
            items, cursor = await self._run(pages(cursor))
            for item in items:
                yield item
            if cursor is None:
                return


def _start(client: Blocking | Awaiting, step: httpx2.Request | float) -> object:
    return client._reply_to(step) if isinstance(step, httpx2.Request) else Sleep(step)


class method[**P, T]:
    """A decorator that makes a plan a blocking method of one client, and async on the other."""

    def __init__(self, plan: Callable[Concatenate[Any, P], Plan[T]]) -> None:
        @wraps(plan)
        def blocking(client: Blocking, /, *args: P.args, **kwargs: P.kwargs) -> T:
            return client._run(plan(client, *args, **kwargs))

        @wraps(plan)
        async def awaiting(client: Awaiting, /, *args: P.args, **kwargs: P.kwargs) -> T:
            return await client._run(plan(client, *args, **kwargs))

        self._blocking, self._awaiting = blocking, awaiting

    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: Awaiting, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    @overload
    def __get__(self, client: None, owner: type) -> Callable[..., Any]: ...
    def __get__(self, client: object, owner: type) -> Callable[..., Any]:
        function = self._awaiting if issubclass(owner, Awaiting) else self._blocking
        return function if client is None else MethodType(function, client)


class listing[**P, T]:
    """`method` for a paged list. It gives an iterator that reads each page when it is needed."""

    def __init__(self, pages: Callable[Concatenate[Any, P], Pages[T]]) -> None:
        @wraps(pages)
        def follow(client: Blocking | Awaiting, /, *args: P.args, **kwargs: P.kwargs) -> object:
            return client._follow(pages(client, *args, **kwargs))

        self._follow = follow

    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[P, Iterator[T]]: ...
    @overload
    def __get__(self, client: Awaiting, owner: type) -> Callable[P, AsyncIterator[T]]: ...
    @overload
    def __get__(self, client: None, owner: type) -> Callable[..., Any]: ...
    def __get__(self, client: object, owner: type) -> Callable[..., Any]:
        return self._follow if client is None else MethodType(self._follow, client)
