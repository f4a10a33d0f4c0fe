"""A threaded HTTP/1.1 server on loopback, for the API, the engine and the stack's controls."""

import socket
import socketserver
import sys
import threading
from collections.abc import Callable, Sequence
from email.message import Message
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any, NamedTuple

LOOPBACK = "127.0.0.1"
# API Gateway's own limit.
MAX_BODY_BYTES = 10 * 1024 * 1024


class Request(NamedTuple):
    method: str
    target: str
    headers: Message
    body: bytes


class Response(NamedTuple):
    status: int
    body: bytes
    headers: Sequence[tuple[str, str]] = (("Content-Type", "application/json"),)


def refusal(status: HTTPStatus) -> Response:
    """An answer in the form that API Gateway gives by itself."""
    return Response(status, b'{"message":"%s"}' % status.phrase.encode())


class Server(socketserver.ThreadingTCPServer):
    """Listens at once, and answers from `start` on."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 4096
    answer: Callable[[Request], Response]

    def __init__(self, port: int = 0) -> None:
        super().__init__((LOOPBACK, port), _Connection)
        self.url = f"http://{LOOPBACK}:{self.server_address[1]}"

    def start(self, answer: Callable[[Request], Response]) -> None:
        self.answer = answer
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _TooLarge(Exception):
    pass


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def serve(self) -> None:
        try:
            body = self._read_body()
        except _TooLarge:
            self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        except ValueError:
            self._refuse(HTTPStatus.BAD_REQUEST)
        else:
            self._send(self.server.answer(Request(self.command, self.path, self.headers, body)))

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = serve
    do_TRACE = do_QUERY = serve

    def _read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            return self._read(int(self.headers.get("Content-Length", 0)), MAX_BODY_BYTES)
        body = bytearray()
        while size := int(self.rfile.readline(1024).partition(b";")[0], 16):
            body += self._read(size, MAX_BODY_BYTES - len(body))
            self.rfile.readline(2)
        while self.rfile.readline(1024).strip():
            pass
        return bytes(body)

    def _read(self, size: int, room: int) -> bytes:
        if size > room:
            raise _TooLarge
        if size < 0 or len(data := self.rfile.read(size)) < size:
            raise ValueError("the body is not as long as it says")
        return data

    def _refuse(self, status: HTTPStatus) -> None:
        self.close_connection = True
        self._send(refusal(status))
        # Closing on unread bytes would reset the connection before the caller sees the answer.
        self.connection.shutdown(socket.SHUT_WR)
        while self.connection.recv(1 << 16):
            pass

    def _send(self, response: Response) -> None:
        status, body, headers = response
        lines = [f"HTTP/1.1 {status:d} {HTTPStatus(status).phrase}"]
        lines.append(f"Date: {self.date_time_string()}")
        lines += [f"{name}: {value}" for name, value in headers]
        if status != HTTPStatus.NO_CONTENT:
            lines.append(f"Content-Length: {len(body)}")
        if self.close_connection:
            lines.append("Connection: close")
        head = "\r\n".join([*lines, "", ""]).encode("latin-1")
        self.wfile.write(head if self.command == "HEAD" else head + body)

    def log_message(self, format: str, *args: Any) -> None:
        """The functions log each request already."""
