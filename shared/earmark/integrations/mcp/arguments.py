"""Checks a call's arguments against its tool's schema, as leniently as the MCP SDK does.

Models send "2" for a number and a list as JSON text. The SDK converts these with pydantic, but
offers no way to ask whether it will, short of running the tool. After the claim, its refusal would
look like a failed run, and each slip of a model would leave a hold that only an admin could free.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import cache, partial
from itertools import chain, repeat
from typing import Any
from uuid import UUID

from jsonschema import FormatChecker  # type: ignore[import-untyped]
from jsonschema.exceptions import best_match  # type: ignore[import-untyped]
from jsonschema.validators import validator_for  # type: ignore[import-untyped]
from pydantic import AnyUrl, TypeAdapter
from pydantic_core import from_json

from earmark.integrations.runs import Arguments

Schema = Mapping[str, Any]

_LONGEST_COMPLAINT = 300
_TYPES: dict[str, type] = {"integer": int, "number": float, "boolean": bool}
_FORMATS: dict[str, type] = {
    "date": date,
    "date-time": datetime,
    "duration": timedelta,
    "time": time,
    "uri": AnyUrl,
    "uuid": UUID,
}


class InvalidArguments(Exception):
    """The server cannot run the tool with these arguments. The message is for the caller."""


def validate(tool: str, schema: Schema | None, arguments: Arguments) -> Arguments:
    """The arguments, with each value that breaks the schema converted to one that fits it."""
    if schema is None:
        raise InvalidArguments(f"This server has no tool named {tool!r}.")
    converter = _Converter(schema)
    decoded = converter.decode_json_text(arguments)
    if converter.validator.is_valid(decoded):
        return decoded
    converted: Arguments = converter.convert(decoded, schema)
    if error := best_match(converter.validator.iter_errors(converted)):
        complaint = error.message[:_LONGEST_COMPLAINT]
        raise InvalidArguments(f"Invalid argument at {error.json_path}: {complaint}.")
    return converted


class _Converter:
    """Converts values to fit the parts of one tool's schema."""

    def __init__(self, root: Schema) -> None:
        self._root = root
        self.validator = validator_for(root)(root, format_checker=_format_checker())

    def decode_json_text(self, arguments: Arguments) -> dict[str, Any]:
        """The arguments, with lists, objects and nulls that came as JSON text decoded."""
        decoded = dict(arguments)
        for name, schema in self._root.get("properties", {}).items():
            if not isinstance(text := arguments.get(name), str):
                continue
            try:
                value = from_json(text)
            except ValueError:
                continue
            if isinstance(value, list | dict | None) and self._means(text, value, schema):
                decoded[name] = value
        return decoded

    def _means(self, text: str, value: object, schema: Any) -> bool:
        """Whether the text stands for its decoded value, and not for itself."""
        if not self._fits(text, schema):
            return True
        # Where a parameter takes both text and a list, the SDK gives the tool the list.
        types = {choice.get("type") for choice in self._choices(schema)}
        return bool(types & {"array", "object"}) and self._fits(self.convert(value, schema), schema)

    def convert(self, value: Any, schema: Any) -> Any:
        """The value in a form that fits, or else the nearest form, for the complaint to quote."""
        if self._fits(value, schema):
            return value
        nearest = value
        for choice in self._choices(schema):
            nearest = self._as_one_type(value, choice)
            if self._fits(nearest, choice):
                break
        return nearest

    def _as_one_type(self, value: Any, schema: Schema) -> Any:
        if isinstance(value, dict):
            properties, others = schema.get("properties", {}), schema.get("additionalProperties")
            return {
                name: self.convert(member, properties.get(name, others or {}))
                for name, member in value.items()
            }
        if isinstance(value, list):
            schemas = chain(schema.get("prefixItems", ()), repeat(schema.get("items") or {}))
            items = list(map(self.convert, value, schemas, strict=False))
            if schema.get("uniqueItems"):
                return list({repr(item): item for item in items}.values())
            return items
        if kind := _FORMATS.get(schema.get("format", "")) or _TYPES.get(schema.get("type", "")):
            with suppress(ValueError):
                return _adapter(kind).dump_python(_parse(kind, value), mode="json")
        return value

    def _choices(self, schema: Any) -> Iterator[Schema]:
        """The alternatives that the schema allows, each with one type at most."""
        if not isinstance(schema, Mapping):
            return
        if "$ref" in schema:
            name = schema["$ref"].removeprefix("#/$defs/")
            yield from self._choices(self._root.get("$defs", {}).get(name))
        elif alternatives := schema.get("anyOf") or schema.get("oneOf"):
            yield from chain.from_iterable(map(self._choices, alternatives))
        elif isinstance(schema.get("type"), list):
            yield from ({**schema, "type": one} for one in schema["type"])
        else:
            yield schema

    def _fits(self, value: Any, schema: Any) -> bool:
        return bool(self.validator.evolve(schema=schema).is_valid(value))


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _parse(kind: type, value: object) -> Any:
    return _adapter(kind).validate_python(value)


@cache
def _format_checker() -> Any:
    def is_readable(kind: type, value: object) -> bool:
        return not isinstance(value, str) or _parse(kind, value) is not None

    checker = FormatChecker(formats=())
    for name, kind in _FORMATS.items():
        checker.checks(name, raises=ValueError)(partial(is_readable, kind))
    return checker
