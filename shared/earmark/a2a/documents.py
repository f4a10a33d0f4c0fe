"""Reading JSON that another program will also read, perhaps by looser rules."""

import json
from functools import lru_cache
from typing import Any

Json = dict[str, Any]


class Ambiguous(ValueError):
    """Two readers could take different values from this document."""


def _number(text: str) -> float:
    # Protobuf writes 3 as 3.0, and the same data has to have the same size in every dialect.
    value = float(text)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _unique(pairs: list[tuple[str, Any]]) -> Json:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise Ambiguous("an object has the same name twice")
    return members


def load_request(body: bytes) -> Any:
    """Raises `ValueError` or `RecursionError`."""
    return json.loads(body, object_pairs_hook=_unique, parse_float=_number)


def load_answer(body: bytes) -> Any:
    """None if it is not JSON."""
    try:
        return json.loads(body, parse_float=_number)
    except (ValueError, RecursionError):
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
        raise Ambiguous(f"{names[0]!r} is given in two spellings")
    return found[0] if found else None


def utf8(text: str) -> bytes:
    return text.encode(errors="replace")


def text_of(value: Any) -> str | None:
    """A string that is not empty, and that can be stored."""
    return utf8(value).decode() if isinstance(value, str) and value else None


def items_of(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
