"""Forwarding one call, and relaying its answer past the watch that charges for it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing

import httpx2

from earmark.a2a import faults
from earmark.a2a.calls import Call
from earmark.a2a.documents import load_answer, members
from earmark.a2a.events import Splitter
from earmark.a2a.faults import Fault
from earmark.a2a.results import payload, read_result
from earmark.a2a.watch import Watch
from earmark.api.telemetry import logger
from earmark.service.runtime import Refused
from earmark.store.connection import StoreError
from earmark.store.upstreams import Upstream
from earmark.vocabulary import Effect
from gateway.agents import Agents, NotSent, Outgoing, read_body, relayed
from gateway.caller import Caller

# A larger answer or event is still relayed, but it is not read, so its hold stays.
LARGEST_READ_BYTES = 64 * 1024 * 1024
# After its caller has gone, a finished stream has this long to bring a last report.
_LINGER_SECONDS = 1
_HOLD_STAYS = "It may have run, so the hold stays until its outcome is known."

# Takes a successful answer's body, and gives the one that the caller may see.
Edit = Callable[[bytes], Awaitable[bytes]]


class Relay:
    def __init__(
        self, agents: Agents, caller: Caller, call: Call, watch: Watch | None, edit: Edit | None
    ) -> None:
        self._agents, self._caller, self._call = agents, caller, call
        self._watch, self._edit = watch, edit
        self._paying = watch is not None and watch.admitted is not None
        self._explained = False
        self._time_limit: asyncio.Timeout | None = None

    async def run(self, upstream: Upstream, outgoing: Outgoing, timeout_seconds: float) -> None:
        deadline, ticker = asyncio.get_running_loop().time() + timeout_seconds, None
        if self._call.streams:
            ticker = asyncio.create_task(self._caller.keep_waiting(self._stop_if_unwanted))
        try:
            await self._forward(await self._agents.locate(upstream, self._call, outgoing), deadline)
        except NotSent as error:
            await self._give_up(Effect.NONE, error.code)
            money = " The hold is released. Use a new messageId." if self._paying else ""
            detail = f"{error} Nothing was sent to it.{money}"
            raise Fault(error.form, error.code, detail) from error
        finally:
            if ticker:
                ticker.cancel()

    async def _forward(self, request: httpx2.Request, deadline: float) -> None:
        try:
            async with asyncio.timeout_at(deadline) as self._time_limit:
                try:
                    self._stop_if_unwanted()
                    async with aclosing(await self._agents.send(request)) as answer:
                        ending = await self._relay(answer)
                finally:
                    self._time_limit = None
        except TimeoutError as error:
            cause = "The agent did not finish in time."
            raise await self._in_doubt(faults.TIMED_OUT, "upstream_timeout", cause) from error
        except httpx2.RequestError as error:
            cause = "The agent's answer was cut off."
            raise await self._in_doubt(faults.BAD_UPSTREAM, "upstream_cut", cause) from error
        # Lambda may freeze once the answer ends, so the ledger comes first.
        await self._save()
        if self._watch and not self._watch.task_id and not self._watch.ended:
            await self._give_up(Effect.UNKNOWN, f"no_result_http_{answer.status_code}")
        await ending()

    async def _relay(self, answer: httpx2.Response) -> Callable[[], Awaitable[None]]:
        """Relays all but the end of the answer, and returns what sends that."""
        caller, status, headers = self._caller, answer.status_code, relayed(answer)
        if 300 <= status < 400:
            cause = "The agent answered with a redirect, which is never followed."
            raise await self._in_doubt(faults.BAD_UPSTREAM, "upstream_redirect", cause)
        if self._edit and answer.is_success:
            unedited = await read_body(answer.aiter_bytes(), LARGEST_READ_BYTES)
            edited = await self._edit(unedited or b"")
            headers = [(name, value) for name, value in headers if name != b"etag"]
            return lambda: caller.answer(status, headers, edited)
        if answer.headers.get("content-type", "").lower().startswith("text/event-stream"):
            await caller.start(status, headers)
            rest = await self._relay_events(answer)
            return lambda: caller.finish(rest)
        body, chunks = bytearray(), answer.aiter_bytes()
        async for chunk in chunks:
            body += chunk
            if len(body) > LARGEST_READ_BYTES:
                await caller.start(status, headers)
                await caller.write(bytes(body), whole=False)
                async for more in chunks:
                    await caller.write(more, whole=False)
                return caller.finish
        whole = bytes(body)
        if answer.is_success:
            await self._read(whole)
        else:
            await self._give_up(Effect.UNKNOWN, f"upstream_http_{status}", answered=status < 500)
        return lambda: caller.answer(status, headers, whole)

    async def _relay_events(self, answer: httpx2.Response) -> bytes:
        splitter = Splitter(LARGEST_READ_BYTES)
        async for chunk in answer.aiter_bytes():
            ready, whole = [], True
            for event in splitter.feed(chunk):
                if event.data is None and self._watch:
                    self._watch.lose_sight()
                elif event.data:
                    await self._read(event.data)
                ready.append(event.raw)
                whole = event.whole
            await self._caller.write(b"".join(ready), whole)
            self._stop_if_unwanted()
        return splitter.rest

    async def _read(self, data: bytes) -> None:
        if self._watch is None:
            return
        document = load_answer(data)
        if result := read_result(payload(document, self._call.dialect)):
            if result.task_id and self._watch.may_resume(result):
                await _in_the_ledger(self._watch.resume, result.task_id)
            if self._watch.see(result):
                await self._save()
        elif members(document).get("error"):
            await self._save()
            await self._give_up(Effect.UNKNOWN, "upstream_error", answered=True)

    def _stop_if_unwanted(self) -> None:
        """A turn that is being paid for is followed to its end, to learn what it cost."""
        owed = self._paying and self._watch and not self._watch.ended
        limit = self._time_limit
        if self._caller.gone and not owed and limit and not limit.expired():
            soon = asyncio.get_running_loop().time() + _LINGER_SECONDS
            limit.reschedule(min(soon, limit.when() or soon))

    async def _save(self) -> None:
        if self._watch and self._watch.unsaved:
            await _in_the_ledger(self._watch.save)

    async def _give_up(self, effect: Effect, cause: str, answered: bool = False) -> None:
        if self._watch and self._paying and not self._watch.ended and not self._explained:
            self._explained = True
            await _in_the_ledger(self._watch.give_up, effect, cause, answered)

    async def _in_doubt(self, form: faults.Form, code: str, cause: str) -> Fault:
        await self._save()
        await self._give_up(Effect.UNKNOWN, code)
        return Fault(form, code, f"{cause} {_HOLD_STAYS}" if self._paying else cause)


async def _in_the_ledger(write: Callable[..., None], *arguments: object) -> None:
    """The caller gets its answer even if this fails. The hold then stays, which is safe."""
    writing = asyncio.ensure_future(asyncio.to_thread(write, *arguments))
    try:
        await asyncio.shield(writing)
    except (StoreError, Refused) as error:
        logger.error("the ledger was not told", cause=str(error))
    except asyncio.CancelledError:
        # A thread cannot be cancelled, and the next write must not overlap this one.
        await asyncio.wait([writing])
        raise
