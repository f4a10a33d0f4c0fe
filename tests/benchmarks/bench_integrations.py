"""What guarding adds to a call: requests to Earmark, and the client's own CPU beyond them.

Requests are counted against the offline stack, once the first call has read the key's roles and the
budget's unit. Its answers are then replayed in process, as are the provider's, so that the CPU time
is the caller's alone. Own CPU is the guarded call, less the same call unguarded, less a bare
httpx2 request for each round trip.
"""

import asyncio
import json
import logging
import re
import time
from inspect import isawaitable
from statistics import median

import httpx2
import mcp
from mcp.server import MCPServer

from earmark import AsyncClient, Client
from earmark.client.borrowed import BorrowedTransport
from earmark.integrations.llm import AsyncBudgetTransport, BudgetTransport
from earmark.integrations.mcp import PaidTools
from earmark.integrations.sandbox import Sandbox
from earmark.integrations.tools import paid
from earmark.local import Stack
from tests.integrations.helpers import BOTH, Sdks
from tests.integrations.provider import FORMATS

MOST_TRIPS, MOST_MS = 2, 1.0
ROUNDS = 150
OPERATION_KEY = re.compile(rb'(?:/operations/|"operationKey":")([\w-]+)')
PROSE = 'The tide, "a long wave", rises twice a day.\nIts range is 3 m at the quay. '


