"""How one piece of logic serves blocking and async callers.

The logic is a generator that writes `result = yield client.call(...)`. With a blocking client the
call has already finished, and `run` hands its result straight back. With an async one it is an
awaitable, and `arun` hands back what it returns or raises.
"""

from collections.abc import Awaitable, Callable, Generator
from inspect import isawaitable
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")

Steps: TypeAlias = Generator[Any, Any, T]


def run(steps: Steps[T]) -> T:
    result: Any = None
    try:
        while True:
            result = steps.send(result)
    except StopIteration as finished:
        value: T = finished.value
        return value


async def arun(steps: Steps[T]) -> T:
    resume: Callable[[Any], Any] = steps.send
    result: Any = None
    while True:
        try:
            step = resume(result)
        except StopIteration as finished:
            value: T = finished.value
            return value
        try:
            resume, result = steps.send, await step
        except BaseException as error:
            resume, result = steps.throw, error


def attempt(
    call: Callable[[], object], on_failure: Callable[[BaseException], Steps[None]]
) -> Steps[Any]:
    """The call's result. If it fails or is cancelled, `on_failure` runs before the error rises."""
    try:
        return (yield call())
    except GeneratorExit:
        # The coroutine is being destroyed, and can await nothing more.
        raise
    except BaseException as error:
        yield from on_failure(error)
        raise


def uninterrupted(step: object) -> object:
    """The step, made to finish even inside a cancelled scope. Its result is dropped."""
    return _shielded(step) if isawaitable(step) else step


async def _shielded(step: Awaitable[object]) -> None:
    from anyio import CancelScope

    with CancelScope(shield=True):
        await step
