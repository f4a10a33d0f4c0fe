"""The gateway in the local stack: one server process, under the template's permissions."""

import os
import socket
import sys
import threading
from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from earmark.local import processes
from earmark.local.errors import StackError

if TYPE_CHECKING:
    from earmark.local.template import Function

FUNCTION = "gateway"
_EXTRA = ("aiohttp", "genai_prices", "httptools", "sentencepiece", "tiktoken", "uvicorn")
_READY = "ready\n"


def missing() -> str | None:
    """A package of the extra `gateway` that is not installed."""
    return next((name for name in _EXTRA if find_spec(name) is None), None)


class GatewayProcess:
    """The child process that serves the gateway on `listener`."""

    def __init__(
        self, function: Function, environment: Mapping[str, str], listener: socket.socket
    ) -> None:
        self._child = processes.fork(lambda line: _serve(line, function, environment, listener))
        listener.close()

    def start(self, log: Callable[[str], None]) -> None:
        """Returns once it is serving."""
        lines = self._child.line.makefile(encoding="utf-8")
        if _READY not in lines:
            raise StackError("The gateway could not start. The cause is on stderr.")

        def relay_logs() -> None:
            for line in lines:
                log(line.rstrip("\n"))

        threading.Thread(target=relay_logs, daemon=True).start()

    def stop(self) -> None:
        self._child.line.shutdown(socket.SHUT_WR)
        self._child.stop()


def _serve(
    line: socket.socket,
    function: Function,
    environment: Mapping[str, str],
    listener: socket.socket,
) -> None:
    processes.end_at_eof(line)
    os.environ.update(environment)
    sys.path.insert(0, str(function.code))
    sys.stdout = line.makefile("w", encoding="utf-8")
    app = import_module("gateway.app")
    gateway = app.from_environment()
    print(_READY, end="", flush=True)
    app.serve(gateway, listener)
