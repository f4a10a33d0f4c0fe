"""JSON that every reader understands alike, and its RFC 8785 bytes."""

import json
import re
from typing import Any, NoReturn

import msgspec

from earmark import digest
from earmark.vocabulary import MAX_TOTAL

MAX_DEPTH = 128

# RFC 8785 too, and far faster, unless there are fractions or names beyond U+FFFF.
sorted_bytes = msgspec.json.Encoder(order="sorted").encode
_BEYOND_U_FFFF = re.compile(rb"[\xf0-\xf4]")


def parse(text: str, *, fractions: bool = False) -> Any:
    """Raises ValueError for repeated names, magnitudes from 2^53 and deep nesting."""
    too_deep = ValueError(f"it is nested more than {MAX_DEPTH} levels deep")
    try:
        value = json.loads(
            text,
            object_pairs_hook=_object,
            parse_int=_integer,
            parse_float=None if fractions else _not_whole,
            parse_constant=_not_whole,
        )
    except RecursionError:
        raise too_deep from None
    level = [value] if type(value) in (dict, list) else []
    for _ in range(MAX_DEPTH):
        level = [
            member
            for container in level
            for member in (container.values() if type(container) is dict else container)
            if type(member) is dict or type(member) is list
        ]
        if not level:
            return value
    raise too_deep


def canonical(value: Any) -> bytes:
    """The RFC 8785 bytes of a value without fractions."""
    data = sorted_bytes(value)
    return data if data.isascii() or not _BEYOND_U_FFFF.search(data) else digest.canonical(value)


def digest_of(value: Any) -> str:
    return digest.digest_bytes(canonical(value))


def _object(members: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(members)
    if len(value) < len(members):
        raise ValueError("an object has two members of one name")
    return value


def _integer(text: str) -> int:
    if len(text) > 17 or abs(value := int(text)) > MAX_TOTAL:
        raise ValueError("it has a number of 2^53 or more")
    return value


def _not_whole(text: str) -> NoReturn:
    raise ValueError(f"{text[:24]} is not written as a whole number")
