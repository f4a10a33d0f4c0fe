"""A threaded HTTP/1.1 server on loopback, for the API, the engine and the stack's controls."""

import socket
import socketserver
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from email.message import Message
from email.utils import formatdate
from hmac import compare_digest
from http import HTTPStatus
from http.client import responses
from typing import Any, NamedTuple

import h11

LOOPBACK = "127.0.0.1"
# API Gateway's own limit.
MAX_BODY_BYTES = 10 * 1024 * 1024
_READ_BYTES = 1 << 16


class HttpRequest(NamedTuple):
    """One request, with its whole body."""

    method: str
    target: str
    headers: Message
    body: bytes


class HttpResponse(NamedTuple):
    """One answer, with its whole body."""

    status: int
    body: bytes
    headers: Sequence[tuple[str, str]] = (("Content-Type", "application/json"),)


def refusal(status: HTTPStatus) -> HttpResponse:
    """An answer in the form that API Gateway gives by itself."""
    return HttpResponse(status, b'{"message":"%s"}' % status.phrase.encode())


def only_at(
    token: str, answer: Callable[[HttpRequest], HttpResponse]
) -> Callable[[HttpRequest], HttpResponse]:
    """Passes on the requests whose path is `token`, and refuses all others."""

    def guarded(request: HttpRequest) -> HttpResponse:
        is_known = compare_digest(request.target.strip("/"), token)
        return answer(request) if is_known else refusal(HTTPStatus.FORBIDDEN)

    return guarded


class Server(socketserver.ThreadingTCPServer):
    """An HTTP server that listens at once, and answers from `start` on."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 4096
    answer: Callable[[HttpRequest], HttpResponse]

    def __init__(self, port: int = 0) -> None:
        super().__init__((LOOPBACK, port), _Connection)
        self.url = f"http://{LOOPBACK}:{self.server_address[1]}"

    def start(self, answer: Callable[[HttpRequest], HttpResponse]) -> None:
        self.answer = answer
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Connection(socketserver.BaseRequestHandler):
    """Answers one connection's requests in turn. h11 reads and writes the protocol."""

    request: socket.socket
    server: Server

    def handle(self) -> None:
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._http = h11.Connection(h11.SERVER)
        try:
            while isinstance(head := self._next_event(), h11.Request):
                self._serve(head)
                if self._http.our_state is not h11.DONE:
                    return
                self._http.start_next_cycle()
        except h11.RemoteProtocolError as error:
            self._refuse(HTTPStatus(error.error_status_hint))

    def _serve(self, head: h11.Request) -> None:
        headers = Message()
        for name, value in head.headers.raw_items():
            headers[name.decode()] = value.decode("latin-1")
        _check_size(int(headers.get("Content-Length", 0)))
        if self._http.they_are_waiting_for_100_continue:
            self._send(h11.InformationalResponse(status_code=HTTPStatus.CONTINUE, headers=[]))
        body = bytearray()
        while isinstance(part := self._next_event(), h11.Data):
            body += part.data
            _check_size(len(body))
        request = HttpRequest(head.method.decode(), head.target.decode(), headers, bytes(body))
        self._respond(self.server.answer(request), with_body=request.method != "HEAD")

    def _next_event(self) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            self._http.receive_data(self.request.recv(_READ_BYTES))
        return event

    def _refuse(self, status: HTTPStatus) -> None:
        answer = refusal(status)
        # h11 allows no body if the request was a HEAD. The connection then just closes.
        with suppress(h11.LocalProtocolError):
            self._respond(answer._replace(headers=[*answer.headers, ("Connection", "close")]))
        # Closing on unread bytes would reset the connection before the caller sees the answer.
        with suppress(OSError):
            self.request.shutdown(socket.SHUT_WR)
            while self.request.recv(_READ_BYTES):
                pass

    def _respond(self, response: HttpResponse, with_body: bool = True) -> None:
        status, body, given = response
        headers = [("Date", formatdate(usegmt=True)), *given]
        if status != HTTPStatus.NO_CONTENT:
            headers.append(("Content-Length", str(len(body))))
        head = h11.Response(
            status_code=status,
            reason=responses.get(status, ""),
            headers=[(name.encode(), str(value).encode("latin-1")) for name, value in headers],
        )
        self._send(head, h11.Data(body if with_body else b""), h11.EndOfMessage())

    def _send(self, *events: h11.Event) -> None:
        self.request.sendall(b"".join(self._http.send(event) or b"" for event in events))


def _check_size(body_bytes: int) -> None:
    if body_bytes > MAX_BODY_BYTES:
        raise h11.RemoteProtocolError("too large", HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
