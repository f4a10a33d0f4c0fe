"""Counting what an agent says, once each, however often streams and snapshots repeat it."""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from zlib import crc32

from earmark.a2a.documents import utf8
from earmark.a2a.results import Artifact, Message, Piece, Result, Shape
from earmark.pricing.meter import Meter
from earmark.store.tasks import Seen

# Together with a task's turns, these stay well inside an item's 400 KB.
KEPT_ARTIFACTS = 2000
KEPT_MESSAGES = 20_000
_MARK_CHARACTERS = 8


def _mark(data: bytes) -> str:
    return b64encode(blake2b(data, digest_size=6).digest()).decode()


def message_mark(message: Message) -> str:
    """Covers the content too, since some agents stream many chunks under one messageId."""
    return _mark(utf8(f"{message.id} {_checksum(message.pieces)}"))


def _size(pieces: Iterable[Piece]) -> int:
    return sum(len(piece.data) for piece in pieces)


def _checksum(pieces: Iterable[Piece], checksum: int = 0) -> int:
    # A CRC can be carried on from its stored value when a later turn appends.
    for piece in pieces:
        checksum = crc32(piece.data, checksum)
    return checksum


def _between(pieces: list[Piece], start: int, end: int) -> Iterator[Piece]:
    at = 0
    for data, is_base64 in pieces:
        if cut := data[max(start - at, 0) : max(end - at, 0)]:
            yield Piece(cut, is_base64)
        at += len(data)


def measure(meter: Meter, pieces: Iterable[Piece], source: str | None = None) -> None:
    for data, is_base64 in pieces:
        if is_base64:
            meter.add_binary(len(data) * 3 // 4)
        else:
            meter.add_text(data, source)


class Tally:
    """Meters whatever is not in `seen`. The artifacts of a `finished` task cannot be replaced."""

    def __init__(self, meter: Meter, seen: Seen, finished: bool = False) -> None:
        self.meter = meter
        self._overflowed = seen.overflowed
        self._artifacts = dict(seen.artifacts)
        self._current = set(seen.artifacts) if finished else set()
        starts = range(0, len(seen.messages), _MARK_CHARACTERS)
        self._messages = dict.fromkeys(seen.messages[at : at + _MARK_CHARACTERS] for at in starts)

    @property
    def seen(self) -> Seen:
        artifacts, messages = list(self._artifacts.items()), list(self._messages)
        return Seen(
            dict(artifacts[-KEPT_ARTIFACTS:]),
            "".join(messages[-KEPT_MESSAGES:]),
            self._overflowed or len(artifacts) > KEPT_ARTIFACTS or len(messages) > KEPT_MESSAGES,
        )

    def add(self, result: Result) -> bool:
        """Returns whether the result's own message is new, and the agent's."""
        snapshot = result.shape is Shape.TASK
        for message in result.history:
            if not self._overflowed:
                self._message(message)
        for artifact in result.artifacts:
            self._artifact(artifact, result.appends, snapshot)
        return result.message is not None and self._message(result.message)

    def _message(self, message: Message) -> bool:
        mark = message_mark(message)
        if message.from_user or mark in self._messages:
            return False
        self._messages[mark] = None
        measure(self.meter, message.pieces, "")
        return True

    def _artifact(self, artifact: Artifact, appends: bool, snapshot: bool) -> None:
        pieces, size = artifact.pieces, _size(artifact.pieces)
        name = _mark(utf8(artifact.id or str(_checksum(pieces))))
        known_size, known_checksum = self._artifacts.get(name, (0, 0))
        if appends:
            self._artifacts[name] = known_size + size, _checksum(pieces, known_checksum)
            paid_for = 0
        elif snapshot and name in self._current:
            # A snapshot only repeats what the updates said, perhaps joined in another way.
            paid_for = known_size
            if size >= known_size:
                self._artifacts[name] = size, _checksum(pieces)
        elif snapshot and self._overflowed and name not in self._artifacts:
            return
        else:
            extends = size >= known_size and (
                _checksum(_between(pieces, 0, known_size)) == known_checksum
            )
            paid_for = known_size if extends else 0
            self._artifacts[name] = size, _checksum(pieces)
        if not snapshot:
            self._current.add(name)
        measure(self.meter, _between(pieces, paid_for, size), name)
