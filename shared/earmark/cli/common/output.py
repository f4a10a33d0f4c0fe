"""Tables for people and JSON for programs."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import batched
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from pydantic import BaseModel


# A long list starts to print before its last page is read.
_ROWS_AT_ONCE = 1000
# Not printable, but part of ordinary writing: the joiners, and the marks of direction. None of
# them overrides the order of other text.
_PART_OF_WRITING = "\u200c\u200d\u200e\u200f\u061c"


def safe(text: str) -> str:
    """Text that cannot steer a terminal: line breaks and control characters become escapes."""
    if text.isprintable():
        return text
    return "".join(
        each if each.isprintable() or each in _PART_OF_WRITING else ascii(each)[1:-1]
        for each in text
    )


def note(message: str) -> None:
    """Says something beside the result, where a pipe does not take it for data."""
    click.echo(safe(message), err=True)


def print_json(document: object) -> None:
    """Prints a model, or plain data that may hold models, under the API's field names."""
    click.echo(json.dumps(document, indent=2, default=_plain))


def print_fields(fields: Mapping[str, object], err: bool = False) -> None:
    """Prints one labelled value to a line, and leaves out those that are None."""
    shown = {label: value for label, value in fields.items() if value is not None}
    width = max(map(len, shown))
    for label, value in shown.items():
        click.echo(f"{label:<{width}}  {cell(value)}", err=err)


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str = "", err: bool = False
) -> None:
    """Prints rows in columns, or the note `empty`. A heading that starts with > aligns right."""
    sides = [">" if heading.startswith(">") else "<" for heading in headings]
    titles = [[heading.removeprefix(">").upper() for heading in headings]]
    widths = [0] * len(headings)
    for some_rows in batched(rows, _ROWS_AT_ONCE):
        batch, titles = titles + [list(map(cell, row)) for row in some_rows], []
        widths = [max(old, *map(len, new)) for old, *new in zip(widths, *batch, strict=True)]
        line = "  ".join(f"{{:{side}{width}}}" for side, width in zip(sides, widths, strict=True))
        click.echo("\n".join(line.format(*row).rstrip() for row in batch), err=err)
    if titles and empty:
        note(empty)


def print_list[Item](
    items: Iterable[Item],
    as_json: bool,
    headings: Sequence[str],
    row: Callable[[Item], Sequence[object]],
    empty: str,
) -> None:
    """Prints a table, or a JSON array."""
    if as_json:
        print_array(items)
    else:
        print_table(headings, map(row, items), empty)


def print_array(items: Iterable[object]) -> None:
    """Prints a JSON array, one item to a line. If reading fails, the array is left unclosed."""
    encode, opening = json.JSONEncoder(default=_plain).encode, "[\n"
    for batch in batched(items, _ROWS_AT_ONCE):
        click.echo(opening + ",\n".join(map(encode, batch)), nl=False)
        opening = ",\n"
    click.echo("[]" if opening == "[\n" else "\n]")


def _plain(model: BaseModel) -> object:
    return model.model_dump(mode="json")


def cell(value: object) -> str:
    """A value as a table shows it."""
    if isinstance(value, str):
        return safe(value) or "-"
    if isinstance(value, datetime):
        return f"{value.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    if isinstance(value, Mapping):
        return cell([f"{name}={text}" for name, text in sorted(value.items())])
    if isinstance(value, list | tuple):
        return cell(", ".join(map(cell, value)))
    return "-" if value is None else safe(str(value))
