"""How one piece of logic serves blocking and async callers, and outlasts their cancellation.

The logic is a generator that writes `result = yield client.call(...)`. With a blocking client the
call has already finished, and `run` hands its result straight back. With an async one it is an
awaitable, and `arun` hands back what it returns or raises. A generator may instead yield what it
wants done, as the client's plans do, if `run` or `arun` is given a `start` that makes each call.

A request that moves money is yielded as `Uninterrupted`. A cancellation or Ctrl-C that arrives
during one is put off until a `CancellationPoint`, the next ordinary awaitable, or the logic's end.
"""

import time
from collections.abc import Callable, Generator
from dataclasses import dataclass
from inspect import iscoroutine
from typing import Any

type Steps[T] = Generator[Any, Any, T]


@dataclass(frozen=True)
class Uninterrupted:
    """A step that waits for its call's answer even if the caller is cancelled.

    The call must be safe to repeat. Ctrl-C and an event loop's shutdown cut it off all the same,
    and then only making it again tells what became of it.
    """

    call: Callable[[], Any]


class CancellationPoint:
    """A step that raises if the caller has been cancelled, and otherwise does nothing."""


@dataclass(frozen=True)
class Sleep:
    """A step that waits, and that a cancellation cuts short."""

    seconds: float


def _already_started(step: object) -> object:
    return step


def run[T](steps: Steps[T], start: Callable[[Any], object] = _already_started) -> T:
    runner = _Runner(steps)
    try:
        while True:
            step = runner.next_step()
            try:
                runner.succeed(runner.block_on(start(step)))
            except BaseException as error:
                runner.fail(error)
    except StopIteration as finished:
        value: T = finished.value
        return value
    finally:
        runner.raise_interruption()


async def arun[T](steps: Steps[T], start: Callable[[Any], object] = _already_started) -> T:
    runner = _Runner(steps)
    try:
        while True:
            step = runner.next_step()
            try:
                runner.succeed(await runner.wait_for(start(step)))
            except BaseException as error:
                runner.fail(error)
    except StopIteration as finished:
        value: T = finished.value
        return value
    finally:
        runner.raise_interruption()


def attempt(
    call: Callable[[], object], on_failure: Callable[[BaseException], Steps[None]]
) -> Steps[Any]:
    """The call's result. If it fails or is cancelled, `on_failure` runs before the error rises."""
    try:
        return (yield call())
    except GeneratorExit as error:
        # The coroutine is being destroyed and can await nothing more, so a report can only warn.
        handler = on_failure(error)
        next(handler, None)
        handler.close()
        raise
    except BaseException as error:
        yield from on_failure(error)
        raise


class _Runner:
    """Carries out the steps of one generator, and keeps an interruption that has been put off."""

    def __init__(self, steps: Steps[Any]) -> None:
        self._steps = steps
        self._result: Any = None
        self._error: BaseException | None = None
        self._interruption: BaseException | None = None

    def next_step(self) -> Any:
        error, self._error = self._error, None
        return self._steps.send(self._result) if error is None else self._steps.throw(error)

    def succeed(self, result: object) -> None:
        self._result = result

    def fail(self, error: BaseException) -> None:
        self._error = error

    def raise_interruption(self) -> None:
        interruption, self._interruption = self._interruption, None
        if interruption is not None:
            raise interruption

    def block_on(self, step: Any) -> Any:
        if isinstance(step, CancellationPoint):
            self.raise_interruption()
        elif isinstance(step, Sleep):
            self.raise_interruption()
            return time.sleep(step.seconds)
        elif isinstance(step, Uninterrupted):
            try:
                return step.call()
            except (KeyboardInterrupt, SystemExit) as interruption:
                # Only once, so that a second Ctrl-C gets through.
                self._interruption = interruption
                return step.call()
        return step

    async def wait_for(self, step: Any) -> Any:
        if isinstance(step, Uninterrupted):
            return await self._to_the_end(step.call)
        if self._interruption is not None and iscoroutine(step):
            step.close()
        self.raise_interruption()
        if isinstance(step, CancellationPoint):
            # Imported here so that blocking callers start without it.
            from anyio.lowlevel import checkpoint_if_cancelled

            return await checkpoint_if_cancelled()
        if isinstance(step, Sleep):
            from anyio import sleep

            return await sleep(step.seconds)
        return await step

    async def _to_the_end(self, call: Callable[[], Any]) -> Any:
        import asyncio

        from anyio import CancelScope

        with CancelScope(shield=True):
            try:
                loop = asyncio.get_running_loop()
            except RuntimeError:
                # Under Trio, the shield is enough.
                return await call()
            # asyncio's own `cancel` goes through the shield, so the call gets a task of its own.
            while True:
                task = loop.create_task(call())
                while not task.done():
                    try:
                        await asyncio.wait([task])
                    except asyncio.CancelledError as cancellation:
                        self._interruption = cancellation
                # A loop that shuts down cancels every task, and then waits for them.
                if not (task.cancelled() and task.cancelling()):
                    return task.result()
