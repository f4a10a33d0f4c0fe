"""Calls that are closed, cancelled, forked or moved to another event loop."""

import asyncio
import gc
import multiprocessing
import random
import threading
from contextlib import suppress

import anyio
import httpx2
import pytest

from earmark.integrations.llm import http_clients
from tests.integrations.helpers import (
    BOTH,
    Sdks,
    async_guarded,
    effects,
    guarded,
    text_of,
)
from tests.integrations.provider import TEXT, Script, chat

GROQ = {"model": "llama-3.3-70b-versatile"}
# 1,000 tokens at 0.59 and 200 at 0.79.
GROQ_COST = 748


@pytest.fixture
def gate():
    closed = threading.Event()
    yield closed
    closed.set()


def is_estimate(operation):
    [seen] = operation.observations
    return seen.evidence.get("estimate") and 0 < operation.consumed < operation.amount


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_a_stream_that_is_closed_or_dropped_counts_an_estimate(box, budget, provider, gate, api):
    sdks = guarded(box, budget, provider.url)
    provider.usual = lambda request: Script(gate=gate)
    cap = {"chat": "max_completion_tokens", "responses": "max_output_tokens"}.get(api, "max_tokens")
    options = {"stream": True, cap: 16_000}

    with sdks.create(api, **options) as stream:
        next(stream)
    next(sdks.create(api, **options))
    gc.collect()
    assert box.settled(budget).reserved == 0
    never_read = sdks.create(api, **options)
    sdks.http.close()
    never_read.close()

    assert [is_estimate(operation) for operation in box.operations(budget)] == [True] * 3


def test_a_stream_that_the_network_cuts_keeps_its_hold_and_warns(box, budget, provider, caplog):
    provider.will(cut_after=2)

    with pytest.raises(Exception, match=r"closed|Connection"):
        list(guarded(box, budget, provider.url).create("chat", stream=True))

    [operation] = box.operations(budget)
    assert effects(operation) == [("unknown", None)]
    assert operation.operation_key in caplog.text


def test_a_stream_that_is_dropped_unread_warns(box, budget, provider, caplog):
    guarded(box, budget, provider.url).create("chat", stream=True)
    gc.collect()

    assert "neither read to its end nor closed" in caplog.text


def test_a_caller_that_stops_at_the_last_word_pays_the_usage(box, budget, provider):
    with guarded(box, budget, provider.url).create("chat", stream=True) as stream:
        next(chunk for chunk in stream if chunk.choices[0].finish_reason)

    assert box.settled(budget).consumed == 4000


def test_where_the_provider_goes_on_a_closed_stream_is_read_to_its_usage(
    box, budget, provider, gate
):
    sdks = guarded(box, budget, provider.url, provider="groq")
    provider.will(gate=gate)

    with sdks.create("chat", stream=True, **GROQ) as stream:
        next(stream)
    assert box.settled(budget).reserved > 0
    gate.set()
    sdks.http.close()

    assert [effects(each) for each in box.operations(budget)] == [[("occurred", GROQ_COST)]]


async def cancel_a_call_and_a_stream(sdks, provider, **options):
    waiting = asyncio.create_task(sdks.create("chat", **options))
    await asyncio.to_thread(provider.received.wait, 30)
    waiting.cancel()
    await asyncio.wait([waiting])
    with anyio.CancelScope() as scope:
        async for _ in await sdks.create("chat", stream=True, **options):
            scope.cancel()


def test_cancelled_calls_count_an_estimate_at_once(box, budget, provider, gate):
    provider.usual = lambda request: Script(gate=gate)

    async def main():
        async with async_guarded(box, budget, provider.url) as sdks:
            await cancel_a_call_and_a_stream(sdks, provider, max_completion_tokens=16_000)
            return box.operations(budget)

    assert [is_estimate(operation) for operation in asyncio.run(main())] == [True, True]


def test_where_the_provider_goes_on_cancelled_calls_count_their_usage(box, budget, provider, gate):
    provider.usual = lambda request: Script(gate=gate)

    async def main():
        async with async_guarded(box, budget, provider.url, provider="groq") as sdks:
            await cancel_a_call_and_a_stream(sdks, provider, **GROQ)
            gate.set()

    asyncio.run(main())

    assert [effects(each) for each in box.operations(budget)] == [[("occurred", GROQ_COST)]] * 2


def test_a_loop_that_ends_while_a_call_is_read_on_keeps_the_hold_and_warns(
    box, budget, provider, gate, caplog
):
    provider.usual = lambda request: Script(gate=gate)
    http = http_clients(box.client(*BOTH), budget, provider="groq")

    asyncio.run(cancel_a_call_and_a_stream(Sdks(http.asynchronous, provider.url), provider, **GROQ))

    assert [effects(each) for each in box.operations(budget)] == [[("unknown", None)]] * 2
    assert caplog.text.count("is unknown") == 2


@pytest.mark.parametrize("stream", [False, True])
def test_a_call_cancelled_at_any_await_ends_released_or_counted(box, budget, provider, stream):
    # How many short waits each call gets: from before its authorization to after its report.
    passes = [*range(1, 5), *random.Random(7).sample(range(5, 120), 10)]

    async def call(sdks):
        answer = await sdks.create("chat", stream=stream)
        if stream:
            async with answer:
                async for _ in answer:
                    pass

    async def main():
        async with async_guarded(box, budget, provider.url) as sdks:
            await call(sdks)
            for count in passes:
                task = asyncio.create_task(call(sdks))
                for _ in range(count):
                    await asyncio.wait([task], timeout=0.0003)
                task.cancel()
                with suppress(asyncio.CancelledError):
                    await task

    asyncio.run(main())

    states = [operation.state for operation in box.operations(budget)]
    assert {"released"} <= set(states) <= {"released", "consumed"}
    assert states.count("consumed") >= len(provider.requests)


@pytest.mark.parametrize("is_given", [False, True])
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_the_clients_work_on_a_second_loop_and_in_forked_children(box, budget, provider, is_given):
    given = {"transport": httpx2.HTTPTransport(), "async_transport": httpx2.AsyncHTTPTransport()}
    http = http_clients(box.client(*BOTH), budget, **given if is_given else {})
    sdks, async_sdks = Sdks(http.sync, provider.url), Sdks(http.asynchronous, provider.url)
    provider.usual = lambda request: Script(
        body=chat(request, {}, [request.get("user", TEXT)]) if not request.get("stream") else None
    )

    def child(name):
        assert [text_of("chat", sdks.create("chat", user=name)) for _ in range(2)] == [name] * 2
        http.sync.close()

    assert [text_of("chat", asyncio.run(async_sdks.create("chat"))) for _ in range(2)] == [TEXT] * 2
    parents = sdks.create("chat", stream=True)
    sdks.create("chat")
    fork = multiprocessing.get_context("fork")
    children = [fork.Process(target=child, args=(name,)) for name in "abc"]
    for process in children:
        process.start()
    for process in children:
        process.join(60)
    list(parents)
    http.sync.close()

    assert [process.exitcode for process in children] == [0] * 3
    assert [effects(each) for each in box.operations(budget)] == [[("occurred", 4000)]] * 10


def test_one_transport_of_one_kind_is_refused_since_the_other_would_go_around_it(box):
    with pytest.raises(TypeError, match="both"):
        http_clients(box.client(*BOTH), "research", transport=httpx2.HTTPTransport())