def text(size):
    return (PROSE * (size // len(PROSE) + 1))[:size]


def chat(turns, size):
    roles = ("user", "assistant")
    return [{"role": roles[turn % 2], "content": text(size)} for turn in range(turns)]


ARGUMENTS = {
    "small": {"query": "tides"},
    "100 KB of text": {"query": text(100_000)},
    "200 records": {"query": [{"id": n, "name": f"item {n}", "kg": n / 8} for n in range(200)]},
}
LLM_CALLS = {
    "chat, 200 B": ("chat", {"messages": chat(1, 200)}, 20),
    "responses, 200 B": ("responses", {"input": chat(1, 200)}, 20),
    "messages, 200 B": ("messages", {"messages": chat(1, 200)}, 20),
    "chat, 100 KB in 50 turns": ("chat", {"messages": chat(50, 2000)}, 20),
    "messages, 500 KB in 500 turns": ("messages", {"messages": chat(500, 1000)}, 20),
    "messages, 5 MB in 5,000 turns": ("messages", {"messages": chat(5000, 1000)}, 20),
    "chat, stream of 200": ("chat", {"messages": chat(1, 200), "stream": True}, 200),
    "responses, stream of 200": ("responses", {"input": chat(1, 200), "stream": True}, 200),
    "messages, stream of 200": ("messages", {"messages": chat(1, 200), "stream": True}, 200),
    "chat, stream of 2,000": ("chat", {"messages": chat(1, 200), "stream": True}, 2000),
}


async def done(value):
    return await value if isawaitable(value) else value


class Tape(httpx2.MockTransport):
    """Passes each kind of request to Earmark once, and replays the answer from then on."""

    def __init__(self):
        super().__init__(self._answer)
        self.requests, self._answers = [], {}

    def _answer(self, request):
        self.requests.append(request)
        last = request.url.path.rpartition("/")[2]
        kind = "operation" if request.url.path.endswith(f"/operations/{last}") else last
        named = OPERATION_KEY.search(request.url.raw_path + request.content)
        key = named[1] if named else b""
        if kind not in self._answers:
            with httpx2.HTTPTransport(verify=False) as network:
                real = network.handle_request(request)
                self._answers[kind] = real.status_code, real.read(), key
        status, content, first_key = self._answers[kind]
        # The client takes no answer that names another operation.
        return httpx2.Response(status, content=content.replace(first_key, key))


class Chunks(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    def __init__(self, chunks):
        self._chunks = chunks

    def __iter__(self):
        yield from self._chunks

    async def __aiter__(self):
        for chunk in self._chunks:
            yield chunk


class Model(httpx2.MockTransport):
    """Answers every request as it did the first. Each event of a stream is a chunk of its own."""

    def __init__(self, words):
        super().__init__(self._answer)
        self._words, self._chunks, self.request = [" word"] * words, None, None

    def _answer(self, request):
        self.request = request
        if self._chunks is None:
            asked = json.loads(request.content) | {"stream_options": {"include_usage": True}}
            answer = FORMATS[request.url.path](asked, {}, self._words)
            self._type = "text/event-stream" if asked.get("stream") else "application/json"
            self._chunks = answer if asked.get("stream") else [json.dumps(answer).encode()]
        headers = {"content-type": self._type}
        return httpx2.Response(200, headers=headers, stream=Chunks(self._chunks))


async def cpu_ms(calls, rounds=ROUNDS):
    """The median of each call, taken in turns so that all meet the same noise."""
    samples = [[] for _ in calls]
    for _ in range(rounds):
        for call, times in zip(calls, samples, strict=True):
            started = time.process_time()
            await done(call())
            times.append(1000 * (time.process_time() - started))
    return [median(times) for times in samples]


async def added(tape, is_async, guarded, unguarded=lambda: None):
    """Round trips, their CPU, and the CPU beyond them."""
    for _ in range(2):
        tape.requests.clear()
        await done(guarded())
    trips = [(r.method, str(r.url), dict(r.headers), r.content) for r in tape.requests]
    http = (httpx2.AsyncClient if is_async else httpx2.Client)(transport=BorrowedTransport(tape))

    async def bare():
        for method, url, headers, content in trips:
            await done(http.request(method, url, headers=headers, content=content))

    whole, without, network = await cpu_ms([guarded, unguarded, bare])
    return len(trips), network, whole - without - network


async def tool_rows(box, budget, arguments, over_mcp):
    kind, agents, tools = AsyncClient if over_mcp else Client, Tape(), Tape()
    agent = kind(box.url, box.key("agent"), transport=agents)
    observer = kind(box.url, box.key("observer"), transport=tools)

    def authorize():
        return agent.authorize_tool(budget, "0.40 USD", "search", arguments)

    async def search(query: str | list) -> str:
        return "found"

    meta = await done(authorize())
    yield "agent", await added(agents, over_mcp, authorize), None
    if not over_mcp:
        guarded = paid(observer, "0.40 USD", name="search")(lambda query: "found")
        yield "tool", await added(tools, False, lambda: guarded(**arguments, _meta=meta)), None
        return
    servers = MCPServer(middleware=[PaidTools(observer, {"search": "0.40 USD"})]), MCPServer()
    for server in servers:
        server.add_tool(search)
    async with mcp.Client(servers[0]) as first, mcp.Client(servers[1]) as second:
        calls = [lambda c=c: c.call_tool("search", arguments, meta=meta) for c in (first, second)]
        yield "server", await added(tools, True, *calls), (await cpu_ms(calls[1:], 20))[0]


async def llm_row(box, budget, api, options, words, is_async):
    tape, model = Tape(), Model(words)
    kind, http, meter = (
        (AsyncClient, httpx2.AsyncClient, AsyncBudgetTransport)
        if is_async
        else (Client, httpx2.Client, BudgetTransport)
    )
    client = kind(box.url, box.key(*BOTH), transport=tape)
    guarded, plain = http(transport=meter(client, budget, transport=model)), http(transport=model)
    sdks = Sdks(plain, "http://127.0.0.1")

    async def through_the_sdk():
        answer = await done(sdks.create(api, **options))
        if options.get("stream"):
            _ = [event async for event in answer] if is_async else list(answer)

    [sdk] = await cpu_ms([through_the_sdk], 5)
    request = model.request
    costs = await added(tape, is_async, lambda: guarded.send(request), lambda: plain.send(request))
    return costs, sdk


def show(name, costs, unguarded, on_agent=True):
    trips, network, own = costs
    verdict = "meets" if trips <= MOST_TRIPS and own <= MOST_MS else "MISSES"
    beside = f"{unguarded:10.2f}{1 + own / unguarded:7.2f} x" if unguarded else " " * 19
    line = f"{name:44}{trips:6}{network:10.2f}{own:8.2f}{beside}  {verdict if on_agent else ''}"
    print(line.rstrip())


async def measure(box):
    budget = box.budget("1000 USD")
    print(f"{'CPU in ms':44}{'trips':>6}{'in trips':>10}{'own':>8}{'SDK alone':>10}{'with own':>9}")
    for over_mcp in (False, True):
        for size, arguments in ARGUMENTS.items():
            async for side, costs, unguarded in tool_rows(box, budget, arguments, over_mcp):
                name = f"{'MCP' if over_mcp else 'tool'}, {size}: {side}'s side"
                show(name, costs, unguarded, on_agent=side == "agent")
    for is_async in (False, True):
        for name, call in LLM_CALLS.items():
            costs, sdk = await llm_row(box, budget, *call, is_async)
            show(f"{'async ' if is_async else ''}{name}", costs, sdk)
    print(f"Target on the agent's side: at most {MOST_TRIPS} trips and {MOST_MS:g} ms of own CPU")


def main():
    # Otherwise an MCPServer turns on a log line for every request.
    logging.basicConfig(level=logging.WARNING)
    with Stack() as stack, Sandbox(stack) as box:
        asyncio.run(measure(box))


if __name__ == "__main__":
    main()
