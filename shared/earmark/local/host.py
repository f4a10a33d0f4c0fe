"""The process behind a `Stack`. It owns all the others, and ends when its stdin closes.

It reads its settings as one line of JSON, and answers with one line once it is serving.
"""

import json
import os
import secrets
import socket
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from typing import Any

from earmark.local import aws, gateway, processes
from earmark.local.errors import FunctionError, StackError
from earmark.local.http_api import HttpApi
from earmark.local.lambdas import Lambda
from earmark.local.server import LOOPBACK, Request, Response, Server
from earmark.local.settings import Settings
from earmark.local.streams import Stream
from earmark.local.template import Json, Template
from earmark.local.triggers import Schedule, Subscriber
from earmark.pricing.vocabularies import DIRECTORY_VARIABLE
from earmark.service import keys
from earmark.service.runtime import Service
from earmark.store import layout
from earmark.store.connection import Store
from earmark.vocabulary import Role

KEPT_LOG_LINES = 10_000
# Imported once here, so that the functions share them. None reads the environment on import.
_PRELOADED = (
    "aws_lambda_powertools.logging",
    "earmark.service.settling",
    "earmark.wire.endpoints",
)


class Host:
    """Forks its children on construction, before any thread exists."""

    def __init__(self, settings: Settings, cleanup: ExitStack) -> None:
        self._verbose = settings.verbose
        self._logs: deque[str] = deque(maxlen=KEPT_LOG_LINES)
        self._api = _listen(settings.port)
        gateway_server = None if settings.gateway_port is None else _listen(settings.gateway_port)
        endpoint = settings.aws_endpoint or _start_engine(cleanup)
        for module in _PRELOADED:
            import_module(module)

        local = aws.LocalAws(endpoint)
        has_gateway = "true" if gateway_server else "false"
        template = Template(settings.parameters | {"Gateway": has_gateway})
        template.values.update(aws.create_resources(local, template))
        ledger, inbox = str(template.values["LedgerTable"]), str(template.values["InboxTable"])
        self.description = {
            "url": self._api.url,
            "aws_endpoint": endpoint,
            "ledger_table": ledger,
            "inbox_table": inbox,
        }

        self._functions = template.functions()
        self._lambdas: dict[str, Lambda] = {}
        self._gateway: gateway.GatewayProcess | None = None
        for function in self._functions:
            environment = function.environment | aws.environment(endpoint, function.name)
            environment[DIRECTORY_VARIABLE] = settings.vocabularies
            if gateway_server and function.name == gateway.FUNCTION:
                self.description["gateway_url"] = environment["GATEWAY_URL"] = gateway_server.url
                # The child closes the host's own copy of the socket.
                listener = gateway_server.socket.dup()
                gateway_server.server_close()
                self._gateway = gateway.GatewayProcess(function, environment, listener)
                cleanup.callback(self._gateway.stop)
                continue
            self._lambdas[function.name] = Lambda(
                function, environment, settings.workers, self._log
            )
            cleanup.callback(self._lambdas[function.name].stop)

        self._store = Store(local.client("dynamodb"), ledger, inbox)
        _, self.description["admin_key"] = keys.issue(
            Service(self._store), "admin", [Role.ADMIN], "*", settings.admin_key
        )
        self._subscriber = Subscriber(local, str(template.values["AlertTopic"]))
        self._stream = Stream(
            local.client("dynamodbstreams"),
            str(template.values["LedgerTable.StreamArn"]),
            template.stream_mappings(),
            self.invoke,
        )
        scheduled = [function.name for function in self._functions if function.scheduled]
        self._schedule = Schedule(scheduled, settings.sweep_seconds, self.invoke)
        for running in self._lambdas.values():
            running.warm_up()

    def start(self) -> None:
        if self._gateway:
            self._gateway.start(self._log)
        self._stream.start()
        self._schedule.start()
        self._api.start(HttpApi(self._functions, self.invoke))
        controls, token = Server(), secrets.token_urlsafe()
        controls.start(lambda request: self._control(request, token))
        self.description["controls"] = f"{controls.url}/{token}"

    def invoke(self, function: str, event: Json) -> Any:
        if function not in self._lambdas:
            raise StackError(f"No function {function!r}. There are: {', '.join(self._lambdas)}.")
        try:
            return self._lambdas[function].invoke(event)
        finally:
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
        if self._verbose or '"level":"ERROR"' in line.replace(" ", ""):
            print(line, file=sys.stderr, flush=True)

    def _control(self, request: Request, token: str) -> Response:
        if request.target != f"/{token}":
            return Response(404, b"{}")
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
        return Response(200, json.dumps(answer).encode())


def _listen(port: int) -> Server:
    try:
        server = Server(port)
    except OSError as error:
        raise StackError(
            f"Cannot listen on {LOOPBACK}:{port}: {error.strerror}. Choose another port."
        ) from error
    processes.keep_from_children(server.socket)
    return server


def _start_engine(cleanup: ExitStack) -> str:
    server = Server()

    def serve(line: socket.socket) -> None:
        # Only this process pays for importing moto, while the host imports the handlers' needs.
        from earmark.local.engine import Engine

        functions = Template({"Gateway": "true"}).functions()
        server.start(Engine({function.name: function.statements for function in functions}))
        line.recv(1)

    cleanup.callback(processes.fork(serve).stop)
    server.server_close()
    return server.url


def main() -> None:
    settings = Settings(**json.loads(sys.stdin.readline()))
    with ExitStack() as cleanup:
        try:
            host = Host(settings, cleanup)
            host.start()
        except StackError as error:
            print(json.dumps({"error": str(error)}), flush=True)
            return
        print(json.dumps(host.description), flush=True)
        sys.stdin.read()
        # Threads that lose the engine in mid-call have nothing to report any more.
        threading.excepthook = lambda failure: None
    os._exit(0)


if __name__ == "__main__":
    main()
