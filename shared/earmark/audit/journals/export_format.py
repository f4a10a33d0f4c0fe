"""An export: line N is the entry of revision N, and the last line is a signed checkpoint.

The format's version is in the checkpoint's `payloadType`, where the signature covers it.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from typing import Any

import msgspec

from earmark import digest, dsse, strict_json
from earmark.audit.envelopes import Envelope
from earmark.audit.files import Source
from earmark.audit.findings import Unusable
from earmark.audit.journals.entries import AnyEntry, Checkpoint
from earmark.audit.values import Count, Positive
from earmark.digest import sorted_json

FORMATS = (1, 2)

_CHECKPOINT_TYPE = re.compile(r"application/vnd\.earmark\.checkpoint\.v([0-9]{1,9})\+json")
_decode = msgspec.json.Decoder(dict[str, Any]).decode
_decode_entry = msgspec.json.Decoder(AnyEntry).decode


class ChainLink(msgspec.Struct, gc=False):
    """A line of an export. If its members are not an entry's, `entry` says what is wrong."""

    line: int
    revision: int
    previous: Any
    stated_digest: Any
    digest: str
    entry: AnyEntry | str


class OpenHold(msgspec.Struct, rename="camel", frozen=True):
    """A hold as the service lists it. `state_revision` is that of its decision."""

    operation_key: str
    state_revision: Positive
    amount: Count


class LastLine(Envelope, omit_defaults=True):
    """The checkpoint, and any open holds that the exporter found no decision for.

    Nobody signs those, so an audit takes them only as evidence against the journal.
    """

    unknown_holds: tuple[OpenHold, ...] = ()


def entry_line(members: dict[str, Any]) -> bytes:
    """The bytes that were hashed, with the digest that the service states as a last member."""
    stated = members.pop("digest")
    hashed = sorted_json(members)
    if sha256(hashed).hexdigest() != stated:
        hashed = digest.canonical(members)
    return b'%b,"digest":%b}\n' % (hashed[:-1], sorted_json(stated))


def first_members(source: Source) -> dict[str, Any] | None:
    """The first line's members, if it looks like a line of an export."""
    with suppress(ValueError, RecursionError):
        members = _decode(source.first_line)
        if "stateRevision" in members or _CHECKPOINT_TYPE.match(str(members.get("payloadType"))):
            return members
    return None


def open_checkpoint(envelope: Envelope) -> Checkpoint:
    """What the checkpoint says, verified or not. Raises ValueError if its format is unknown."""
    named = _CHECKPOINT_TYPE.fullmatch(envelope.payload_type)
    if not named:
        raise ValueError(f"its payloadType is not {dsse.CHECKPOINT_TYPE}")
    if int(named[1]) not in FORMATS:
        raise ValueError(
            f"it is of export format {named[1]}, and this release reads up to format {FORMATS[-1]}"
        )
    return msgspec.convert(strict_json.loads_signed(envelope.content().decode()), Checkpoint)


class Export:
    """Reads an export once. `envelope` and `checkpoint` are set when its last line is reached."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.envelope: LastLine | None = None
        self.checkpoint: Checkpoint | None = None

    def links(self) -> Iterator[ChainLink]:
        for number, line in enumerate(self.source.lines(), 1):
            if not (text := line.strip()):
                continue
            if self.envelope:
                raise self._unusable(number, "follows the checkpoint, which must be the last line")
            link = _exact_link(number, text) or self._respelled_link(number, text, line)
            if link:
                yield link

    def _respelled_link(self, number: int, text: str, line: str) -> ChainLink | None:
        """A digest covers an entry's value, however its JSON is spaced, ordered or escaped."""
        try:
            members = strict_json.loads_signed(text, fractions=True)
            if isinstance(members, dict) and "payloadType" in members:
                self.envelope = msgspec.convert(members, LastLine)
                self.checkpoint = open_checkpoint(self.envelope)
                return None
            if not isinstance(members, dict) or type(members.get("stateRevision")) is not int:
                raise ValueError("it has no stateRevision")
            stated = members.pop("digest", None)
            return _link(number, members, stated, digest.canonical(members))
        except json.JSONDecodeError as error:
            if not line.endswith("\n"):
                raise self._unusable(number, "is incomplete, so the file is truncated") from None
            problem = f"is not JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
            raise self._unusable(number, problem) from None
        except ValueError as error:
            raise self._unusable(number, f"is no entry or checkpoint: {error}") from None

    def _unusable(self, number: int, problem: str) -> Unusable:
        return Unusable(
            f"Line {number} of {self.source.path} {problem}. Copy the file or export it again."
        )


def _exact_link(number: int, text: str) -> ChainLink | None:
    """The link of a line that is just as it was exported, and has its own digest."""
    try:
        members = _decode(text)
        if text.count("{") + text.count("[") > strict_json.MAX_DEPTH:
            strict_json.shallow(members)
        stated = members.pop("digest", None)
        hashed = sorted_json(members)
    except ValueError, RecursionError:
        return None
    if type(members.get("stateRevision")) is not int:
        return None
    link = _link(number, members, stated, hashed)
    # Comparing the text too leaves no room for a repeated name, which readers take differently.
    exact = f'{hashed[:-1].decode()},"digest":"{link.digest}"}}'
    return link if text == exact else None


def _link(number: int, members: dict[str, Any], stated: Any, hashed: bytes) -> ChainLink:
    entry: AnyEntry | str
    try:
        entry = _decode_entry(hashed)
    except (ValueError, RecursionError) as error:
        entry = str(error)
    revision, previous = members["stateRevision"], members.get("previous")
    return ChainLink(number, revision, previous, stated, sha256(hashed).hexdigest(), entry)
