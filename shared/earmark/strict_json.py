"""Reads JSON only if every other reader would take the same values from it."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from earmark.definitions import MAX_TOTAL

MAX_DEPTH = 128
_LONGEST_TEXT_SHOWN = 80


class Ambiguous(ValueError):
    """Two readers could take different values from this document."""


class TooDeep(ValueError):
    """The document has more levels than code that walks it can be sure to follow."""

    def __str__(self) -> str:
        return f"it is nested more than {MAX_DEPTH} levels deep"


def unique(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """Makes an object of its members, or raises Ambiguous if a name is repeated."""
    members = dict(pairs)
    if len(members) < len(pairs):
        ((name, _),) = Counter(name for name, _ in pairs).most_common(1)
        raise Ambiguous(f"the name {name[:_LONGEST_TEXT_SHOWN]!r} is a duplicate")
    return members


def loads(text: str, *, parse_float: Callable[[str], Any] | None = None) -> Any:
    """Is `json.loads`, but refuses repeated names, NaN and Infinity."""
    return json.loads(
        text, object_pairs_hook=unique, parse_constant=_no_number, parse_float=parse_float
    )


def loads_signed(text: str, *, fractions: bool = False) -> Any:
    """Also refuses magnitudes from 2^53, deep nesting and, unless allowed, fractions.

    This is for documents whose digest or signature other programs must arrive at too.
    """
    try:
        value = json.loads(
            text,
            object_pairs_hook=unique,
            parse_int=_exact_integer,
            parse_float=None if fractions else _no_integer,
            parse_constant=_no_number,
        )
    except RecursionError:
        raise TooDeep from None
    return shallow(value)


def shallow(value: Any) -> Any:
    """The value, or TooDeep. How deep a parser can go depends on the machine's stack."""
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
    raise TooDeep


def _exact_integer(text: str) -> int:
    if len(text) > 17 or abs(value := int(text)) > MAX_TOTAL:
        raise ValueError("it has a number of 2^53 or more")
    return value


def _no_integer(text: str) -> NoReturn:
    raise ValueError(f"{text[:_LONGEST_TEXT_SHOWN]} is not written as a whole number")


def _no_number(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON number")
