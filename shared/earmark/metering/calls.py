"""One permitted call: the body to send, and what each kind of answer counts as."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from earmark.definitions import Effect
from earmark.metering.additions import RequestAdditions
from earmark.metering.bills import bill
from earmark.metering.failures import INTERMEDIARY_STATUSES, Failure, failure_in, is_refusal_status
from earmark.metering.formats import bedrock
from earmark.metering.formats.base import Format, ModelRun, Usage, counts
from earmark.metering.formats.chat import CHAT
from earmark.metering.formats.responses import Responses
from earmark.metering.meter import MALFORMED, LlmMeter
from earmark.metering.models import Model
from earmark.metering.needs import Json
from earmark.metering.outcomes import Outcome, named
from earmark.metering.quotes import Quote
from earmark.metering.streams import REACHED_CAP, AnswerStream

# Prose takes about four bytes for a token. Code, numbers and other scripts seldom go below two.
_USUAL_BYTES_PER_TOKEN, _FEWEST_BYTES_PER_TOKEN = 4, 2
# Reasoning is billed and not shown, so an estimate also goes by the time, at a pace above that of
# the large models.
_MOST_TOKENS_PER_S = 250


class LlmCall:
    """A quote that has a permit. `cap` is the output cap that Earmark writes into it, if any."""

    def __init__(self, meter: LlmMeter, quote: Quote, cap: int | None = None) -> None:
        self.quote = quote
        self._meter = meter
        self._additions = RequestAdditions(meter, quote, cap)

    @property
    def cap(self) -> int | None:
        return self._additions.cap

    @property
    def body(self) -> bytes:
        """What to send. It is `quote.content` itself if nothing had to be added."""
        return self._additions.body()

    def amend(self, status: int, body: bytes) -> bool:
        """Whether the server rejected something that Earmark added. If so, `body` has changed."""
        return self._additions.amend(status, body)

    def is_stream(self, status: int, headers: Mapping[str, str]) -> bool:
        """Whether the answer is to be passed on as it arrives, and not read whole first."""
        kind = headers.get("content-type", "")
        is_events = "event-stream" in kind or "eventstream" in kind
        is_asked_for = self.quote.needs.streams and "json" not in kind
        return 200 <= status < 300 and self.quote.format is not None and (is_events or is_asked_for)

    def stream(self, headers: Mapping[str, str]) -> AnswerStream:
        """The reader for a streamed answer with these headers."""
        self._additions.note_success()
        return AnswerStream(self, headers, hides_usage=self._additions.asks_for_usage)

    def answered(self, status: int, headers: Mapping[str, str], body: bytes) -> Outcome:
        """The outcome of an answer that was read whole."""
        document: Any = None
        if self.quote.format or status >= 400:
            with suppress(ValueError):
                document = from_json(body)
        if not 200 <= status < 300:
            outcome = self._after_status(status, headers, document)
            outcome.evidence["status"] = status
            return outcome
        self._additions.note_success()
        if self.quote.format is None:
            return Outcome(Effect.OCCURRED, evidence={"status": status})
        answer = document if isinstance(document, dict) else {}
        if pending := self.pending(answer):
            return pending
        if billed := self.billed(answer, headers, bool(self.cap and REACHED_CAP.search(body))):
            return billed
        if failure := failure_in(answer):
            return self.failed(failure, answer)
        return self.unreadable(answer)

    def hung_up(self, seconds: float, answer: Json | None = None, shown_bytes: int = 0) -> Outcome:
        """An upper estimate for a call that was cut off after `seconds` and this much output."""
        quote = self.quote
        if quote.format is None:
            return Outcome(Effect.OCCURRED, evidence={"error": "cut off"})
        most = (self.cap or quote.most_output or math.inf) * quote.needs.choices
        guess = max(shown_bytes, math.ceil(seconds * _MOST_TOKENS_PER_S) * quote.needs.choices)
        written = int(min(guess, most)) if quote.format.generates else 0
        shown = quote.input.shown
        read = quote.input.first_pass - shown + math.ceil(shown / _FEWEST_BYTES_PER_TOKEN)
        return self._estimate(answer or {}, read, written, "cut off")

    def billed(self, answer: Json, headers: Mapping[str, str], reached_cap: bool) -> Outcome | None:
        """The outcome that an answer's usage gives. None if it has none that makes sense."""
        try:
            usage = self._usage(answer, headers)
            amount, evidence = bill(self.quote, usage, answer.get("model"), self._find)
        except MALFORMED:
            return None
        if self.cap and reached_cap:
            evidence["cutShortAt"] = self.cap
        self._learn_sizes(answer, evidence["usage"])
        return self._outcome(Effect.OCCURRED, amount, answer, evidence)

    def failed(self, failure: Failure, answer: Json) -> Outcome:
        """The outcome of a provider's own error before any output."""
        if failure.is_refusal or failure.leaves_doubt:
            effect = Effect.NONE if failure.is_refusal else Effect.UNKNOWN
            return self._outcome(effect, None, answer, {"error": failure.code})
        read = (len(self.quote.content) - self.quote.needs.media_bytes) // _USUAL_BYTES_PER_TOKEN
        return self._estimate(answer, max(1, read), 0, failure.code)

    def pending(self, answer: Json) -> Outcome | None:
        """The outcome so far, if this is a background response that has not finished."""
        if answer.get("status") not in ("queued", "in_progress") or not answer.get("id"):
            return None
        if not (self.quote.needs.in_background or answer.get("background")):
            return None
        outcome = self._outcome(Effect.UNKNOWN, None, answer, {"background": True})
        outcome.pending = str(answer["id"])
        return outcome

    def unreadable(self, answer: Json) -> Outcome:
        return self._outcome(Effect.UNKNOWN, None, answer, {"error": "no usable usage"})

    def _after_status(self, status: int, headers: Mapping[str, str], document: Any) -> Outcome:
        failure = failure_in(document) or self._unshaped_failure(status, headers, document)
        code = {"error": failure.code} if failure else {}
        if is_refusal_status(status):
            return self._outcome(Effect.NONE, None, {}, code)
        if failure is None or status < 500 or status in INTERMEDIARY_STATUSES:
            return self._outcome(Effect.UNKNOWN, None, {}, code)
        return self.failed(failure, {})

    def _unshaped_failure(
        self, status: int, headers: Mapping[str, str], document: Any
    ) -> Failure | None:
        """The provider's own error, where its body is not in the usual shape."""
        members = document if isinstance(document, dict) else {}
        message = members.get("message")
        if message is not None and self.quote.model.provider == "aws":
            kind = headers.get("x-amzn-errortype", "").partition(":")[0]
            unnamed = "ServiceUnavailableException" if status == 503 else str(status)
            return failure_in({"error": {"type": kind or unnamed}})
        # Web frameworks answer a crash in these two ways. Any other 500 may be an intermediary's.
        is_plain = headers.get("content-type", "").startswith("text/plain")
        is_crash = status == 500 and (is_plain or "detail" in members)
        failure = failure_in({"error": {"status": status, "message": message}})
        return failure if is_crash or (status == 503 and failure and failure.is_refusal) else None

    def _usage(self, answer: Json, headers: Mapping[str, str]) -> Usage:
        api: Format = self.quote.format or CHAT
        if self.quote.model.provider != "aws":
            return api.usage(answer, self.quote.needs)
        usage = api.usage(bedrock.metrics_in(headers) | answer, self.quote.needs)
        usage.service |= bedrock.service_in_headers(headers)
        return usage

    def _estimate(self, answer: Json, read: int, written: int, error: str) -> Outcome:
        try:
            # Anthropic states the input when a stream begins. Some servers keep a running total.
            usage = self._usage(answer, {})
            tokens = usage.runs[-1].counts
            tokens["input_tokens"] = tokens["input_tokens"] or read
            tokens["output_tokens"] = max(tokens["output_tokens"], written) if written else 0
            usage.runs[-1], usage.stated_cost = ModelRun(+tokens), None
        except MALFORMED:
            usage = Usage([ModelRun(counts(input_tokens=read, output_tokens=written))])
            usage.service = named(service_tier=answer.get("service_tier"))
        try:
            amount, evidence = bill(self.quote, usage, answer.get("model"), self._find, written > 0)
        except MALFORMED:
            return self._outcome(Effect.UNKNOWN, None, answer, {"error": error})
        evidence |= {"estimate": True, "error": error}
        return self._outcome(Effect.OCCURRED, amount, answer, evidence)

    def _outcome(self, effect: Effect, amount: int | None, answer: Json, evidence: Json) -> Outcome:
        model = self.quote.model.id if self.quote.format else None
        known = named(model=model, responseId=answer.get("id"))
        return Outcome(effect, amount, known | evidence, answer)

    def _find(self, name: str) -> Model:
        quote = self.quote
        return self._meter.catalog.find(quote.site, name, (quote.format or CHAT).generates)

    def _learn_sizes(self, answer: Json, tokens: Mapping[str, int]) -> None:
        """Notes how much this call's files and its stored answer can add to a later call."""
        needs, model, sizes = self.quote.needs, self.quote.model.id, self._meter.known_sizes
        read, written = tokens.get("input_tokens", 0), tokens.get("output_tokens", 0)
        if needs.may_drop_input or needs.compacts or not read:
            return
        for name in needs.files:
            sizes.put((model, name), min(read, sizes.get((model, name)) or read))
        if self.quote.format is not CHAT and isinstance(answer.get("id"), str):
            # Reasoning from earlier turns is stored too, though this turn may not have read it.
            earlier = sum(sizes.get((model, name)) or 0 for name in needs.opaque if name)
            sizes.put((model, answer["id"]), max(read, earlier) + written)
        if isinstance(self.quote.format, Responses):
            for item in answer.get("output") or ():
                if item.get("type") == "reasoning" and isinstance(item.get("id"), str):
                    sizes.put((model, item["id"]), written)
