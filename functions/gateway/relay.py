"""Forwarding one call in either protocol, and relaying its answer past whatever charges for it."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from earmark.api.telemetry import logger
from earmark.definitions import Code, Effect
from earmark.relay.faults import GatewayFault, NotSent
from earmark.service.runtime import RefusalError
from earmark.store.connection import StoreError
from gateway.caller import Caller
from gateway.connections import Connections, Outgoing, UpstreamAnswer
from gateway.credentials import Mask
from gateway.headers import Headers, relayed

# A larger answer or event is still relayed, but it is not read.
LARGEST_READ_BYTES = 64 * 1024 * 1024
_MONEY = {
    Effect.NONE: "Nothing was run, so the hold is released.",
    Effect.UNKNOWN: "It may have run, so the hold stays until its outcome is known.",
    Effect.OCCURRED: "What it cost has been counted.",
}


class TimeLimits(NamedTuple):
    """How long a call can last, and how long an LLM call waits for other calls' holds.

    On AWS a hang-up never reaches the function, so an `unpaid` call gets less time.
    """

    call_seconds: float
    unpaid_seconds: float
    wait_seconds: float


class Follower(ABC):
    """What one protocol does with an answer as it passes, and how that is charged.

    The relay calls `begin`, and then either `whole`, or `feed` or `skip` for each chunk and `end`.
    If it cannot get that far it calls `fail`. Each reports before it returns, since Lambda may
    freeze once the caller's answer has ended.
    """

    # Whether the call has a hold of its own.
    holds = False
    # Whether the caller asked for a stream, and whether that is kept alive through silence.
    streams = keeps_alive = False
    # How long an answer has to bring a last report, once its caller has gone.
    linger_seconds = 0.0
    # Whether the bytes that `feed` gave last stop in the middle of an event.
    in_event = False

    @property
    def earning(self) -> bool:
        """Whether what arrives now is what the hold pays for."""
        return self.holds

    @property
    def reads_on(self) -> bool:
        """Whether the answer is still needed if the caller hangs up."""
        return self.holds

    @abstractmethod
    def begin(self, status: int, headers: Headers) -> bool:
        """Returns whether the answer is a stream. It may change the headers."""

    @abstractmethod
    async def whole(self, body: bytes) -> bytes:
        """Returns the body that the caller gets."""

    @abstractmethod
    async def feed(self, chunk: bytes) -> bytes:
        """Returns the whole events that the caller gets now."""

    @abstractmethod
    def skip(self, size_bytes: int) -> None:
        """So much of a body that is too large to read is about to be relayed."""

    @abstractmethod
    async def end(self) -> bytes:
        """Returns what is left for the caller."""

    @abstractmethod
    async def fail(self, fault: GatewayFault) -> Effect:
        """The answer will not end. Returns what the call is known to have come to."""


class Relay:
    """Forwards one call, and passes its answer back to the caller by way of a `Follower`."""

    def __init__(
        self, connections: Connections, caller: Caller, follower: Follower, limits: TimeLimits
    ) -> None:
        self._connections, self._caller, self._follower = connections, caller, follower
        self._now = asyncio.get_running_loop().time
        self._unpaid_seconds = limits.unpaid_seconds
        self._deadline = caller.arrived_at + limits.call_seconds
        self._timer: asyncio.Timeout | None = None
        self._earning = True

    async def run(self, outgoing: Outgoing) -> None:
        follower, helpers = self._follower, []
        if follower.streams:
            helpers.append(asyncio.create_task(self._notice_a_hang_up()))
        if follower.keeps_alive:
            helpers.append(asyncio.create_task(self._caller.keep_alive()))
        try:
            try:
                ending = await self._forward(outgoing)
            except GatewayFault as fault:
                effect = await follower.fail(fault)
                money = _MONEY[effect] if follower.holds else "No money moved."
                raise GatewayFault(fault.status, fault.code, f"{fault.detail} {money}") from fault
            except Exception:
                await follower.fail(GatewayFault(500, Code.INTERNAL_ERROR, "The gateway failed."))
                raise
            await ending()
        finally:
            for helper in helpers:
                helper.cancel()

    async def _forward(self, outgoing: Outgoing) -> Callable[[], Awaitable[None]]:
        """Relays all but the end of the answer in time, and returns what sends the end."""
        if self._now() >= self._deadline:
            raise NotSent(
                504, "upstream_timeout", "The call's time ran out before it could be sent."
            )
        try:
            async with asyncio.timeout_at(self._deadline) as self._timer:
                try:
                    self._adjust_the_timer()
                    with await self._connections.send(outgoing) as answer:
                        return await self._relay(answer, outgoing.credential.secrets)
                finally:
                    self._timer = None
        except TimeoutError as error:
            raise self._out_of_time() from error

    async def _relay(
        self, answer: UpstreamAnswer, secrets: tuple[str, ...]
    ) -> Callable[[], Awaitable[None]]:
        caller, follower, status = self._caller, self._follower, answer.status
        if 300 <= status < 400:
            raise Redirected(status)
        if not 200 <= status < 600:
            cause = f"The upstream answered with the status {status}, which HTTP does not have."
            raise GatewayFault(502, "upstream_unreadable", cause)
        mask = Mask(secrets, failed=status >= 400)
        streamed = follower.begin(status, answer.headers)
        headers = relayed(answer.headers, secrets)

        async def end() -> None:
            await caller.finish(mask(await follower.end()))

        async def answer_whole() -> None:
            await caller.answer(status, headers, mask(await follower.whole(body)))

        if streamed:
            await caller.start(status, headers, streaming=True)
            async for chunk in answer.batches():
                await caller.write(mask(await follower.feed(chunk)), not follower.in_event)
                self._adjust_the_timer()
            return end
        unsent, size = [], 0
        async for chunk in answer.chunks():
            unsent.append(chunk)
            if (size := size + len(chunk)) > LARGEST_READ_BYTES:
                follower.skip(sum(map(len, unsent)))
                await caller.start(status, headers, streaming=False)
                await caller.write(mask(b"".join(unsent)), whole=False)
                unsent.clear()
        body = b"".join(unsent)
        return end if size > LARGEST_READ_BYTES else answer_whole

    async def _notice_a_hang_up(self) -> None:
        await self._caller.hang_up()
        self._adjust_the_timer()

    def _adjust_the_timer(self) -> None:
        timer, follower = self._timer, self._follower
        if timer is None or timer.expired():
            return
        if follower.earning != self._earning:
            self._earning = follower.earning
            soon = self._now() + self._unpaid_seconds
            timer.reschedule(self._deadline if self._earning else min(soon, self._deadline))
        if self._caller.gone and not follower.reads_on:
            soon = self._now() + follower.linger_seconds
            timer.reschedule(min(soon, timer.when() or soon))

    def _out_of_time(self) -> GatewayFault:
        if self._caller.gone and not self._follower.reads_on:
            return CallerLeft()
        if self._earning or self._now() >= self._deadline:
            return GatewayFault(504, "upstream_timeout", "The upstream did not finish in time.")
        cause = f"A call that nothing pays for can last {self._unpaid_seconds:g} s. Ask again."
        return GatewayFault(504, "unpaid_timeout", cause)


class Redirected(GatewayFault):
    """The upstream answered with a redirect, which is never followed."""

    def __init__(self, upstream_status: int) -> None:
        cause = "The upstream answered with a redirect, which is never followed."
        super().__init__(502, "upstream_redirect", cause)
        self.upstream_status = upstream_status


class CallerLeft(GatewayFault):
    """The caller hung up, and the gateway hung up on the upstream in turn."""

    def __init__(self) -> None:
        super().__init__(400, "caller_left", "The caller hung up.")


async def in_the_ledger(write: Callable[..., None], *arguments: object) -> None:
    """The caller gets its answer even if this fails. The hold then stays, which is safe."""
    writing = asyncio.get_running_loop().run_in_executor(None, write, *arguments)
    try:
        await asyncio.shield(writing)
    except (StoreError, RefusalError) as error:
        logger.error("the ledger was not told", cause=str(error))
    except asyncio.CancelledError:
        # A thread cannot be cancelled, and the next write must not overlap this one.
        await asyncio.wait([writing])
        raise
