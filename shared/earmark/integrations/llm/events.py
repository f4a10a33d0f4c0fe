"""Finds the usage in a stream of server-sent events while the stream passes through."""

import re
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from earmark.integrations.llm.apis import Api
from earmark.integrations.llm.inspection import Json

# Quotes inside JSON strings are escaped, so a model's own text cannot match. Only the few events
# that do match are parsed, which keeps the cost of all others to one search.
_find_usage = re.compile(rb'"usage": ?\{').search
_DONE = re.compile(rb"^data: ?\[DONE\]", re.MULTILINE)


class Tap:
    """`answer` holds the latest usage, as an unstreamed answer would. `final`: no more follows."""

    def __init__(self, api: Api | None, hide_usage: bool) -> None:
        self.answer: Json | None = None
        self.final = False
        self.overloaded = False
        self._api = api
        self._hide_usage = hide_usage
        self._began = False
        self._awaits_done = False
        self._partial: list[bytes] = []
        self._careful = True

    def feed(self, chunk: bytes) -> bytes:
        """What to pass on. Part of a line is kept back, since no reader could use it yet."""
        if not self._careful and chunk[-1:] == b"\n" and not _find_usage(chunk):
            return chunk
        end = chunk.rfind(b"\n") + 1
        lines = b""
        if end:
            lines = self._read(b"".join([*self._partial, chunk[:end]]))
            self._partial.clear()
        if end < len(chunk):
            self._partial.append(chunk[end:])
        self._careful = bool(self._partial) or not self._began or self._awaits_done
        return lines

    def rest(self) -> bytes:
        """What was kept back when the stream ended."""
        return self._read(b"".join(self._partial))

    def _read(self, lines: bytes) -> bytes:
        if not self._began and (first := re.search(rb"^data:.*", lines, re.MULTILINE)):
            self._began = True
            self.overloaded = says_overloaded(first[0][5:])
        kept, position = [], 0
        while usage := _find_usage(lines, position):
            start = lines.rfind(b"\n", 0, usage.start()) + 1
            end = lines.find(b"\n", usage.end()) + 1 or len(lines)
            hide = lines.startswith(b"data:", start) and self._take(lines[start + 5 : end])
            kept.append(lines[position : start if hide else end])
            position = end
        if self._awaits_done and _DONE.search(lines):
            self.final = True
        return b"".join([*kept, lines[position:]])

    def _take(self, data: bytes) -> bool:
        """Notes an event's usage, and says whether to hide the event."""
        with suppress(AttributeError, KeyError, TypeError, ValueError):
            event = from_json(data)
            if self._api is Api.MESSAGES:
                self._take_message(event)
            elif self._api is Api.RESPONSES:
                if event["type"].endswith((".completed", ".incomplete", ".failed")):
                    self.answer, self.final = event["response"], True
            elif event["usage"]:
                # Some servers put a running total in every chunk.
                alone = not event.get("choices")
                self.answer, self.final, self._awaits_done = event, alone, not alone
                # Code that did not ask for this chunk reads `choices[0]` of every one.
                return alone and self._hide_usage
        return False

    def _take_message(self, event: Json) -> None:
        if event["type"] == "message_start":
            self.answer = event["message"]
        elif event["type"] == "message_delta" and self.answer:
            totals = {name: count for name, count in event["usage"].items() if count is not None}
            self.answer["usage"].update(totals)
            self.final = bool(event["delta"].get("stop_reason"))


def says_overloaded(content: bytes) -> bool:
    """Whether this is the provider's own error, and not a proxy's, and names overload."""
    if b"overloaded" not in content:
        return False
    error: Any = None
    with suppress(AttributeError, ValueError):
        error = from_json(content).get("error")
    return isinstance(error, dict) and any(
        "overloaded" in str(error.get(name)) for name in ("type", "code", "message")
    )
