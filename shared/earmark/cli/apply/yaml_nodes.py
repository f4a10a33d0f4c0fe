"""Reads YAML into nodes that know their line. Every value stays the text that was written.

So `no` is not false, `007` is not 7, and `0.1` is never a float.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import yaml

MOST_BYTES = 16 * 1024 * 1024
# Counted with every alias written out, so that a few lines cannot stand for billions.
MOST_VALUES = 1_000_000
MOST_LEVELS = 20

# PyYAML has the faster loader only where it was built with libyaml.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = ("", "~", "null", "Null", "NULL")


class FileFault(Exception):
    """What is wrong with one line of a file."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass(frozen=True, slots=True)
class Node:
    """A value and its line, which in a mapping is the line of its key.

    `size` counts it and all the values inside it.
    """

    line: int
    value: str | list[Node] | dict[str, Node]
    size: int = 1
    quoted: bool = False

    @property
    def is_null(self) -> bool:
        return self.value in _NULLS and not self.quoted

    def text(self) -> str:
        if not isinstance(self.value, str):
            raise FileFault(self.line, "One value belongs here, not a list or names with values.")
        return self.value.strip()

    def items(self) -> list[Node]:
        """The list's items. One value is a list of one."""
        return self.value if isinstance(self.value, list) else [self]


def read(content: bytes) -> Node:
    if len(content) > MOST_BYTES:
        raise FileFault(1, f"The file is larger than {MOST_BYTES // 2**20} MB. Split it.")
    try:
        documents = [node for node in _Reader(content).documents() if not node.is_null]
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise FileFault(line, f"This is not text ({error.reason}). Save it as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        raise _syntax_fault(error, content) from None
    if len(documents) > 1:
        raise FileFault(documents[1].line, "A second document starts here. Remove the ---.")
    return documents[0] if documents else Node(1, "")


def _syntax_fault(error: yaml.MarkedYAMLError, content: bytes) -> FileFault:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    lines = content.decode(errors="replace").split("\n")
    if "\t" in "".join(lines[line - 1 : line]):
        return FileFault(line, "YAML does not take a tab here. Indent with spaces.")
    for number, text in enumerate(lines[:line], 1):
        if re.match(r"( *|[^#]*:)\u00a0", text):
            return FileFault(number, "This has a no-break space. Type a plain space in its place.")
    began = f" {error.context} on line {error.context_mark.line + 1}" if error.context_mark else ""
    return FileFault(
        line,
        f"This is not valid YAML: {error.problem}{began}. Check the indentation, and put quotes "
        "around text that has a colon or starts with a symbol.",
    )


class _Reader:
    """Builds nodes from the events of YAML's parser, within the limits on size and depth."""

    def __init__(self, content: bytes) -> None:
        self._events: Iterator[yaml.Event] = yaml.parse(content, _LOADER)
        self._anchors: dict[str | None, Node] = {}
        self._values = 0

    def documents(self) -> Iterator[Node]:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                yield self._node(event, 1)

    def _node(self, event: yaml.NodeEvent, level: int) -> Node:
        line, values_before = event.start_mark.line + 1 if event.start_mark else 1, self._values
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise FileFault(line, f"No &{event.anchor} is complete before this line.")
            self._count(self._anchors[event.anchor].size, line)
            return replace(self._anchors[event.anchor], line=line)
        self._count(1, line)
        if level > MOST_LEVELS:
            raise FileFault(line, f"This is nested more than {MOST_LEVELS} levels deep.")
        if getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
            raise FileFault(line, "Tags are not read. Put quotes around text that starts with !.")
        if isinstance(event, yaml.ScalarEvent):
            node = Node(line, event.value, quoted=bool(event.style or event.tag))
        else:
            inside = list(self._inside(level + 1))
            value = inside if isinstance(event, yaml.SequenceStartEvent) else _mapping(inside)
            node = Node(line, value, self._values - values_before)
        self._anchors[event.anchor] = node
        return node

    def _inside(self, level: int) -> Iterator[Node]:
        while isinstance(event := next(self._events), yaml.NodeEvent):
            yield self._node(event, level)

    def _count(self, values: int, line: int) -> None:
        self._values += values
        if self._values > MOST_VALUES:
            raise FileFault(
                line, f"With its aliases written out, the file has over {MOST_VALUES:,} values."
            )


def _mapping(keys_and_values: list[Node]) -> dict[str, Node]:
    own: dict[str, Node] = {}
    merged: dict[str, Node] = {}
    for key, value in zip(keys_and_values[::2], keys_and_values[1::2], strict=True):
        name = key.text()
        if name in own:
            raise FileFault(key.line, f"{name!r} is on line {own[name].line} too. Keep one.")
        own[name] = Node(key.line, value.value, value.size, value.quoted)
    if merge := own.pop("<<", None):
        for source in reversed(merge.items()):
            if not isinstance(source.value, dict):
                raise FileFault(merge.line, "<< takes names with values, as in `<<: *daily`.")
            merged |= source.value
    return merged | own
