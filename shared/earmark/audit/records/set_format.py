"""Reads a set, which is one JSON document, a record at a time."""

import json
import re
from collections.abc import Generator, Iterator, Sequence
from itertools import chain, count
from typing import Any

from earmark import strict_json
from earmark.audit.files import Source
from earmark.audit.findings import Unusable
from earmark.audit.records.statements import PAYLOAD_TYPE

# A record of this size lists some 80,000 open holds.
LARGEST_RECORD_BYTES = 16_000_000
# This is over twice what `earmark records` puts in one set.
MOST_RECORDS = 250_000

_LEAST_READ = 1 << 18
_NOT_SPACE = re.compile(r"[^ \t\r\n]")
# What is left unread when the text in memory ends within a number, a literal or an escape.
_FRAGMENT = re.compile(r"[^\]},:]{0,12}\Z")
_decode = json.JSONDecoder(object_pairs_hook=strict_json.unique).raw_decode


def read_sets(sources: Sequence[Source]) -> Iterator[Any]:
    """The envelopes in these files. If the first file is no set, that is said at once."""
    envelopes = chain.from_iterable(_SetReader(source).envelopes() for source in sources)
    return chain([next(envelopes)], envelopes)


class _SetReader:
    """A place in a file, of which only the value being read is in memory."""

    def __init__(self, source: Source) -> None:
        self._path, self._unread = source.path, source.lines()
        self._text, self._at, self._lines_before = "", 0, 0
        self._other_bytes = 0

    def envelopes(self) -> Iterator[Any]:
        """The envelopes of a set, or the one that a file holds by itself."""
        if self._peek() != "{":
            raise self._foreign(": both start with {")
        members, records = [], None
        for _ in self._items("{", "}"):
            if self._peek() != '"':
                raise self._damaged("a member has no name")
            name = self._other_value()
            self._take(":")
            if name == "records" and self._peek() == "[":
                records = yield from self._records()
                members.append((name, None))
            else:
                members.append((name, self._other_value()))
        if self._peek(may_end=True):
            raise self._damaged("more follows its closing brace")
        try:
            document = strict_json.unique(members)
        except ValueError as error:
            raise self._foreign(f": {error}") from None
        if "records" not in document and document.get("payloadType") == PAYLOAD_TYPE:
            yield document
        elif records is None:
            raise self._foreign(', which is {"records": [...]}. Keep a journal\'s lines whole')
        elif not records:
            raise Unusable(f"{self._path} has no records, so there is nothing to audit.")

    def _records(self) -> Generator[Any, None, int]:
        number = 0
        for number in self._items("[", "]"):
            if number > MOST_RECORDS:
                raise Unusable(
                    f"{self._path} has more than {MOST_RECORDS:,} records, which is the most that "
                    "one file may have. Split it, and give the parts together."
                )
            yield self._value(LARGEST_RECORD_BYTES)[0]
        return number

    def _other_value(self) -> Any:
        """Whatever is outside `records` may be a record itself, and has that limit in all."""
        value, size = self._value(LARGEST_RECORD_BYTES - self._other_bytes)
        self._other_bytes += size
        return value

    def _items(self, opening: str, closing: str) -> Iterator[int]:
        """Stops before each item of an array or object, for the caller to read it."""
        self._take(opening)
        if self._peek() == closing:
            self._take(closing)
            return
        for number in count(1):
            yield number
            if self._take(f",{closing}") == closing:
                return

    def _value(self, largest: int) -> tuple[Any, int]:
        """The next value and the length of its text."""
        self._peek()
        while True:
            try:
                value, end = _decode(self._text, self._at)
                strict_json.shallow(value)
            except json.JSONDecodeError as error:
                in_a_string = error.msg.startswith("Unterminated")
                if not (in_a_string or _FRAGMENT.match(self._text, error.pos)):
                    self._at = error.pos
                    raise self._damaged(error.msg.removesuffix(" at")) from None
                value, end = None, len(self._text)
            except RecursionError:
                raise self._foreign(f": {strict_json.TooDeep()}") from None
            except ValueError as error:
                raise self._foreign(f": {error}") from None
            size = end - self._at
            if size > largest:
                raise Unusable(
                    f"{self._path} has a value of more than {LARGEST_RECORD_BYTES // 10**6} MB on "
                    f"line {self._line}, which is the most that one record may take."
                )
            # At least a closing brace follows a whole value.
            if not _FRAGMENT.match(self._text, end):
                self._at = end
                return value, size
            if not self._read_on(min(size, largest - size)):
                raise self._truncated()

    def _take(self, expected: str) -> str:
        if (found := self._peek()) not in expected:
            raise self._damaged(f"expecting {' or '.join(map(repr, expected))}")
        self._at += 1
        return found

    def _peek(self, may_end: bool = False) -> str:
        """The next character that is not white space."""
        while not (found := _NOT_SPACE.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_on(0):
                if may_end:
                    return ""
                raise self._truncated()
        self._at = found.start()
        return found[0]

    def _read_on(self, wanted: int) -> bool:
        """Drops what has been read and adds more. Returns False at the end of the file."""
        pieces, added = [self._text[self._at :]], 0
        for piece in self._unread:
            pieces.append(piece)
            if (added := added + len(piece)) > max(wanted, _LEAST_READ):
                break
        self._lines_before, self._text, self._at = self._line - 1, "".join(pieces), 0
        return added > 0

    @property
    def _line(self) -> int:
        return self._lines_before + self._text.count("\n", 0, self._at) + 1

    def _truncated(self) -> Unusable:
        return Unusable(f"{self._path} is truncated. Copy it again.")

    def _damaged(self, how: str) -> Unusable:
        return self._foreign(f", or is damaged on line {self._line}: {how}")

    def _foreign(self, why: str) -> Unusable:
        return Unusable(
            f"{self._path} is neither a journal from `earmark export` nor a set of records{why}."
        )
