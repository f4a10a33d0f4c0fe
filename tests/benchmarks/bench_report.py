"""Spend reports: folding, a month's answer, and the command online and offline.

Each budget has one month of operations, each decided and observed, by 100 customers in turn.
The hot budget has a minute at 600 decisions a second, 5,000 customers and a run for each call.
Its calls take 20 seconds, so most are observed in a later step than their decision's.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import deque
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from random import Random
from statistics import median
from uuid import UUID

from earmark import Client
from earmark.definitions import MAX_AMOUNT, Effect
from earmark.instant import to_ms
from earmark.ledger import observations, rules, terms
from earmark.ledger.book import Book
from earmark.ledger.budget import Terms
from earmark.ledger.commands import Authorize, Settle
from earmark.ledger.operation import Request
from earmark.local import Stack
from earmark.service.reports import backlog, runs
from earmark.service.runtime import Service
from earmark.store import items
from earmark.store.commit import commit
from earmark.store.connection import Store
from earmark.store.layout import Address
from earmark.store.sheets import ReportTable
from tests.benchmarks.measuring import seconds

SIZES = (100, int(os.environ.get("EARMARK_TEST_OPERATIONS", 100_000)))
HOT_OPERATIONS = min(36_000, SIZES[1])
MONTH = ("2026-01-01", "2026-01-31")
START_MS = to_ms(datetime(2026, 1, 1, tzinfo=UTC))
MONTH_MS = 31 * 24 * 3_600_000
_AT_ONCE = 90


def fill(store, budget, count, span_ms, labels_of, open_calls=_AT_ONCE):
    """Each operation is observed once `open_calls` more have been decided."""
    book = terms.create(budget, Terms("USD/6", MAX_AMOUNT), "filler", START_MS)
    commit(store, book)
    held, decided = deque(), 0
    while held or decided < count:
        book, now_ms = Book(book.budget), START_MS + span_ms * min(decided, count - 1) // count
        if decided < count and len(held) < open_calls:
            for number in range(decided, min(count, decided + _AT_ONCE)):
                key, at_ms = f"op-{number}", START_MS + span_ms * number // count
                request = Request(key, "scout", "key_1", key, 400, "USD/6", "call", "llm:gpt-5")
                book = replace(book, operations={**book.operations, key: None})
                asked = Authorize(replace(request, labels=labels_of(number)))
                book = rules.apply(book, asked, at_ms)
            held += [replace(operation, version=1) for operation in book.operations.values()]
            decided += len(book.operations)
        else:
            for number in range(min(len(held), _AT_ONCE)):
                book = _settled(book, held.popleft(), number, now_ms)
        commit(store, book)
    return items.head_item(book.budget)


def _settled(book, operation, number, now_ms):
    usage = {"input_tokens": 1000 + number, "output_tokens": number}
    evidence = {"model": "gpt-5", "responseId": f"resp_{operation.key}", "usage": usage}
    seen = observations.observation("till", Effect.OCCURRED, 300 + number, evidence, now_ms)
    book = book.with_operation(replace(operation, observations=(seen,)))
    return rules.apply(book, Settle((operation.key,)), now_ms)


def fold(stack, name, *heads):
    """Folds in this process, so that its processor time and its calls can be counted."""
    store = stack.store
    table = ReportTable(store, store.ledger_table.replace("LedgerTable", "ReportTable"))
    calls, written = [], {}

    def count(params, model, **_):
        calls.append(model.name)
        if item := params.get("Item"):
            written.setdefault(Address.of(item).pk, []).append(items.size_bytes(item))

    service = Service(Store(store.client, store.ledger_table, store.inbox_table))
    backlog.note_heads(service, table, heads)
    store.client.meta.events.register("provide-client-params.dynamodb", count)
    started = time.process_time()
    wall = seconds(runs.fold_backlog, service, table, service.clock.now_ms() + 3_600_000)
    cpu = time.process_time() - started
    store.client.meta.events.unregister("provide-client-params.dynamodb", count)
    units = [sum(-(-size // 1024) for size in sizes) for sizes in written.values()]
    print(
        f"Fold {name}: {wall:.2f} s, {cpu:.2f} s of processor, {len(calls)} calls, {sum(units)} "
        f"write units ({max(units)} on one key), largest item {max(map(max, written.values()))} B"
    )


def answer(stack, client, budget, by):
    rows = len(client.spend(budget, *MONTH, by).items)
    times = [seconds(client.spend, budget, *MONTH, by) for _ in range(3 if rows > 1000 else 30)]
    print(f"GET {budget}/spend by {by}: {rows} rows, {median(times) * 1000:.1f} ms")


def run(stack, title, *arguments):
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "earmark", *map(str, arguments)],
        env={**os.environ, "EARMARK_URL": stack.url, "EARMARK_KEY": stack.admin_key},
        check=True,
        capture_output=True,
    )
    wall, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"{title}: {wall:.2f} s, {cpu:.2f} s of processor")


def main():
    random = Random(1)

    def new_id():
        return str(UUID(int=random.getrandbits(128)))

    customers = [new_id() for _ in range(5000)]
    with (
        Stack(sweep_seconds=None) as stack,
        Client(stack.url, stack.admin_key, timeout=30) as client,
        tempfile.TemporaryDirectory() as folder,
    ):
        with stack.stream_losing_records():
            for size in SIZES:
                head = fill(
                    stack.store,
                    f"b{size}",
                    size,
                    MONTH_MS,
                    lambda n: {"customer": customers[n % 100]},
                )
                fold(stack, f"{size} operations", head)
            head = fill(
                stack.store,
                "hot",
                HOT_OPERATIONS,
                60_000,
                lambda n: {"customer": random.choice(customers), "run": new_id()},
                open_calls=HOT_OPERATIONS // 3,
            )
            fold(stack, f"a hot minute of {HOT_OPERATIONS} operations", head)
            small = [
                fill(stack.store, f"small-{n}", 1, 1, lambda _: {"customer": "acme"})
                for n in range(200)
            ]
            fold(stack, "200 budgets of one operation", *small)
        for by in ("day", "agent", "label:customer"):
            for size in SIZES:
                answer(stack, client, f"b{size}", by)
        for by in ("label:customer", "label:run"):
            answer(stack, client, "hot", by)
        for size in SIZES:
            budget, file = f"b{size}", Path(folder, f"b{size}.jsonl")
            grouping = ("--by", "day,agent,label:customer")
            run(stack, f"export, {size}", "export", budget, "--out", file)
            run(stack, f"report online, {size}", "report", budget, *grouping)
            run(stack, f"report online, last day, {size}", "report", budget, "--from", MONTH[1])
            run(stack, f"report offline, {size}", "report", file, *grouping)
            run(stack, f"--operations --csv, {size}", "report", file, "--operations", "--csv")


if __name__ == "__main__":
    main()
