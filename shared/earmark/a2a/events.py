"""Cutting a stream of server-sent events into whole events, without changing a byte."""

from collections.abc import Iterator
from typing import NamedTuple

KEEP_ALIVE = b": keep-alive\n\n"


class Event(NamedTuple):
    """`data` is None for bytes that cannot be read: a slice of an event that is too large."""

    raw: bytes
    data: bytes | None
    whole: bool = True


class Splitter:
    def __init__(self, largest_bytes: int) -> None:
        self._largest_bytes = largest_bytes
        self._raw = bytearray()
        self._in_line = self._after_cr = self._oversize = False

    @property
    def rest(self) -> bytes:
        """The start of an event that never ended."""
        return bytes(self._raw)

    def feed(self, chunk: bytes) -> Iterator[Event]:
        for line in chunk.splitlines(keepends=True):
            # A chunk can end between the two bytes of one line break.
            second_half = self._after_cr and line == b"\n"
            blank = not (self._in_line or second_half) and line in (b"\n", b"\r\n", b"\r")
            self._after_cr = line.endswith(b"\r")
            self._in_line = not line.endswith((b"\n", b"\r"))
            self._raw += line
            if blank or (second_half and len(self._raw) == 1 and not self._oversize):
                raw = self._take()
                yield Event(raw, None if self._oversize else _data(raw))
                self._oversize = False
        if self._raw and (self._oversize or len(self._raw) > self._largest_bytes):
            self._oversize = True
            yield Event(self._take(), None, whole=False)

    def _take(self) -> bytes:
        raw, self._raw = bytes(self._raw), bytearray()
        return raw


def _data(raw: bytes) -> bytes:
    lines = raw.removeprefix(b"\xef\xbb\xbf").splitlines()
    return b"\n".join(line[5:] for line in lines if line.startswith(b"data:"))


def as_event(body: bytes, is_error: bool) -> bytes:
    """An answer that came after the caller had already been promised a stream."""
    lines = [b"event: error"] if is_error else []
    return b"\n".join([*lines, *(b"data: " + line for line in body.splitlines()), b"\n"])
