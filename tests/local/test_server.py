"""The local HTTP server, spoken to over a bare socket."""

import re
import socket

import pytest

from earmark.local.server import MAX_BODY_BYTES, HttpResponse, Server

POST = b"POST / HTTP/1.1\r\nHost: here\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"


@pytest.fixture(scope="module")
def address():
    with Server() as server:
        server.start(lambda request: HttpResponse(200, b"<%s>" % request.body))
        yield server.server_address
        server.shutdown()


def exchange(address, sent):
    with socket.create_connection(address, timeout=30) as connection:
        connection.sendall(sent)
        connection.shutdown(socket.SHUT_WR)
        return connection.makefile("rb").read()


def test_requests_on_one_connection_are_answered_in_turn_whatever_their_framing(address):
    received = exchange(
        address,
        CHUNKED + b"2;note=1\r\nab\r\n1\r\nc\r\n0\r\nTrailer: x\r\n\r\n"
        b"HEAD / HTTP/1.1\r\nHost: here\r\n\r\n" + POST + b"Content-Length: 2\r\n\r\nde",
    )

    assert re.findall(rb"HTTP/1.1 (\d+)", received) == [b"200"] * 3
    assert re.findall(rb"<\w*>", received) == [b"<abc>", b"<de>"]


def test_a_caller_that_waits_before_its_body_is_told_to_go_on(address):
    received = exchange(address, POST + b"Expect: 100-continue\r\nContent-Length: 1\r\n\r\n")

    assert received.startswith(b"HTTP/1.1 100")


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        pytest.param(b"hello\r\n\r\n", 400, id="not HTTP"),
        pytest.param(POST + b"Content-Length: -1\r\n\r\n", 400, id="negative length"),
        pytest.param(POST + b"Content-Length: 5\r\n\r\nab", 400, id="short body"),
        pytest.param(CHUNKED + b"zz\r\n", 400, id="bad chunk"),
        pytest.param(POST + b"Content-Length: 99999999999\r\n\r\n", 413, id="says it is large"),
        pytest.param(CHUNKED + b"ffffff\r\n" + bytes(MAX_BODY_BYTES + 1), 413, id="is large"),
        pytest.param(POST + b"Long: " + b"x" * 300_000, 431, id="endless header"),
    ],
)
def test_a_bad_request_is_refused(address, sent, status):
    assert exchange(address, sent).startswith(b"HTTP/1.1 %d" % status)
