"""Runs every minute: asks upstreams about unfinished tasks, and charges those that have stopped."""

import asyncio
from contextlib import aclosing
from zlib import crc32

import httpx2
from aws_lambda_powertools.utilities.typing import LambdaContext

from earmark.a2a.calls import Call, Kind, task_path
from earmark.a2a.documents import dump, load_answer
from earmark.a2a.faults import Dialect
from earmark.a2a.results import Shape, payload, read_result
from earmark.a2a.watch import Watch
from earmark.api.streams import last_start_ms
from earmark.api.telemetry import Event, count, instrumented, logger
from earmark.pricing.vocabularies import Vocabularies, default_directory
from earmark.service import tasks, upstreams
from earmark.service.runtime import Refused, Service
from earmark.store.connection import Store, StoreError
from earmark.store.listings import Hold
from earmark.store.tasks import Task
from gateway.agents import Agents, NotSent, Outgoing, read_body
from gateway.relay import LARGEST_READ_BYTES

_AT_ONCE = 8
_ANSWER_SECONDS = 10
# A hold that is over an hour old is asked about once in this many minutes.
_OLD_MS, _OLD_EVERY_MINUTES = 3_600_000, 10

service = Service(Store.from_environment())
vocabularies = Vocabularies(default_directory())
registry = upstreams.registry(service)


@instrumented
def handler(event: Event, context: LambdaContext) -> None:
    stop_at_ms, now_ms = last_start_ms(service, context), service.clock.now_ms()
    due = [hold for hold in tasks.held_messages(service) if _is_due(hold, now_ms)]
    if due:
        # In any order, so that one slow agent cannot use up every run.
        service.random.shuffle(due)
        count("PolledTasksCharged", asyncio.run(_poll_all(due, stop_at_ms)))


def _is_due(hold: Hold, now_ms: int) -> bool:
    slot = now_ms // 60_000 + crc32(hold.operation_key.encode())
    return now_ms - hold.since_ms < _OLD_MS or slot % _OLD_EVERY_MINUTES == 0


async def _poll_all(due: list[Hold], stop_at_ms: int) -> int:
    async def work(agents: Agents) -> int:
        charged = 0
        while due and service.clock.now_ms() < stop_at_ms:
            hold = due.pop()
            try:
                charged += await _poll(agents, hold)
            except (NotSent, httpx2.RequestError, TimeoutError, Refused, StoreError) as error:
                logger.warning("poll failed", operation_key=hold.operation_key, cause=repr(error))
        return charged

    async with aclosing(Agents(service)) as agents:
        return sum(await asyncio.gather(*(work(agents) for _ in range(_AT_ONCE))))


async def _poll(agents: Agents, hold: Hold) -> bool:
    task = await asyncio.to_thread(tasks.open_task, service, hold.budget_id, hold.operation_key)
    if task is None:
        return False
    upstream = await asyncio.to_thread(registry.get, task.owner.upstream)
    call, outgoing = _get_task(task)
    async with asyncio.timeout(_ANSWER_SECONDS):
        request = await agents.locate(upstream, call, outgoing)
        async with aclosing(await agents.send(request)) as answer:
            body = await read_body(answer.aiter_bytes(), LARGEST_READ_BYTES)
    result = read_result(payload(load_answer(body or b""), call.dialect))
    if not (answer.is_success and result and result.shape is Shape.TASK):
        logger.warning("poll brought no task", operation_key=hold.operation_key)
        return False

    def charge() -> bool:
        tokenizer = vocabularies.tokenizer(task.turns[-1].tariff.model)
        watch = Watch(service, task.owner, call, task, tokenizer)
        watch.see(result)
        watch.save()
        return watch.ended

    return await asyncio.to_thread(charge)


def _get_task(task: Task) -> tuple[Call, Outgoing]:
    """In the dialect that the caller used, which the agent is known to speak."""
    dialect, tenant = Dialect(task.turns[-1].dialect), task.turns[-1].tenant
    headers = [(b"a2a-version", dialect.version.encode()), (b"accept", b"application/json")]
    if dialect.is_rest:
        path, outgoing = task_path(dialect, tenant, task.id), Outgoing("GET", "", headers, b"")
    else:
        method = "GetTask" if dialect is Dialect.JSONRPC else "tasks/get"
        params = {"id": task.id, "tenant": tenant} if tenant else {"id": task.id}
        body = dump({"jsonrpc": "2.0", "id": "poll", "method": method, "params": params})
        headers.append((b"content-type", b"application/json"))
        path, outgoing = "", Outgoing("POST", "", headers, body)
    return Call(Kind.GET, dialect, path, tenant, task.id), outgoing
