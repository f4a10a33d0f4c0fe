"""The engine's SQLite database, whose schema is the stored format of a data folder."""

import os
import sqlite3
import threading
import zlib
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec

from earmark.local.errors import StackError
from earmark.local.folder import OWNER_ONLY, side_files

FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"EMRK")
_CHECKSUM_BYTES = 4
# Each `body` is what `packed` makes. `positions.py` says what a position is.
_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT};
CREATE TABLE resources (
    kind TEXT, name TEXT, body BLOB NOT NULL, PRIMARY KEY (kind, name)
) WITHOUT ROWID;
CREATE TABLE items (
    id INTEGER PRIMARY KEY, table_name TEXT NOT NULL, position BLOB NOT NULL, body BLOB NOT NULL,
    UNIQUE (table_name, position)
);
CREATE TABLE index_entries (
    table_name TEXT, index_name TEXT, position BLOB, item_id INTEGER NOT NULL,
    PRIMARY KEY (table_name, index_name, position)
) WITHOUT ROWID;
CREATE TABLE changes (
    sequence INTEGER PRIMARY KEY, table_name TEXT NOT NULL, body BLOB NOT NULL
);
COMMIT;
"""
_SETTINGS = """
PRAGMA journal_mode = WAL;
PRAGMA journal_size_limit = 8388608;
PRAGMA synchronous = FULL;
PRAGMA checkpoint_fullfsync = ON;
PRAGMA secure_delete = ON;
"""
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class StorageError(StackError):
    """The database could not be read or written. The message is for the folder's owner."""


class _Damaged(Exception):
    """The database file failed a check of its structure or of a checksum."""


def packed(value: object) -> bytes:
    """The value as JSON, after its CRC-32. SQLite does not notice a changed digit by itself."""
    text = msgspec.json.encode(value)
    return zlib.crc32(text).to_bytes(_CHECKSUM_BYTES) + text


def unpacked(body: bytes) -> Any:
    text = body[_CHECKSUM_BYTES:]
    if zlib.crc32(text).to_bytes(_CHECKSUM_BYTES) != body[:_CHECKSUM_BYTES]:
        raise _Damaged("a record does not match its checksum")
    return msgspec.json.decode(text)


class Database:
    """One connection, which its callers use in turn, each inside `transaction`.

    Args:
        path: the file, in a folder that the caller has locked. None keeps the data in memory.
        on_failure: told of each transaction that storage failed, as a full disk does.
    """

    def __init__(
        self, path: Path | None = None, on_failure: Callable[[str], None] = lambda message: None
    ) -> None:
        self._name = str(path or "The database in memory")
        self._on_failure = on_failure
        self._turn = threading.Lock()
        self._after_commit: list[Callable[[], object]] = []
        try:
            self._connection = _opened(path) if path else _in_memory()
        except (sqlite3.Error, OSError, _Damaged) as error:
            raise self._explained(error) from error
        self.execute = self._connection.execute

    def transaction[Result](self, work: Callable[[], Result]) -> Result:
        """Returns only once all that `work` wrote is on disk. If it raises, nothing is written."""
        with self._turn:
            self._after_commit = []
            try:
                with self._connection:
                    self.execute("BEGIN")
                    result = work()
                for action in self._after_commit:
                    action()
            except (sqlite3.Error, _Damaged) as error:
                explained = self._explained(error)
                self._on_failure(str(explained))
                raise explained from error
            return result

    def after_commit(self, action: Callable[[], object]) -> None:
        self._after_commit.append(action)

    def close(self) -> None:
        """Waits for the transaction under way, and folds the side files into the main one."""
        # The turn is kept, so that a late request waits for the process to end.
        self._turn.acquire()
        self._connection.close()

    def resource(self, kind: str, name: str) -> Any:
        """A table's definition, a key or a secret, or None if there is none of that name."""
        row = self.execute("SELECT body FROM resources WHERE kind = ? AND name = ?", (kind, name))
        return next((unpacked(body) for (body,) in row.fetchall()), None)

    def resource_names(self, kind: str) -> list[str]:
        rows = self.execute("SELECT name FROM resources WHERE kind = ?", (kind,))
        return [name for (name,) in rows]

    def put_resource(self, kind: str, name: str, value: object) -> None:
        self.execute("REPLACE INTO resources VALUES (?, ?, ?)", (kind, name, packed(value)))

    def erase_resource(self, kind: str, name: str) -> None:
        """Also empties the write-ahead log, which would keep a copy."""
        self.execute("DELETE FROM resources WHERE kind = ? AND name = ?", (kind, name))
        self.after_commit(lambda: self.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall())

    def _explained(self, error: Exception) -> StorageError:
        # The low byte of an extended code is its primary code.
        if isinstance(error, _Damaged) or getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE:
            return StorageError(
                f"{self._name} is damaged: {error}. Put back a copy of its folder, or move the "
                "folder away to start with no budgets."
            )
        return StorageError(
            f"{self._name} cannot be used: {error}. Nothing that needs it is acknowledged. "
            "Check that its disk has room and can be written."
        )


def _in_memory() -> sqlite3.Connection:
    connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    connection.executescript(_SCHEMA)
    return connection


def _opened(path: Path) -> sqlite3.Connection:
    has_side_files = any(side.exists() for side in side_files(path))
    if not path.exists():
        if has_side_files:
            raise _Damaged("it is missing, though its side files are there")
        _create(path)
    # SQLite would take an empty file for a new database, and delete its write-ahead log.
    if not path.stat().st_size:
        raise _Damaged("it is empty")
    # The check reads every page, in no order, which is slow unless the system has them cached.
    with path.open("rb") as file:
        while file.read(1 << 20):
            pass
    connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    try:
        _check(connection, path)
        connection.executescript(_SETTINGS)
    except Exception:
        connection.close()
        raise
    return connection


def _create(path: Path) -> None:
    """The file appears whole or not at all, so one without a schema is always a damaged one."""
    draft = path.with_name(f"{path.name}.new")
    # SQLite gives its side files the mode of this one.
    draft.touch(OWNER_ONLY)
    with closing(_in_memory()) as empty, draft.open("wb") as file:
        file.write(empty.serialize())
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def _check(connection: sqlite3.Connection, path: Path) -> None:
    def pragma(name: str) -> Any:
        return connection.execute(f"PRAGMA {name}").fetchall()[0][0]

    if pragma("application_id") != _APPLICATION_ID:
        raise _Damaged("it is not one of Earmark's databases")
    if (found := pragma("user_version")) > FORMAT:
        raise StackError(
            f"{path} has format {found}, from a later release of Earmark. This one reads format "
            f"{FORMAT}. Nothing was changed. Upgrade Earmark."
        )
    if (verdict := pragma("quick_check(1)")) != "ok":
        raise _Damaged(verdict.splitlines()[-1])
