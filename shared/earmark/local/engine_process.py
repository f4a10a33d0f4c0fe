"""The process that runs the engine, and the only one that opens the database."""

import secrets
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from earmark.local import processes
from earmark.local.errors import StackError
from earmark.local.server import Server, only_at
from earmark.local.streams import matches
from earmark.local.template import Json, Template

_READY = b"\n"
_COMPLAINT_SECONDS = 60


class EngineProcess:
    """The engine's process. Its `endpoint` has a secret path, since any user can reach a port."""

    def __init__(self, database: Path | None) -> None:
        server, token = Server(), secrets.token_urlsafe()
        self.endpoint = f"{server.url}/{token}"
        self._child = processes.fork(lambda line: _serve(line, server, token, database))
        server.server_close()

    def wait_until_ready(self) -> None:
        if (first := self._child.line.recv(1)) != _READY:
            cause = (first + self._child.line.makefile("rb").read()).decode()
            raise StackError(cause or "The engine could not start. The cause is on stderr.")

    def watch(self, on_streamed: Callable[[], None], on_end: Callable[[], None]) -> None:
        """Calls `on_streamed` when the stream has new records, and `on_end` if the engine ends."""

        def listen() -> None:
            with suppress(OSError):
                while self._child.line.recv(4096):
                    on_streamed()
            on_end()

        threading.Thread(target=listen, daemon=True).start()

    def stop(self) -> None:
        # Closing is not enough while `watch` is reading.
        with suppress(OSError):
            self._child.line.shutdown(socket.SHUT_WR)
        self._child.stop()


def _serve(line: socket.socket, server: Server, token: str, path: Path | None) -> None:
    # Only this process pays for importing moto, while the host imports the handlers' needs.
    from earmark.local.engine import Engine
    from earmark.local.engine.database import Database

    try:
        database = Database(path, _Complaints().add)
    except StackError as error:
        line.sendall(str(error).encode(errors="replace"))
        return
    template = Template({"Gateway": "true"})
    policies = {function.name: function.statements for function in template.functions()}
    patterns = [pattern for each in template.stream_mappings() for pattern in each.patterns]

    def is_delivered(record: Json) -> bool:
        return any(matches(pattern, record) for pattern in patterns)

    def wake_the_host() -> None:
        # If the line is full, the host has been told already.
        with suppress(OSError):
            line.send(b".", socket.MSG_DONTWAIT)

    try:
        line.sendall(_READY)
        server.start(only_at(token, Engine(policies, database, is_delivered, wake_the_host)))
        line.recv(1)
    finally:
        database.close()


class _Complaints:
    """Tells the owner that storage is failing, once a minute and not for every retry."""

    def __init__(self) -> None:
        self._quiet_until = 0.0

    def add(self, message: str) -> None:
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + _COMPLAINT_SECONDS
            # Its stderr may be a file on the same full disk.
            with suppress(OSError):
                print(message, file=sys.stderr, flush=True)
