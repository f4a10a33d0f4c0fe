"""Reading the files that an audit is given, and writing files whole or not at all."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

from earmark.audit.findings import Unusable

# Far more than any entry. A longer line comes in pieces, so a foreign file cannot fill memory.
LONGEST_LINE = 1 << 20


class Source:
    """A text file whose first line can be seen before it is read, even if it is a pipe."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rereadable = path.is_file()
        lines, blank = _lines(path), 0
        for self.first_line in lines:
            if not self.first_line.isspace():
                break
            blank += 1
        else:
            raise Unusable(f"{path} is empty.")
        self._unread = None if self.rereadable else chain("\n" * blank, [self.first_line], lines)

    def lines(self) -> Iterator[str]:
        return self._unread or _lines(self.path)


def _lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from iter(partial(file.readline, LONGEST_LINE), "")
    except UnicodeDecodeError:
        raise Unusable(
            f"{path} is not UTF-8 text: it is binary, compressed, damaged or in another encoding, "
            "such as UTF-16. Use the file as it was written, or save it as UTF-8."
        ) from None
    except OSError as error:
        raise Unusable(f"Cannot read {path}: {error.strerror}.") from None


@contextmanager
def written(path: Path, *, private: bool = False) -> Iterator[IO[bytes]]:
    """A file that appears at `path` when the block succeeds. A `private` one replaces nothing."""
    target = Path(os.path.realpath(path))
    partial_file = target.with_name(f".earmark-{secrets.token_hex(8)}.partial")
    try:
        mode = 0o600 if private else _mode_to_keep(path)
        try:
            with open(partial_file, "xb", opener=partial(os.open, mode=mode)) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            # Unlike a rename, a link fails if the name was taken meanwhile.
            (os.link if private else os.replace)(partial_file, target)
        finally:
            partial_file.unlink(missing_ok=True)
    except OSError as error:
        raise Unusable(f"Cannot write {path}: {error.strerror}. Nothing was written.") from None


def _mode_to_keep(path: Path) -> int:
    if not path.exists():
        return 0o666
    if not path.is_file():
        raise Unusable(f"{path} is not a regular file. Nothing was written. Name a file.")
    with path.open("rb") as file:
        start = file.read(16_384)
    if b"PRIVATE KEY-----" in start and not start.startswith(b"{"):
        raise Unusable(f"{path} holds a private key. Nothing was written. Choose another name.")
    return stat.S_IMODE(path.stat().st_mode)
