"""The two things that Earmark adds to a request: an output cap, and a request for usage."""

import re

from pydantic_core import to_json

from earmark.metering.bidding import LEAST_CAP, USUAL_CAP
from earmark.metering.formats.chat import CHAT
from earmark.metering.meter import LlmMeter, Quirks
from earmark.metering.needs import Json
from earmark.metering.quotes import Quote

_REJECTIONS = (400, 422)
_MOST_AMENDMENTS = 4
_OTHER_CAP_NAME = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_ABOUT_A_NAME = re.compile(rb"unsupported param|unrecognized|unknown|extra", re.IGNORECASE)
_ABOUT_THE_CAP = re.compile(rb"max.{0,20}tok|max_gen_len|context length", re.IGNORECASE)
_NUMBERS = re.compile(rb"(?<![\w.-])[0-9]{4,7}(?![\w-])")


class RequestAdditions:
    """Writes them into one request, and takes back or changes what its server rejects."""

    def __init__(self, meter: LlmMeter, quote: Quote, cap: int | None) -> None:
        self._quote = quote
        self._known_quirks = meter.quirks
        self._server = quote.site.host, quote.model.name
        self._quirks = quirks = meter.quirks.get(self._server) or Quirks()
        self._amendments = 0
        self.cap = cap and min(cap, quirks.largest_cap or cap)
        self.asks_for_usage = (
            quote.format is CHAT
            and quote.needs.streams
            and not (quote.is_signed or quirks.rejects_stream_options)
            and not self._stream_options.get("include_usage")
        )

    def body(self) -> bytes:
        quote = self._quote
        added: Json = {}
        if self.cap:
            name, *inner = self._cap_path
            added[name] = (quote.body.get(name) or {}) | {inner[0]: self.cap} if inner else self.cap
        if self.asks_for_usage:
            added["stream_options"] = self._stream_options | {"include_usage": True}
        if not added:
            return quote.content
        if not quote.body or added.keys() & quote.body.keys():
            return to_json(quote.body | added)
        # Appending spares writing a long prompt out again.
        return quote.content[: quote.content.rindex(b"}")] + b"," + to_json(added)[1:]

    def amend(self, status: int, error: bytes) -> bool:
        if status not in _REJECTIONS or self._amendments == _MOST_AMENDMENTS:
            return False
        self._amendments += 1
        if self.asks_for_usage and (b"stream_options" in error or b"include_usage" in error):
            self.asks_for_usage = False
            self._quirks = self._quirks._replace(rejects_stream_options=True)
            return True
        if not (self.cap and _ABOUT_THE_CAP.search(error)):
            return False
        name = self._cap_path[0]
        if self._quote.format is CHAT and name.encode() in error and _ABOUT_A_NAME.search(error):
            is_first_swap = self._quirks.cap_name is None
            self._quirks = self._quirks._replace(cap_name=_OTHER_CAP_NAME[name])
            return is_first_swap
        return self._lower(self.cap, error)

    def note_success(self) -> None:
        """Keeps what the amendments showed. An error alone may only be quoting the caller."""
        if self._amendments:
            self._known_quirks.put(self._server, self._quirks)

    @property
    def _cap_path(self) -> tuple[str, ...]:
        other = self._quirks.cap_name if self._quote.format is CHAT else None
        return (other,) if other else self._quote.cap_path

    @property
    def _stream_options(self) -> Json:
        options = self._quote.body.get("stream_options")
        return options if isinstance(options, dict) else {}

    def _lower(self, rejected: int, error: bytes) -> bool:
        """The model's own limit is below the cap, and the error usually states it."""
        stated = [n for n in map(int, _NUMBERS.findall(error)) if LEAST_CAP <= n < rejected]
        cap = max(stated, default=USUAL_CAP)
        if not self._quote.needs.thinking_budget < cap < rejected:
            return False
        self.cap = cap
        # What a context has room for depends on the prompt, so it is not kept.
        if stated and b"context" not in error:
            self._quirks = self._quirks._replace(largest_cap=cap)
        return True
