"""An ASGI app on loopback, on a thread of its own, with a record of what went through it."""

import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass

import uvicorn


def listening():
    listener = socket.create_server(("127.0.0.1", 0), backlog=512)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, f"http://127.0.0.1:{listener.getsockname()[1]}"


@contextmanager
def served(app, listener):
    options = {"lifespan": "off", "ws": "none", "log_level": "critical"}
    config = uvicorn.Config(app, interface="asgi3", timeout_graceful_shutdown=1, **options)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()


@dataclass
class Exchange:
    method: str
    path: str
    headers: dict
    body: bytes = b""
    answer: bytes = b""


def recorded(app, exchanges):
    async def recording(scope, receive, send):
        headers = {name.decode(): value.decode() for name, value in scope["headers"]}
        exchanges.append(seen := Exchange(scope["method"], scope["raw_path"].decode(), headers))

        async def receiving():
            message = await receive()
            seen.body += message.get("body", b"")
            return message

        async def sending(message):
            seen.answer += message.get("body", b"")
            await send(message)

        await app(scope, receiving, sending)

    return recording
