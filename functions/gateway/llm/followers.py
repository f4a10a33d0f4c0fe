"""What the gateway does with a provider's answer as it passes."""

import time
from collections.abc import Sequence

from earmark.api.telemetry import logger
from earmark.definitions import Effect
from earmark.metering import AnswerStream, Outcome
from earmark.metering.events import Splitter
from earmark.proxy.charges import Charge
from earmark.proxy.frames import WholeFrames
from earmark.relay.documents import without_bulk
from earmark.relay.faults import GatewayFault, NotSent
from gateway.headers import Headers
from gateway.relay import LARGEST_READ_BYTES, CallerLeft, Follower, Redirected, in_the_ledger


class SendAgain(Exception):
    """The provider rejected something that Earmark added, and the call's body has changed."""


def is_in_frames(headers: Headers) -> bool:
    return "amazon.eventstream" in headers.get("content-type", "")


class FreeFollower(Follower):
    """Follows the answer to a call that costs nothing. A stream passes in whole events."""

    def __init__(self, streams: bool) -> None:
        self.streams = streams
        self._splitter = Splitter(LARGEST_READ_BYTES)

    def begin(self, status: int, headers: Headers) -> bool:
        return status < 300 and "event-stream" in headers.get("content-type", "")

    async def whole(self, body: bytes) -> bytes:
        return body

    async def feed(self, chunk: bytes) -> bytes:
        return b"".join(event.raw for event in self._splitter.feed(chunk))

    def skip(self, size_bytes: int) -> None:
        pass

    async def end(self) -> bytes:
        return self._splitter.rest

    async def fail(self, fault: GatewayFault) -> Effect:
        return Effect.NONE


class CallFollower(Follower):
    """Reads the usage in an answer, and reports it before the caller has all of that answer."""

    def __init__(self, charge: Charge, streams: bool, secrets: Sequence[str]) -> None:
        self._charge, self._call, self._secrets = charge, charge.call, secrets
        self.holds, self.streams = not charge.later, streams
        self._began = time.monotonic()
        self._status, self._headers = 0, Headers()
        self._stream: AnswerStream | None = None
        self._frames: WholeFrames | None = None
        self._reported = False
        self._awaits_its_id = self.holds and self._call.quote.needs.in_background

    @property
    def earning(self) -> bool:
        return self.holds and not self._reported

    @property
    def reads_on(self) -> bool:
        # Until a stream has begun, the provider may yet answer whole, or turn the call away.
        goes_on = not self._stream or self._stream.awaits_only_usage or self._call.quote.reads_on
        return self.earning and goes_on

    def begin(self, status: int, headers: Headers) -> bool:
        self._status, self._headers = status, headers
        if self._call.is_stream(status, headers):
            self._stream = self._call.stream(headers)
            self._frames = WholeFrames() if is_in_frames(headers) else None
        return self._stream is not None

    async def whole(self, body: bytes) -> bytes:
        if self.holds and self._call.amend(self._status, body):
            raise SendAgain
        # An error in reading a background response says nothing about the response.
        if self.holds or self._status < 300:
            read = without_bulk(body)
            if self._status < 300:
                self._charge.note(read, streamed=False)
            await self._report(self._call.answered(self._status, self._headers, read))
        return body

    async def feed(self, chunk: bytes) -> bytes:
        assert self._stream
        passed = self._stream.feed(self._frames.feed(chunk) if self._frames else chunk)
        if self._reported:
            return passed
        self._charge.note(passed, streamed=True)
        if self._stream.is_finished:
            await self._report(self._stream.outcome(self._seconds))
        elif self._awaits_its_id and self._stream.created:
            # The caller may read or cancel a background response as soon as it knows the id.
            self._awaits_its_id = False
            await in_the_ledger(self._charge.report, self._stream.outcome(self._seconds))
        return passed

    def skip(self, size_bytes: int) -> None:
        pass

    async def end(self) -> bytes:
        if self._stream is None:
            await self._report(self._call.unreadable({}))
            return b""
        rest = self._stream.rest()
        await self._report(self._stream.outcome(self._seconds))
        return bytes(self._frames.rest) if self._frames else rest

    async def fail(self, fault: GatewayFault) -> Effect:
        outcome = Outcome(Effect.NONE if isinstance(fault, NotSent) else Effect.UNKNOWN)
        if isinstance(fault, Redirected):
            outcome = self._call.answered(fault.upstream_status, {}, b"")
        elif self._stream:
            ending = self._stream.hung_up if isinstance(fault, CallerLeft) else self._stream.outcome
            outcome = ending(self._seconds)
        if outcome.effect is not Effect.OCCURRED:
            outcome.evidence["cause"] = fault.code
        if self.holds:
            await self._report(outcome)
        return outcome.effect

    @property
    def _seconds(self) -> float:
        return time.monotonic() - self._began

    async def _report(self, outcome: Outcome) -> None:
        # A later read may begin in the middle or fail, so only a usage that it shows counts.
        is_partial = self._charge.later and self._stream and not self._stream.is_finished
        if not (self._reported or is_partial):
            self._reported = True
            # The journal keeps the start of a provider's error code, which could quote anything.
            if any(secret[:16] in outcome.evidence.get("error", "") for secret in self._secrets):
                outcome.evidence["error"] = "error"
            if outcome.warning:
                logger.warning(outcome.warning)
            await in_the_ledger(self._charge.report, outcome)
