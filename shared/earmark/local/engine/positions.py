"""Positions: an item's key values as bytes that sort as DynamoDB sorts the values.

Every query is then one range of one SQLite index, however large the table is.
"""

from collections.abc import Sequence
from typing import NamedTuple

from earmark.local.engine.operations import invalid
from earmark.local.template import Json

_NUMBER_DIGITS = 38
# No text in UTF-8 has this byte, so it sorts after everything that can follow a prefix.
_ABOVE = b"\xff"
_END_OF_TEXT = b"\0\0"


class Span(NamedTuple):
    """The positions from `low` up to, and not including, `high`."""

    low: bytes = b""
    high: bytes = _ABOVE

    def after(self, last_read: bytes, forward: bool) -> Span:
        if forward:
            return Span(max(self.low, last_read + _ABOVE), self.high)
        return Span(self.low, min(self.high, last_read))


def position(values: Sequence[Json]) -> bytes:
    return b"".join(map(_sortable, values))


def _sortable(value: Json) -> bytes:
    match value:
        case {"S": str(text)} if text:
            return text.encode().replace(b"\0", b"\0\1") + _END_OF_TEXT
        case {"N": str(number)} if number.removeprefix("-").isdecimal():
            return b"%0*d" % (_NUMBER_DIGITS + 1, int(number) + 10**_NUMBER_DIGITS)
    raise invalid(f"A key must be a whole number, or text that is not empty, and not {value}")


def span(partition: Json, comparison: str | None, values: Sequence[Json]) -> Span:
    """The positions in one partition whose sort key meets a comparison with `values`."""
    start = _sortable(partition)
    end = start + _ABOVE
    if comparison is None:
        return Span(start, end)
    first, last = start + _sortable(values[0]), start + _sortable(values[-1])
    if first > last:
        raise invalid("The BETWEEN operator requires upper bound to be at least the lower bound")
    prefix = first.removesuffix(_END_OF_TEXT)
    spans = {
        "=": Span(first, last + _ABOVE),
        "BETWEEN": Span(first, last + _ABOVE),
        "<": Span(start, first),
        "<=": Span(start, first + _ABOVE),
        ">": Span(first + _ABOVE, end),
        ">=": Span(first, end),
        "BEGINS_WITH": Span(prefix, prefix + _ABOVE),
    }
    if comparison not in spans:
        raise invalid(f"Unsupported key condition: {comparison}")
    return spans[comparison]
