"""A guard that makes any Python function a paid tool: one permit buys one run."""

import inspect
from collections.abc import Callable, Collection, Mapping
from functools import wraps
from typing import Any, TypeVar, cast

from earmark.client.clients import AsyncClient, Client
from earmark.integrations.permits import (
    PermitRefused,
    Price,
    charge,
    find_permit,
    nothing_happened,
    with_unit,
)
from earmark.integrations.steps import Steps, arun, run

__all__ = ["PermitRefused", "charge", "nothing_happened", "paid"]

T = TypeVar("T")


def paid(
    observer: Client | AsyncClient,
    price: Price,
    *,
    name: str | None = None,
    ignore: Collection[str] = (),
) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """Run the function only under a permit, which callers pass as `_meta=`.

    Args:
        observer: a client with the tool's own observer key. Async for an async function.
        price: such as "0.40 USD", or a function from the call's arguments to that.
        name: the tool's name in permits. The function's by default.
        ignore: parameters that the permit does not cover, such as a database connection.
    """
    if not callable(price):
        with_unit(price)
    ignored = {ignore} if isinstance(ignore, str) else set(ignore)

    def guard(function: Callable[..., T]) -> Callable[..., T]:
        tool = name or function.__name__
        signature = inspect.signature(function)
        is_async = _is_async(function, tool)
        if is_async != isinstance(observer, AsyncClient):
            needed = "is async, so it needs an AsyncClient" if is_async else "needs a Client"
            raise TypeError(f"{tool} {needed} as its observer.")
        left_out = ignored | ({"self", "cls"} & set(list(signature.parameters)[:1]))

        def steps(meta: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Steps[T]:
            arguments = _by_name(signature.bind(*args, **kwargs), left_out)
            permit = yield from find_permit(observer, meta, tool, arguments)
            yield from permit.claim(price, arguments)
            result: T = yield from permit.perform(lambda: function(*args, **kwargs))
            yield from permit.succeeded()
            return result

        @wraps(function)
        def blocking(*args: Any, _meta: Mapping[str, Any] | None = None, **kwargs: Any) -> T:
            return run(steps(_meta, args, kwargs))

        @wraps(function)
        async def awaiting(*args: Any, _meta: Mapping[str, Any] | None = None, **kwargs: Any) -> T:
            return await arun(steps(_meta, args, kwargs))

        return cast("Callable[..., T]", awaiting) if is_async else blocking

    return guard


def _is_async(function: Callable[..., object], tool: str) -> bool:
    bodies = (function, inspect.unwrap(function), type(function).__call__)
    if any(inspect.isgeneratorfunction(f) or inspect.isasyncgenfunction(f) for f in bodies):
        raise TypeError(
            f"{tool} is a generator, so its work would run after its cost was reported. "
            "Guard a function that returns the whole result."
        )
    return any(map(inspect.iscoroutinefunction, bodies))


def _by_name(call: inspect.BoundArguments, left_out: set[str]) -> dict[str, Any]:
    """The arguments that the caller gave, as it would name them in a permit."""
    named: dict[str, Any] = {}
    for parameter, value in call.arguments.items():
        if call.signature.parameters[parameter].kind is inspect.Parameter.VAR_KEYWORD:
            if shadowed := named.keys() & value.keys():
                raise TypeError(f"{min(shadowed)!r} was given both by position and by name.")
            named.update(value)
        else:
            named[parameter] = value
    return {parameter: value for parameter, value in named.items() if parameter not in left_out}
