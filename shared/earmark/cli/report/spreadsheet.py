"""CSV that a spreadsheet opens as it was meant."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from itertools import batched, chain

import click

from earmark.units import scale_of

_ROWS_AT_ONCE = 1000
# A spreadsheet runs what starts with one of these, also in their full-width forms.
_FORMULA_START = "=+\\-@\uff1d\uff0b\uff0d\uff20"
_NUMBER_OR_DATE = (
    r"[(.$£€¥]*\d[\d\s.,:/%()-]*(?:e[+-]?\d+)?"
    r"|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[\s/-]?\d{1,4}"
)
_NOT_READ_AS_TEXT = re.compile(
    rf"['#{_FORMULA_START}]|\s+[{_FORMULA_START}]|\s*(?:{_NUMBER_OR_DATE}|true|false)\s*$", re.I
)
# Where lists are separated by semicolons, a spreadsheet does not see the quotes around a cell.
_FORMULA_IN_A_SPLIT_CELL = re.compile(rf'([;\t\r\n])(?=[\s"]*[{_FORMULA_START}])')


def text(value: str | None) -> str | None:
    """A user's text, with an apostrophe wherever it would be run or read as something else."""
    if value is None:
        return None
    value = _FORMULA_IN_A_SPLIT_CELL.sub(r"\1'", value)
    return f"'{value}" if _NOT_READ_AS_TEXT.match(value) else value


def decimal(amount: int, unit: str) -> str:
    """The amount in whole units of its currency, with every decimal place that its unit has."""
    scale = scale_of(unit)
    if not scale:
        return str(amount)
    whole, rest = divmod(amount, 10**scale)
    return f"{whole}.{rest:0{scale}}"


def unit_of_decimals(unit: str) -> str:
    """What `decimal` counts in."""
    code = unit.partition("/")[0]
    return f"minor units of {code}" if scale_of(unit) is None and code.isupper() else code


def print_csv(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints UTF-8 whatever the locale, after the mark by which Excel knows that it is."""
    mark = "\ufeff"
    for batch in batched(chain([headings], rows), _ROWS_AT_ONCE):
        lines = io.StringIO()
        csv.writer(lines).writerows(batch)
        click.echo((mark + lines.getvalue()).encode(errors="replace"), nl=False)
        mark = ""
