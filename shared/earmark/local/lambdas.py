"""Runs a function as Lambda does: each concurrent invocation in a warm process of its own.

One process per function imports the handler, and forks a worker whenever all others are busy.
"""

import gc
import io
import json
import os
import signal
import socket
import struct
import sys
import threading
import time
import traceback
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from earmark.local import processes
from earmark.local.aws import ACCOUNT, REGION
from earmark.local.errors import FunctionError, StackError
from earmark.local.template import Function, Json

# An order to the forking process is the id of a worker to end, or _NEW_WORKER.
_PID = struct.Struct("i")
_NEW_WORKER = 0
# Lambda replaces its workers too. It bounds their memory in a stack that runs for months.
MOST_INVOCATIONS = 5000


@dataclass(frozen=True)
class Context:
    """The second argument of a handler."""

    function_name: str
    memory_limit_in_mb: int
    invoked_function_arn: str
    aws_request_id: str
    deadline: float
    function_version: str = "$LATEST"

    @classmethod
    def of(cls, function: Function) -> Context:
        arn = f"arn:aws:lambda:{REGION}:{ACCOUNT}:function:{function.name}"
        deadline = time.monotonic() + function.timeout_seconds
        return cls(function.name, function.memory_mb, arn, str(uuid.uuid4()), deadline)

    def get_remaining_time_in_millis(self) -> int:
        return max(0, int((self.deadline - time.monotonic()) * 1000))


class _Worker(NamedTuple):
    """One warm process of a function."""

    pid: int
    connection: Connection
    invocations: int = 0


class Lambda:
    """One function of the template, and the pool of processes that run it."""

    def __init__(
        self,
        function: Function,
        environment: Mapping[str, str],
        workers: int,
        log: Callable[[str], None],
    ) -> None:
        self.function = function
        self._log = log
        self._room = threading.Semaphore(workers)
        self._idle: list[_Worker] = []
        self._ordering = threading.Lock()
        self._parent = processes.fork(lambda line: _fork_workers(line, function, environment))

    def warm_up(self) -> None:
        self._idle.append(self._new_worker())

    def invoke(self, event: Json) -> Any:
        name, timeout = self.function.name, self.function.timeout_seconds
        with self._room:
            try:
                worker = self._idle.pop()
            except IndexError:
                worker = self._new_worker()
            try:
                worker.connection.send_bytes(json.dumps(event).encode())
                if not worker.connection.poll(timeout):
                    raise TimeoutError(f"no answer within {timeout} s")
                result, failure, output = worker.connection.recv()
            except (EOFError, OSError) as error:
                self._end(worker)
                raise FunctionError(f"{name} was stopped: {error!r}") from error
            worker = worker._replace(invocations=worker.invocations + 1)
            if worker.invocations < MOST_INVOCATIONS:
                self._idle.append(worker)
            else:
                self._end(worker)
        for line in output.splitlines():
            self._log(line)
        if failure:
            self._log(json.dumps({"level": "ERROR", "function": name, "message": failure}))
            raise FunctionError(f"{name} raised:\n{failure}")
        return json.loads(result)

    def stop(self) -> None:
        self._parent.stop()

    def _end(self, worker: _Worker) -> None:
        worker.connection.close()
        self._parent.line.sendall(_PID.pack(worker.pid))

    def _new_worker(self) -> _Worker:
        try:
            with self._ordering:
                self._parent.line.sendall(_PID.pack(_NEW_WORKER))
                pid, (descriptor,), _, _ = socket.recv_fds(self._parent.line, _PID.size, 1)
        except (OSError, ValueError) as error:
            raise StackError(f"The function {self.function.name} could not start.") from error
        return _Worker(_PID.unpack(pid)[0], Connection(descriptor))


def _fork_workers(line: socket.socket, function: Function, environment: Mapping[str, str]) -> None:
    os.environ.update(environment)
    os.environ["AWS_LAMBDA_FUNCTION_NAME"] = function.name
    sys.path.insert(0, str(function.code))
    output = sys.stdout = io.StringIO()
    module, _, attribute = function.handler.rpartition(".")
    handler = getattr(import_module(module), attribute)
    # Otherwise each worker's first collection would copy every page that it shares.
    gc.freeze()
    processes.keep_from_children(line)
    # If this process is killed, a busy worker would otherwise keep the data folder locked.
    lifeline, watched = socket.socketpair()
    processes.keep_from_children(lifeline)
    workers: dict[int, processes.Child] = {}

    def work(own: socket.socket) -> None:
        processes.end_at_eof(watched)
        _work(own, function, handler, output)

    def end(pid: int) -> None:
        os.kill(pid, signal.SIGKILL)
        workers.pop(pid).stop()

    try:
        while order := line.recv(_PID.size):
            if (pid := _PID.unpack(order)[0]) != _NEW_WORKER:
                end(pid)
                continue
            worker = processes.fork(work)
            workers[worker.pid] = worker
            socket.send_fds(line, [_PID.pack(worker.pid)], [worker.line.fileno()])
            worker.line.close()
    finally:
        for pid in list(workers):
            end(pid)


def _work(
    line: socket.socket,
    function: Function,
    handler: Callable[[Json, Context], Any],
    output: io.StringIO,
) -> None:
    connection = Connection(line.detach())
    while True:
        event = json.loads(connection.recv_bytes())
        result = failure = None
        try:
            result = json.dumps(handler(event, Context.of(function)))
        except Exception:
            failure = traceback.format_exc()
        connection.send((result, failure, output.getvalue()))
        output.seek(0)
        output.truncate()
