"""The process behind a `Stack`. It owns all the others, and ends when its stdin closes.

It reads its settings as one line of JSON, and answers with one line once it is serving.
"""

import json
import os
import secrets
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from earmark.local import aws, folder, gateway, processes
from earmark.local.admin_key import admin_key
from earmark.local.engine_process import EngineProcess
from earmark.local.errors import FunctionError, StackError
from earmark.local.http_api import HttpApi
from earmark.local.lambdas import Lambda
from earmark.local.notes import Notes
from earmark.local.server import LOOPBACK, HttpRequest, HttpResponse, Server, only_at
from earmark.local.settings import Settings
from earmark.local.streams import Stream
from earmark.local.template import Json, Template
from earmark.local.triggers import Schedule, Subscriber
from earmark.pricing.tokenizers import DIRECTORY_VARIABLE
from earmark.service.runtime import Service
from earmark.store import layout
from earmark.store.connection import Store, StoreError, translated_errors

KEPT_LOG_LINES = 10_000
# Imported once here, so that the functions share them. None reads the environment on import.
_PRELOADED = (
    "aws_lambda_powertools.logging",
    "earmark.service.settlements",
    "earmark.wire.endpoints",
)


class Host:
    """The running stack: its engine, functions, stream and schedule.

    Forks its children on construction, before any thread exists.
    """

    def __init__(self, settings: Settings, cleanup: ExitStack) -> None:
        self._settings, self._cleanup = settings, cleanup
        self._logs: deque[str] = deque(maxlen=KEPT_LOG_LINES)
        local = self._start_engine()
        dynamodb = local.client("dynamodb")
        self._notes = Notes(dynamodb if settings.data else None)
        self._api = self._listen("port", settings.port)
        self.description = {"url": self._api.url, "aws_endpoint": local.endpoint}

        has_gateway = "false" if settings.gateway_port is None else "true"
        template = Template(settings.parameters | {"Gateway": has_gateway})
        stack_name = aws.KEPT_STACK_NAME if settings.data else aws.new_stack_name()
        made = aws.create_resources(local, template, stack_name, self._notes)
        template.values.update(made)
        self._store = Store(dynamodb, made["LedgerTable"], made["InboxTable"])
        self._functions = template.functions()
        self._fork_functions(local.endpoint)
        self.description |= {
            "ledger_table": self._store.ledger_table,
            "inbox_table": self._store.inbox_table,
            "admin_key": admin_key(Service(self._store), settings.admin_key, self._notes),
        }

        self._subscriber = Subscriber(local, made["AlertTopic"])
        self._stream = Stream(
            local.client("dynamodbstreams"),
            made["LedgerTable.StreamArn"],
            template.stream_mappings(),
            self.invoke,
            self._notes,
        )
        scheduled = [function.name for function in self._functions if function.scheduled]
        self._schedule = Schedule(scheduled, settings.sweep_seconds, self.invoke)
        for running in self._lambdas.values():
            running.warm_up()

    def _start_engine(self) -> aws.LocalAws:
        self._engine: EngineProcess | None = None
        endpoint, data = self._settings.aws_endpoint, self._settings.data
        if not endpoint:
            self._engine = EngineProcess(folder.take(Path(data)) if data else None)
            self._cleanup.callback(self._engine.stop)
            endpoint = self._engine.endpoint
        for module in _PRELOADED:
            import_module(module)
        if self._engine:
            self._engine.wait_until_ready()
        return aws.LocalAws(endpoint)

    def _listen(self, note: str, port: int) -> Server:
        """Port 0 is the port of the folder's last run if that is free, and else any free one."""
        try:
            server = Server(port or int(self._notes.get(note) or 0))
        except OSError as error:
            if port:
                raise StackError(
                    f"Cannot listen on {LOOPBACK}:{port}: {error.strerror}. Choose another port."
                ) from error
            server = Server()
        processes.keep_from_children(server.socket)
        self._notes.set(note, str(server.server_address[1]))
        return server

    def _fork_functions(self, endpoint: str) -> None:
        self._lambdas: dict[str, Lambda] = {}
        self._gateway: gateway.GatewayProcess | None = None
        for function in self._functions:
            environment = function.environment | aws.environment(endpoint, function.name)
            environment[DIRECTORY_VARIABLE] = self._settings.vocabularies
            if function.name == gateway.FUNCTION:
                server = self._listen("gateway port", self._settings.gateway_port or 0)
                self.description["gateway_url"] = environment["GATEWAY_URL"] = server.url
                # The child closes the host's own copy of the socket.
                listener = server.socket.dup()
                server.server_close()
                self._gateway = gateway.GatewayProcess(function, environment, listener)
                self._cleanup.callback(self._gateway.stop)
            else:
                running = Lambda(function, environment, self._settings.workers, self._log)
                self._lambdas[function.name] = running
                self._cleanup.callback(running.stop)

    def start(self, on_engine_end: Callable[[], None]) -> None:
        if self._gateway:
            self._gateway.start(self._log)
        if self._engine:
            self._engine.watch(self._stream.wake, on_engine_end)
        self._stream.start()
        # What fell due while the folder was not in use has waited long enough.
        self._schedule.start(at_once=bool(self._settings.data))
        self._api.start(HttpApi(self._functions, self.invoke))
        controls, token = Server(), secrets.token_urlsafe()
        controls.start(only_at(token, self._control))
        self.description["controls"] = f"{controls.url}/{token}"

    def invoke(self, function: str, event: Json) -> Any:
        if function not in self._lambdas:
            raise StackError(f"No function {function!r}. There are: {', '.join(self._lambdas)}.")
        try:
            return self._lambdas[function].invoke(event)
        finally:
            # Another emulator does not say when its stream has grown.
            if not self._engine:
                self._stream.wake()

    def _is_settled(self) -> bool:
        pending = self._store.client.scan(
            TableName=self.description["ledger_table"], IndexName=layout.PENDING_INDEX, Limit=1
        )
        return not pending["Items"] and self._stream.is_idle()

    def _wait_until_settled(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        while not (settled := self._is_settled()) and time.monotonic() < deadline:
            time.sleep(0.02)
        return settled

    def _log(self, line: str) -> None:
        self._logs.append(line)
        if self._settings.verbose or '"level":"ERROR"' in line.replace(" ", ""):
            # It may be a file on a full disk.
            with suppress(OSError):
                print(line, file=sys.stderr, flush=True)

    def _control(self, request: HttpRequest) -> HttpResponse:
        controls: dict[str, Callable[..., Any]] = {
            "invoke": self.invoke,
            "settled": self._wait_until_settled,
            "alerts": self._subscriber.received,
            "logs": lambda: list(self._logs.copy()),
            "pause_stream": self._stream.pause,
            "lose_records": self._stream.lose,
            "pause_schedule": self._schedule.pause,
        }
        name, *arguments = json.loads(request.body)
        try:
            answer = {"result": controls[name](*arguments)}
        except StackError as error:
            answer = {"error": str(error), "in_function": isinstance(error, FunctionError)}
        return HttpResponse(200, json.dumps(answer).encode())


def main() -> None:
    settings = Settings(**json.loads(sys.stdin.readline()))
    ended = threading.Event()

    def end_with_stdin() -> None:
        os.read(sys.stdin.fileno(), 1)
        ended.set()

    with ExitStack() as cleanup:
        try:
            with translated_errors():
                host = Host(settings, cleanup)
            host.start(on_engine_end=ended.set)
        except (StackError, StoreError) as error:
            print(json.dumps({"error": str(error)}), flush=True)
            return
        print(json.dumps(host.description), flush=True)
        threading.Thread(target=end_with_stdin, daemon=True).start()
        ended.wait()
        # Threads that lose the engine in mid-call have nothing to report any more.
        threading.excepthook = lambda failure: None
    os._exit(0)


if __name__ == "__main__":
    main()
