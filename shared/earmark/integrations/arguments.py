"""The digest of what a model asked a tool for, without the context that a framework adds.

A context differs on every call, so a digest that had it would never show a loop.
"""

from annotationlib import Format
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, get_args, get_origin, get_type_hints

from pydantic_core import from_json, to_json

from earmark.client.tools import tool_digest
from earmark.integrations.frameworks import is_from_a_framework
from earmark.integrations.functions import ToolFunction
from earmark.integrations.runs import Arguments


class ArgumentDigester:
    """Digests the arguments of one function's calls, without contexts and other live objects."""

    def __init__(self, tool: ToolFunction) -> None:
        self._tool = tool

    def digest(self, arguments: Arguments) -> str:
        plain = {}
        for name, value in arguments.items():
            if name in self._left_out or is_from_a_framework(type(value)):
                continue
            # Writing an iterator out would use it up.
            if isinstance(value, Iterator):
                continue
            with suppress(ValueError):
                plain[name] = from_json(to_json(value, bytes_mode="hex", inf_nan_mode="strings"))
        return tool_digest(plain)

    @cached_property
    def _left_out(self) -> set[str]:
        """Some contexts are plain dicts or text, which only their annotations give away."""
        try:
            hints = get_type_hints(
                self._tool.function, include_extras=True, format=Format.FORWARDREF
            )
        except TypeError:
            hints = {name: p.annotation for name, p in self._tool.signature.parameters.items()}
        return self._tool.ignored | {name for name, hint in hints.items() if _names_context(hint)}


def _names_context(hint: Any) -> bool:
    if origin := get_origin(hint):
        return any(map(_names_context, (origin, *get_args(hint))))
    return is_from_a_framework(hint if isinstance(hint, type) else type(hint))
