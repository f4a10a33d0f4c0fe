"""Starts and steers the local stack, which runs in processes of its own."""

import json
import os
import signal
import subprocess
import sys
import threading
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import asdict
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from earmark.local import gateway
from earmark.local.errors import FunctionError, StackError
from earmark.local.settings import Settings
from earmark.pricing.tokenizers import default_directory

if TYPE_CHECKING:
    from earmark.store.connection import Store

Json = dict[str, Any]

ALERT_POLL_SECONDS = 0.5
STOP_SECONDS = 5
_LOCAL_EXTRA = ("moto", "aws_lambda_powertools", "yaml")
# Only what Python needs to start. No credential, profile, endpoint or proxy gets through.
_INHERITED = ("PATH", "HOME", "TMPDIR", "LANG", "LC_", "PYTHON", "LD_LIBRARY_PATH", "DYLD_")


class Stack:
    """Serves Earmark on 127.0.0.1 for the length of a `with` block.

    Args:
        port: 0 picks a free one: with `data`, that of the last run if it can.
        admin_key: the admin secret. By default a fresh one, which `data` keeps.
        workers: the most processes that one function runs at once. Other requests wait.
        sweep_seconds: the pause between sweeps, and between polls. None turns the schedule off.
        on_alert: called, on a thread of its own, with each alert that the topic receives.
        aws_endpoint: an AWS emulator that is already running on loopback, in place of Earmark's.
        parameters: values for the template's parameters, such as `OldHoldSeconds`.
        verbose: write every log line of the functions to stderr, and not only their errors.
        gateway_port: also serve the gateway, at `gateway_url`. 0 picks a port as for `port`.
        data: a folder that keeps everything between runs. By default the data lives in memory.
    """

    url: str
    admin_key: str
    aws_endpoint: str
    gateway_url: str | None

    def __init__(
        self,
        port: int = 0,
        admin_key: str | None = None,
        *,
        workers: int = 16,
        sweep_seconds: float | None = 2,
        on_alert: Callable[[Json], object] | None = None,
        aws_endpoint: str | None = None,
        parameters: Mapping[str, object] | None = None,
        verbose: bool = False,
        gateway_port: int | None = None,
        data: str | os.PathLike[str] | None = None,
    ) -> None:
        if workers < 1:
            raise ValueError(f"workers must be at least 1, not {workers}")
        if data is not None and (aws_endpoint or not os.fspath(data)):
            raise ValueError("data must name a folder, and cannot be used with aws_endpoint")
        self._settings = Settings(
            port,
            admin_key,
            workers,
            sweep_seconds,
            aws_endpoint,
            dict(parameters or {}),
            verbose,
            gateway_port,
            str(default_directory().absolute()),
            None if data is None else str(Path(data).expanduser().absolute()),
        )
        self._on_alert = on_alert
        self._http = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def __enter__(self) -> Self:
        if not hasattr(os, "fork"):
            raise StackError("The local stack needs Linux or macOS. On Windows, run it in WSL.")
        if missing := [name for name in _LOCAL_EXTRA if find_spec(name) is None]:
            raise StackError(
                f"The local stack needs {missing[0]}, which comes with the extra `local`. "
                "In a checkout: pip install '.[local]'"
            )
        if self._settings.gateway_port is not None and (lacking := gateway.missing()):
            raise StackError(
                f"The gateway needs {lacking}, which comes with the extra `gateway`. "
                "In a checkout: pip install '.[local,gateway]'"
            )
        with ExitStack() as cleanup:
            self._host = subprocess.Popen(
                [sys.executable, "-P", "-m", "earmark.local.host"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={name: v for name, v in os.environ.items() if name.startswith(_INHERITED)},
                # Ctrl-C reaches only the caller, which then stops the stack in order.
                start_new_session=True,
            )
            cleanup.callback(self._stop)
            self._described = self._start()
            self.url = self._described["url"]
            self.admin_key = self._described["admin_key"]
            self.aws_endpoint = self._described["aws_endpoint"]
            self.gateway_url = self._described.get("gateway_url")
            if self._on_alert:
                cleanup.enter_context(self._announcing(self._on_alert))
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *failure: object) -> None:
        self._cleanup.close()

    def wait(self) -> None:
        """Blocks for as long as the stack is running."""
        self._host.wait()

    @cached_property
    def store(self) -> Store:
        """Direct access to the stack's tables."""
        from earmark.local.aws import LocalAws
        from earmark.store.connection import Store

        client = LocalAws(self.aws_endpoint).client("dynamodb")
        return Store(client, self._described["ledger_table"], self._described["inbox_table"])

    @property
    def alerts(self) -> list[Json]:
        """What the topic has received, less old ones that `on_alert` had. Call `settled` first."""
        return list(self._control("alerts", 0))

    @property
    def logs(self) -> list[str]:
        """The last 10,000 lines that the functions wrote, metrics included."""
        return list(self._control("logs"))

    def invoke(self, function: str, event: Json) -> Any:
        """Runs a function, such as "sweep". Raises `FunctionError` if its handler does."""
        return self._control("invoke", function, event)

    def settled(self, timeout: float = 10) -> None:
        """Waits until every accepted observation is applied and every alert so far is sent."""
        if not self._control("settled", timeout):
            raise TimeoutError(f"Observations were still pending after {timeout} s.")

    def stream_paused(self) -> AbstractContextManager[None]:
        """Holds stream records back until the block ends."""
        return self._switched_on("pause_stream")

    def stream_losing_records(self) -> AbstractContextManager[None]:
        """Never delivers the records of the writes made inside the block."""
        return self._switched_on("lose_records")

    def schedule_off(self) -> AbstractContextManager[None]:
        """Runs no sweep inside the block, except through `invoke`."""
        return self._switched_on("pause_schedule")

    @contextmanager
    def _switched_on(self, control: str) -> Iterator[None]:
        self._control(control, True)
        try:
            yield
        finally:
            self._control(control, False)

    def _control(self, *call: object) -> Any:
        try:
            with self._http.open(self._described["controls"], json.dumps(call).encode()) as reply:
                answer = json.load(reply)
        except OSError as error:
            raise StackError(f"The local stack is not answering: {error}") from error
        if "error" in answer:
            raise (FunctionError if answer["in_function"] else StackError)(answer["error"])
        return answer["result"]

    @contextmanager
    def _announcing(self, on_alert: Callable[[Json], object]) -> Iterator[None]:
        stopping = threading.Event()

        def announce() -> None:
            seen, last_round = 0, False
            with suppress(StackError):
                while not last_round:
                    last_round = stopping.wait(ALERT_POLL_SECONDS)
                    for alert in self._control("alerts", seen):
                        seen += 1
                        on_alert(alert)

        thread = threading.Thread(target=announce, daemon=True)
        thread.start()
        yield
        stopping.set()
        thread.join(STOP_SECONDS)

    def _start(self) -> dict[str, str]:
        assert self._host.stdin
        assert self._host.stdout
        self._host.stdin.write(json.dumps(asdict(self._settings)).encode() + b"\n")
        self._host.stdin.flush()
        line = self._host.stdout.readline()
        if not line:
            raise StackError("The local stack could not start. The cause is on stderr.")
        described: dict[str, str] = json.loads(line)
        if "error" in described:
            raise StackError(described["error"])
        return described

    def _stop(self) -> None:
        try:
            # Closes the host's stdin. Its stdout ends when the last of its processes has.
            self._host.communicate(timeout=STOP_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(self._host.pid, signal.SIGKILL)
            self._host.communicate()
