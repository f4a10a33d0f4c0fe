"""Finds the fields of a YAML mapping however they are spelled, and blames faults on lines."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches

import click

from earmark.cli.apply.yaml_nodes import FileFault, Node
from earmark.client.errors import InvalidInput


class Faults(list[FileFault]):
    """Gathers a file's faults, so that one run can report many."""

    @contextmanager
    def gathered(self) -> Iterator[None]:
        try:
            yield
        except FileFault as fault:
            self.append(fault)


class Section:
    """A mapping's fields. `spellings` gives each field's name, and the other names it goes by.

    Case, `_` and `-` do not matter. A field that starts with `x-` is only a home for anchors.
    """

    def __init__(self, node: Node, what: str, spellings: Mapping[str, str]) -> None:
        self.line, self._what = node.line, what
        self._fields: dict[str, Node] = {}
        names = {
            _plain(spelling): name
            for name, others in spellings.items()
            for spelling in (name, *others.split())
        }
        if not isinstance(node.value, dict):
            example = next(iter(spellings))
            raise FileFault(node.line, f"{what} needs fields such as `{example}:` under it.")
        for written, field in node.value.items():
            if written.startswith("x-"):
                continue
            if (name := names.get(_plain(written))) is None:
                near = get_close_matches(_plain(written), names, 1, 0.75)
                advice = f"Did you mean `{names[near[0]]}`?" if near else _takes(spellings)
                raise FileFault(field.line, f"{what} has no field {written!r}. {advice}")
            if name in self._fields:
                earlier = self._fields[name].line
                raise FileFault(field.line, f"`{name}` is given on line {earlier} too. Keep one.")
            self._fields[name] = field

    def node(self, name: str) -> Node | None:
        """The field, unless it is absent or null."""
        field = self._fields.get(name)
        if field and field.is_null and not field.value:
            # Taken as null, a value that was lost or not indented would remove a rule or a limit.
            raise FileFault(field.line, f"`{name}` has no value. Give it one, or remove the line.")
        return None if field is None or field.is_null else field

    def line_of(self, name: str) -> int:
        return self._fields[name].line if name in self._fields else self.line

    def optional[Value](self, name: str, convert: Callable[[str], Value]) -> Value | None:
        field = self.node(name)
        return None if field is None else converted(field, convert)

    def required[Value](self, name: str, convert: Callable[[str], Value]) -> Value:
        if (field := self.node(name)) is None:
            raise FileFault(self.line_of(name), f"{self._what} needs `{name}`.")
        return converted(field, convert)


def converted[Value](node: Node, convert: Callable[[str], Value]) -> Value:
    with blamed_on(node.line):
        return convert(node.text())


@contextmanager
def blamed_on(line: int) -> Iterator[None]:
    try:
        yield
    except (InvalidInput, click.BadParameter) as error:
        raise FileFault(line, str(error)) from None


def by_name(node: Node | None, *name_fields: str) -> dict[str, Node]:
    """Things written as `name: {...}`, or as a list in which each has one of `name_fields`."""
    if node is None:
        return {}
    if isinstance(node.value, dict):
        return node.value
    named: dict[str, Node] = {}
    for item in node.items():
        fields = dict(item.value) if isinstance(item.value, dict) else {}
        field = next((each for each in fields if _plain(each) in name_fields), None)
        if field is None:
            raise FileFault(item.line, f"This needs `{name_fields[0]}:`, and fields beside it.")
        name = fields.pop(field).text()
        if name in named:
            raise FileFault(item.line, f"{name!r} is on line {named[name].line} too. Keep one.")
        named[name] = Node(item.line, fields)
    return named


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower())


def _takes(spellings: Mapping[str, str]) -> str:
    return f"Check its indentation. The fields here are {', '.join(spellings)}."
