"""Finds the usage in a streamed answer while the answer passes through."""

import re
from base64 import b64decode
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, cast

from pydantic_core import from_json, to_json

from earmark.metering.events import Splitter, data_of
from earmark.metering.failures import Failure, failure_in
from earmark.metering.formats.base import StreamState
from earmark.metering.formats.chat import CHAT
from earmark.metering.meter import MALFORMED
from earmark.metering.outcomes import Outcome
from earmark.metering.references import Reference, created_by

if TYPE_CHECKING:
    from earmark.metering.calls import LlmCall

# Quotes inside JSON strings are escaped, so a model's own text cannot match these. Only the few
# events with usage are parsed as they pass, which keeps the cost of all others to one search.
_find_usage = re.compile(rb'"usage":\s*\{').search
_find_error = re.compile(rb'"error"(?!:\s*null)').search
REACHED_CAP = re.compile(
    rb'"(?:finish_reason|stop_reason|stopReason|reason|completionReason)":\s*'
    rb'"(?:length|max_tokens|max_output_tokens|LENGTH)"'
)
_OUTPUT_ENDED = re.compile(rb'"finish_reason":\s*"[a-z]')
# A response's last event repeats all of its output, images too.
_LARGEST_EVENT_BYTES = 64 * 2**20
_MOST_KEPT_CHUNKS = 4096


class AnswerStream:
    """Reads one streamed answer, in server-sent events or in AWS's binary frames.

    `is_finished` becomes true once the final usage has been fed.
    """

    def __init__(self, call: LlmCall, headers: Mapping[str, str], hides_usage: bool) -> None:
        self.is_finished = False
        self._call = call
        self._format = call.quote.format or CHAT
        self._headers = headers
        self._hides_usage = hides_usage
        self._frames = _Frames() if "eventstream" in headers.get("content-type", "") else None
        self._splitter = Splitter(_LARGEST_EVENT_BYTES)
        self._progress = StreamState()
        self._has_begun = self._may_skip = False
        # Events that have passed. They are searched only if the stream ends badly or grows long.
        self._kept: list[bytes] = []
        self._shown_bytes = 0
        self._reached_cap = False
        self._failure: Failure | None = None

    @property
    def created(self) -> set[Reference]:
        """What the call is known to have put in the provider's store so far."""
        return created_by(self._progress.answer)

    @property
    def awaits_only_usage(self) -> bool:
        """Whether the output is complete, so that the usage is the next event to come."""
        is_single = self._call.quote.needs.choices == 1 and not self.is_finished
        return is_single and _OUTPUT_ENDED.search(b"".join(self._kept[-2:])) is not None

    def feed(self, chunk: bytes) -> bytes:
        """What to pass on. Part of an event is kept back, since no reader could use it yet."""
        kept = self._kept
        if self._may_skip and chunk[-2:] == b"\n\n" and not _find_usage(chunk):
            kept.append(chunk)
            if len(kept) > _MOST_KEPT_CHUNKS:
                self._search_kept()
            return chunk
        if len(kept) > _MOST_KEPT_CHUNKS:
            self._search_kept()
        if self._frames:
            for payload in self._frames.feed(chunk):
                self._kept.append(b"data:%s\n\n" % payload.replace(b"\n", b" "))
                self._read(payload, b"invocationMetrics" in payload)
            return chunk
        passed = []
        for raw, data, _ in self._splitter.feed(chunk):
            self._kept.append(raw)
            if not (data and self._read(data) and self._hides_usage):
                passed.append(raw)
        is_watching = not self._has_begun or self._progress.has_running_totals
        self._may_skip = self._splitter.is_between_events and not is_watching
        return b"".join(passed)

    def rest(self) -> bytes:
        """What was kept back when the provider ended the stream."""
        if rest := self._splitter.rest:
            self._kept.append(rest)
            self._read(data_of(rest))
        self.is_finished |= self._progress.has_running_totals
        return rest

    def outcome(self, seconds: float = 0.0) -> Outcome:
        """The outcome of a stream that has finished, failed or broken after `seconds`."""
        return self._ending(seconds) or self._call.unreadable(self._progress.answer)

    def hung_up(self, seconds: float) -> Outcome:
        """The outcome of a stream that the caller closed, `seconds` after the request was sent."""
        ending = self._ending(seconds)
        return ending or self._call.hung_up(seconds, self._progress.answer, self._shown_bytes)

    def _ending(self, seconds: float) -> Outcome | None:
        call, answer = self._call, self._progress.answer
        if self.is_finished:
            last_events = b"".join(self._kept) if call.cap else b""
            reached_cap = self._reached_cap or REACHED_CAP.search(last_events) is not None
            if outcome := call.billed(answer, self._headers, reached_cap):
                return outcome
        self._search_kept()
        if self._failure is None:
            return call.unreadable(answer) if self.is_finished else call.pending(answer)
        if not self._shown_bytes or self._failure.leaves_doubt:
            return call.failed(self._failure, answer)
        outcome = call.hung_up(seconds, answer, self._shown_bytes)
        outcome.evidence["error"] = self._failure.code
        return outcome

    def _read(self, data: bytes, has_metrics: bool = False) -> bool:
        """Notes what one event says. True if it holds usage and nothing else."""
        progress, is_only_usage = self._progress, False
        if not self._has_begun or has_metrics or _find_usage(data):
            self._has_begun = True
            with suppress(*MALFORMED):
                is_only_usage = self._format.take_event(from_json(data), progress)
        is_done = progress.has_running_totals and data.strip() == b"[DONE]"
        self.is_finished |= progress.is_final or is_done
        return is_only_usage

    def _search_kept(self) -> None:
        kept, self._kept = b"".join(self._kept), []
        self._shown_bytes += sum(map(len, self._format.output_pattern.findall(kept)))
        self._reached_cap |= REACHED_CAP.search(kept) is not None
        if self._failure is None and _find_error(kept):
            for event in Splitter(len(kept)).feed(kept + b"\n\n"):
                # Some servers break off with a bare JSON error, in place of an event.
                if self._failure is None and _find_error(data := event.data or event.raw):
                    with suppress(ValueError):
                        self._failure = failure_in(from_json(data))


class _Frames:
    """Turns AWS's binary event stream into the JSON that its frames carry."""

    def __init__(self) -> None:
        # Imported here, since only callers of Bedrock have it.
        from botocore.eventstream import EventStreamBuffer

        self._buffer = EventStreamBuffer()
        self._is_broken = False

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        from botocore.eventstream import ParserError

        if self._is_broken:
            return
        self._buffer.add_data(chunk)
        try:
            for frame in self._buffer:
                headers = cast("dict[str, str]", frame.headers)
                if kind := headers.get(":exception-type") or headers.get(":error-code"):
                    yield to_json({"error": {"type": kind}})
                elif headers.get(":event-type") == "chunk":
                    yield b64decode(from_json(frame.payload)["bytes"])
                else:
                    yield frame.payload
        except (ParserError, *MALFORMED):
            # The caller's own SDK will say so. The usage stays unread.
            self._is_broken = True
