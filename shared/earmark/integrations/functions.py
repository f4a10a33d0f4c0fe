"""What a decorator needs to know about a tool's function, and how it wraps one."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Collection
from functools import wraps
from typing import Any, cast

from earmark.client.clients import AsyncClient, Client
from earmark.client.steps import Steps, arun, run


class ToolFunction:
    """A blocking or async function that is offered as the tool `name`."""

    def __init__(
        self, function: Callable[..., Any], name: str | None, ignore: Collection[str]
    ) -> None:
        self.function = function
        self.name = name or function.__name__
        # An annotation may name something that is imported only for a type checker.
        self.signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
        bodies = (function, inspect.unwrap(function), type(function).__call__)
        if any(inspect.isgeneratorfunction(f) or inspect.isasyncgenfunction(f) for f in bodies):
            raise TypeError(
                f"{self.name} is a generator, so its work would run after its cost was reported. "
                "Guard a function that returns the whole result."
            )
        self.is_async = any(map(inspect.iscoroutinefunction, bodies))
        self.ignored = {ignore} if isinstance(ignore, str) else set(ignore)
        self.ignored |= {"self", "cls"} & set(list(self.signature.parameters)[:1])

    def matching(self, client: Client | AsyncClient) -> Client | AsyncClient:
        """The client, in the form that waits as the function does."""
        return client.as_async() if self.is_async else client.as_sync()

    def arguments(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], *, with_defaults: bool = False
    ) -> dict[str, Any]:
        """One call's arguments by name."""
        call = self.signature.bind(*args, **kwargs)
        if with_defaults:
            call.apply_defaults()
        named: dict[str, Any] = {}
        for parameter, value in call.arguments.items():
            if self.signature.parameters[parameter].kind is inspect.Parameter.VAR_KEYWORD:
                if shadowed := named.keys() & value.keys():
                    raise TypeError(f"{min(shadowed)!r} was given both by position and by name.")
                named.update(value)
            else:
                named[parameter] = value
        return named

    def wrapped(self, steps: Callable[..., Steps[Any]]) -> Callable[..., Any]:
        """A function that carries out `steps`, with this one's name, signature and docstring."""

        def blocking(*args: Any, **kwargs: Any) -> Any:
            return run(steps(*args, **kwargs))

        async def awaiting(*args: Any, **kwargs: Any) -> Any:
            return await arun(steps(*args, **kwargs))

        wrapper = cast("Callable[..., Any]", awaiting if self.is_async else blocking)
        return wraps(self.function)(wrapper)
