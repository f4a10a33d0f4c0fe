"""What the gateway does with an agent's answer as it passes."""

import asyncio
from collections.abc import Callable
from typing import Any

from earmark.a2a.answers import TURNED_AWAY_STATUSES, AgentError, OpaqueOutput, read_answer
from earmark.a2a.calls import A2aCall
from earmark.a2a.results import Result
from earmark.a2a.turn_meter import TurnMeter
from earmark.a2a.turns import Phase
from earmark.definitions import Effect
from earmark.metering.events import Splitter
from earmark.relay.faults import GatewayFault, NotSent
from gateway.a2a.edits import uncheckable
from gateway.headers import Headers
from gateway.relay import LARGEST_READ_BYTES, Follower, in_the_ledger


class TurnFollower(Follower):
    """Shows the answer to the meter of the turn that it is about, if it is about one."""

    linger_seconds = 1

    def __init__(self, call: A2aCall, meter: TurnMeter | None) -> None:
        self._dialect, self._meter = call.dialect, meter
        self.holds = bool(meter and meter.progress.own)
        self.streams = self.keeps_alive = call.streams
        self._splitter = Splitter(LARGEST_READ_BYTES)
        self._status = 0
        self._has_output = self._explained = False

    @property
    def earning(self) -> bool:
        # A direct message can come in any number of chunks.
        return self.holds and self._phase not in (Phase.PAUSED, Phase.FINISHED)

    @property
    def reads_on(self) -> bool:
        return self.holds and self._phase in (Phase.WAITING, Phase.WORKING)

    @property
    def _phase(self) -> Phase | None:
        return self._meter.progress.phase if self._meter else None

    def begin(self, status: int, headers: Headers) -> bool:
        self._status = status
        is_stream = headers.get("content-type", "").lower().startswith("text/event-stream")
        return is_stream and status < 300

    async def whole(self, body: bytes) -> bytes:
        await self._read(body)
        await self.end()
        return body

    async def feed(self, chunk: bytes) -> bytes:
        ready = []
        for event in self._splitter.feed(chunk):
            if event.data is None:
                self.skip(len(event.raw))
            elif event.data:
                await self._read(event.data)
            ready.append(event.raw)
            self.in_event = not event.whole
        return b"".join(ready)

    def skip(self, size_bytes: int) -> None:
        self._has_output = True
        if self._meter:
            self._meter.count_unread(size_bytes)

    async def end(self) -> bytes:
        # A client may read an event that lacks its blank line.
        rest = self._splitter.rest
        await self.feed(b"\n\n" if rest else b"")
        await self._save()
        if self._meter and not self._meter.progress.task_id:
            await self._give_up(Effect.UNKNOWN, {"cause": f"no_result_http_{self._status}"})
        return rest

    async def fail(self, fault: GatewayFault) -> Effect:
        await self._save()
        effect = Effect.NONE if isinstance(fault, NotSent) else Effect.UNKNOWN
        await self._give_up(effect, {"cause": fault.code}, idle=effect is Effect.NONE)
        return effect if self.reads_on else Effect.OCCURRED

    async def _read(self, data: bytes) -> None:
        if (meter := self._meter) is None:
            return
        match read_answer(data, self._dialect, failed=self._status >= 400):
            case Result() as result:
                self._has_output = True
                if result.task_id and meter.may_resume(result):
                    await in_the_ledger(meter.resume, result.task_id)
                if meter.see(result):
                    await self._save()
            case OpaqueOutput(size_bytes):
                self.skip(size_bytes)
            case AgentError() as error:
                await self._save()
                await self._on_error(error)

    async def _on_error(self, error: AgentError) -> None:
        status = self._status
        evidence: dict[str, Any] = {
            "cause": f"upstream_http_{status}" if status >= 400 else "upstream_error"
        }
        if error.code is not None:
            evidence["code"] = error.code
        unread = (error.turned_away or status in TURNED_AWAY_STATUSES) and not self._has_output
        effect = Effect.NONE if unread else Effect.UNKNOWN
        await self._give_up(effect, evidence, idle=unread or status < 500)

    async def _save(self) -> None:
        if self._meter and self._meter.unsaved:
            await in_the_ledger(self._meter.save)

    async def _give_up(self, effect: Effect, evidence: dict[str, Any], idle: bool = False) -> None:
        if self._meter and self.reads_on and not self._explained:
            self._explained = True
            await in_the_ledger(self._meter.give_up, effect, evidence, idle)


class EditingFollower(TurnFollower):
    """Follows an answer that the caller may see only once `edit` has been over it."""

    def __init__(self, call: A2aCall, edit: Callable[[bytes], bytes]) -> None:
        super().__init__(call, None)
        self._edit = edit

    def begin(self, status: int, headers: Headers) -> bool:
        super().begin(status, headers)
        headers.pop("etag", None)
        return False

    async def whole(self, body: bytes) -> bytes:
        return await asyncio.to_thread(self._edit, body) if self._status < 300 else body

    def skip(self, size_bytes: int) -> None:
        raise uncheckable()
