"""Reading JSON that another program will also read, perhaps by looser rules."""

import json
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from typing import Any

import msgspec

from earmark import strict_json

Json = dict[str, Any]

# Code that walks a document can then recurse freely. Protobuf's readers stop at 100 too.
DEEPEST = 100
# A value of 3 bytes can take 200 in memory, so a limit on bytes is not enough.
MOST_VALUES = 500_000

_SLICE_BYTES = 1024 * 1024
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},'))
_DEPTH_CHANGES = [(byte in b"[{") - (byte in b"]}") for byte in range(256)]


class TooComplex(ValueError):
    """The document has too many values, or too many levels, to be loaded."""


def _structure(body: bytes) -> Iterator[bytes]:
    """The brackets and commas that are outside strings, a slice at a time."""
    marks = body.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_STRUCTURE)
    in_string = False
    for at in range(0, len(marks), _SLICE_BYTES):
        pieces = marks[at : at + _SLICE_BYTES].split(b'"')
        yield b"".join(pieces[in_string::2])
        in_string ^= len(pieces) % 2 == 0


def _require_simple(body: bytes) -> None:
    if len(body) <= MOST_VALUES and body.count(b"[") + body.count(b"{") <= DEEPEST:
        return
    depth = values = 0
    for marks in _structure(body):
        values += len(marks) - marks.count(b"]") - marks.count(b"}")
        if values > MOST_VALUES:
            raise TooComplex(f"it has more than {MOST_VALUES:,} values")
        depths = list(accumulate(map(_DEPTH_CHANGES.__getitem__, marks), initial=depth))
        if max(depths) > DEEPEST:
            raise TooComplex(f"it is nested more than {DEEPEST} deep")
        depth = depths[-1]


def _number(text: str) -> float:
    # Protobuf writes 3 as 3.0, and the same data has to have the same size in every dialect.
    value = float(text)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def load_request(body: bytes) -> Any:
    """Raises `ValueError`."""
    _require_simple(body)
    return strict_json.loads(body.decode("utf-8-sig"), parse_float=_number)


def without_bulk(body: bytes) -> bytes:
    """An object without the members that are too complex to load, such as a batch of vectors."""
    if len(body) <= MOST_VALUES or _is_simple(body):
        return body
    try:
        found = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
    except ValueError, RecursionError:
        return b""
    return msgspec.json.encode({name: raw for name, raw in found.items() if _is_simple(bytes(raw))})


def _is_simple(body: bytes) -> bool:
    try:
        _require_simple(body)
    except TooComplex:
        return False
    return True


def load_answer(body: bytes) -> Any:
    """None if it is not JSON. Raises `TooComplex`."""
    _require_simple(body)
    try:
        return json.loads(body.decode("utf-8-sig", errors="replace"), parse_float=_number)
    except ValueError:
        return None


def dump(document: Any) -> bytes:
    return json.dumps(document, separators=(",", ":")).encode()


@lru_cache(maxsize=512)
def _fold_short(name: str) -> str:
    return name.casefold().replace("_", "")


def fold(name: str) -> str:
    """Protobuf takes `task_id` for `taskId`, and Go's JSON reader takes any case."""
    return _fold_short(name) if len(name) < 64 else name


def members(value: Any) -> Json:
    """An object's members by folded name. Anything else has none."""
    return {fold(name): inner for name, inner in value.items()} if isinstance(value, dict) else {}


def only(value: Any, *names: str) -> Any:
    """The one member that has any of these folded names, or None."""
    pairs = value.items() if isinstance(value, dict) else ()
    found = [inner for name, inner in pairs if fold(name) in names]
    if len(found) > 1:
        raise strict_json.Ambiguous(f"{names[0]!r} is given in two spellings")
    return found[0] if found else None


def utf8(text: str) -> bytes:
    return text.encode(errors="replace")


def text_of(value: Any) -> str | None:
    """A string that is not empty, and that can be stored."""
    return utf8(value).decode() if isinstance(value, str) and value else None


def items_of(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
