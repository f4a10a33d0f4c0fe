"""What the handlers do at sizes, and under faults, that are slow to bring about on a stack."""

import json
import sys
from importlib import import_module
from inspect import unwrap
from types import SimpleNamespace

import pytest

from earmark.api.app import Call
from earmark.definitions import MAX_TOTAL
from earmark.ledger.commands import Authorize
from earmark.ledger.operation import Request
from earmark.local import aws
from earmark.service.reports import queries
from earmark.spend.fold import Sums
from earmark.store import items
from earmark.store.connection import Transient
from earmark.store.report_progress import Position
from earmark.wire.spend import MAX_PAGE_ROWS, SpendQuery
from tests.spend.stories import team


@pytest.fixture
def load(template, monkeypatch):
    """Imports a module of a function. Nothing is sent: making a client opens no connection."""
    before = set(sys.modules)

    def load_module(name):
        (function,) = [each for each in template.functions() if name.startswith(each.name)]
        environment = function.environment | aws.environment("http://127.0.0.1:1", function.name)
        for variable, value in environment.items():
            monkeypatch.setenv(variable, value)
        return import_module(name)

    yield load_module
    for name in sys.modules.keys() - before:
        if name.partition(".")[0] in ("admin", "alert"):
            del sys.modules[name]


def pages(handler):
    cursor = None
    while True:
        query = SpendQuery(start="2030-01-01", end="2030-01-01", cursor=cursor, limit=MAX_PAGE_ROWS)
        page = handler.spend(Call(None, {"budget_id": "b"}), query).body
        yield page
        if not (cursor := page.next):
            return


@pytest.mark.parametrize(("rows", "key_length"), [(3, 1), (10_001, 25), (2500, 250)])
def test_pages_have_every_row_and_journal_once_and_fit_lambdas_answer(
    load, monkeypatch, rows, key_length
):
    keys = [f"{number:05}{'😀' * key_length}" for number in range(rows)]
    names = [f"{'b' * 380}.{number:04}" for number in range(3500)]

    def report(service, table, budget, query, after, with_rows):
        listed = [name for name in names if name > after]
        positions = dict.fromkeys(listed[: queries.JOURNALS_PER_PAGE], Position(MAX_TOTAL, 0))
        found = [(key, Sums(2**60, 10**9, 10**9)) for key in keys] if with_rows else []
        more = len(positions) < len(listed)
        return queries.SpendAnswer("GBP", "UTC", len(found), found, positions, more)

    monkeypatch.setattr(queries, "report", report)

    answered = list(pages(load("admin.spend")))

    assert [row.key for page in answered for row in page.items] == keys
    assert [position.budget for page in answered for position in page.journals] == names
    assert {page.version for page in answered} == {rows}
    assert answered[0].items[0].consumed == MAX_TOTAL
    assert max(len(json.dumps(page.model_dump_json())) for page in answered) < 6_000_000


def test_a_failure_to_note_commits_neither_stops_alerts_nor_repeats_them(load, monkeypatch):
    handler, sent = load("alert.app"), []
    history = team()
    too_much = Request("a", "scout", "key_1", "a", 10**6, "GBP", "call", "tool:search")
    alerting = items.journal_item(history._run(Authorize(too_much), "a"))
    head = items.head_item(history.budget)
    records = [
        {"dynamodb": {"NewImage": image, "SequenceNumber": str(number)}}
        for number, image in enumerate([head, alerting, head])
    ]

    def fail(*_):
        raise Transient("throttled")

    monkeypatch.setattr(handler, "note_heads", fail)
    monkeypatch.setattr(handler, "topic", SimpleNamespace(publish=sent.extend))

    answer = unwrap(handler.handler)({"Records": records}, None)

    assert [alert.kind for alert in sent] == ["over_limit"]
    assert answer == {"batchItemFailures": [{"itemIdentifier": "2"}]}
