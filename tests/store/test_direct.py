"""The direct client signs, answers and fails as botocore's own does."""

import socket
from dataclasses import replace
from unittest import mock
from zlib import crc32

import botocore.session
import pytest
import urllib3
from botocore.auth import get_current_datetime
from botocore.credentials import Credentials

from earmark.local import aws
from earmark.local.server import HttpResponse, Server
from earmark.store.commit import ABSENT
from earmark.store.connection import Store, StoreError, Transient, WriteConflict
from earmark.store.direct import DirectClient
from earmark.store.layout import Address
from tests.gateway.serving import answering

HERE = Address("OP#b#k", "OP")
ITEM = HERE.key | {"bytes": {"B": b"\xff\x00"}, "text": {"S": 'Zoë says "B"'}, "n": {"N": "1"}}
ROLE = Credentials("testing", "secret", "token")


def direct(url):
    return DirectClient(url, aws.REGION, ROLE, urllib3.Timeout(5))


def test_items_and_conflicts_are_the_same_by_either_client(store, local_aws):
    ours, table = replace(store, client=direct(local_aws.endpoint)), store.ledger_table
    other = {"Put": {"TableName": table, "Item": Address("OP#b#other", "OP").key}}

    ours.put(table, ITEM)

    assert ours.read([HERE]) == store.read([HERE]) == {HERE: ITEM}
    assert ours.query(table, "pk = :pk", {":pk": ITEM["pk"]}, 9) == ([ITEM], False)
    for each in (ours, store):
        with pytest.raises(WriteConflict) as cancelled:
            each.transact([other, {"Put": {"TableName": table, "Item": ITEM, **ABSENT}}])
        assert list(cancelled.value.positions) == [1]
    ours.delete(table, HERE)
    assert store.read([HERE]) == {HERE: None}


def test_a_request_is_signed_as_botocore_signs_it():
    seen = []
    with Server() as server:
        server.start(lambda request: seen.append(request) or HttpResponse(200, b"{}"))
        theirs = botocore.session.get_session().create_client(
            "dynamodb", aws.REGION, None, True, None, server.url, *ROLE.get_frozen_credentials()[:3]
        )
        # With no parameters, both write the same body.
        with mock.patch("botocore.auth.get_current_datetime", return_value=get_current_datetime()):
            theirs.list_tables()
            direct(server.url).list_tables()
        server.shutdown()

    first, second = (request.headers for request in seen)
    assert all(first[name] == second[name] for name in ("authorization", "x-amz-security-token"))


def answer(status, body, checksum=None):
    checksum = crc32(body) if checksum is None else checksum
    return b"HTTP/1.0 %d X\r\nx-amz-crc32: %d\r\n\r\n%s" % (status, checksum, body)


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (
            answer(400, b'{"__type": "com.amazonaws.dynamodb.v20120810#ThrottlingException"}'),
            Transient,
        ),
        (answer(400, b'{"__type": "com.amazon.coral.service#AccessDeniedException"}'), StoreError),
        (answer(500, b'{"__type": "x#InternalServerError", "Message": "Oops"}'), Transient),
        (answer(503, b"<html>"), Transient),
        (answer(200, b"{}", checksum=1), Transient),
        (b"HTTP/1.0 200 OK\r\nContent-Length: 9\r\n\r\n{}", Transient),
        (b"", Transient),
    ],
)
def test_a_failure_says_whether_to_try_again(raw, expected):
    with answering(raw) as url, pytest.raises(StoreError) as failed:
        Store(direct(url), "ledger", "inbox").put("ledger", ITEM)

    assert failed.type is expected


def test_a_store_that_cannot_be_reached_is_worth_another_try():
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        store = Store(direct(f"http://127.0.0.1:{unanswered.getsockname()[1]}"), "ledger", "inbox")

        with pytest.raises(Transient):
            store.read([HERE])
