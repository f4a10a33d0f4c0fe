"""Runs every minute: asks upstreams about unfinished tasks, and charges those that have stopped."""

import asyncio
from contextlib import aclosing
from zlib import crc32

from aws_lambda_powertools.utilities.typing import LambdaContext

from earmark.a2a import cards
from earmark.a2a.answers import read_answer
from earmark.a2a.calls import A2aCall, CallKind, task_path
from earmark.a2a.faults import Dialect
from earmark.a2a.results import Result, Shape
from earmark.a2a.turn_meter import TurnMeter
from earmark.api.streams import last_start_ms
from earmark.api.telemetry import Event, count, instrumented, logger
from earmark.pricing.tokenizers import Vocabularies, default_directory
from earmark.relay.documents import dump
from earmark.relay.faults import GatewayFault
from earmark.service import tasks, upstreams
from earmark.service.runtime import RefusalError, Service
from earmark.store.connection import Store, StoreError
from earmark.store.listings import IndexedHold
from earmark.store.tasks import Task
from earmark.store.upstreams import AgentUpstream
from gateway.a2a.directory import Directory
from gateway.connections import Connections, Outgoing
from gateway.credentials import Credentials
from gateway.relay import LARGEST_READ_BYTES

_AT_ONCE = 8
_ANSWER_SECONDS = 10
# Larger answers are read one at a time, so that together they fit in the function's memory.
_SMALL_BYTES = 2 * 1024 * 1024
# A hold that is over an hour old is asked about once in this many minutes.
_OLD_MS, _OLD_EVERY_MINUTES = 3_600_000, 10

service = Service(Store.from_environment())
vocabularies = Vocabularies(default_directory())
registry = upstreams.registry(service)
credentials = Credentials(service)


@instrumented
def handler(event: Event, context: LambdaContext) -> None:
    stop_at_ms, now_ms = last_start_ms(service, context), service.clock.now_ms()
    due = [hold for hold in tasks.held_messages(service) if _is_due(hold, now_ms)]
    if due:
        # In any order, so that one slow agent cannot use up every run.
        service.random.shuffle(due)
        count("PolledTasksCharged", asyncio.run(_poll_all(due, stop_at_ms)))


def _is_due(hold: IndexedHold, now_ms: int) -> bool:
    slot = now_ms // 60_000 + crc32(hold.operation_key.encode())
    return now_ms - hold.since_ms < _OLD_MS or slot % _OLD_EVERY_MINUTES == 0


async def _poll_all(due: list[IndexedHold], stop_at_ms: int) -> int:
    crashes: list[Exception] = []

    async def work(poller: Poller) -> int:
        charged = 0
        while due and service.clock.now_ms() < stop_at_ms:
            hold = due.pop()
            try:
                charged += await poller.poll(hold)
            except (GatewayFault, TimeoutError, RefusalError, StoreError) as error:
                logger.warning("poll failed", operation_key=hold.operation_key, cause=repr(error))
            except Exception as error:
                # One task must not keep every other from being charged. The alarm still sounds.
                logger.exception("poll crashed", operation_key=hold.operation_key)
                crashes.append(error)
        return charged

    async with aclosing(Connections()) as connections:
        poller = Poller(connections)
        charged = sum(await asyncio.gather(*(work(poller) for _ in range(_AT_ONCE))))
    if crashes:
        raise crashes[0]
    return charged


class Poller:
    """Asks agents about their unfinished tasks, and charges for the turns that have stopped."""

    def __init__(self, connections: Connections) -> None:
        self._connections, self._directory = connections, Directory(connections, credentials)
        self._reading_a_large_one = asyncio.Lock()

    async def poll(self, hold: IndexedHold) -> bool:
        """Returns whether the hold's turn has stopped."""
        task = await asyncio.to_thread(tasks.open_task, service, hold.budget_id, hold.operation_key)
        if task is None:
            return False
        agent = await asyncio.to_thread(registry.get, task.owner.upstream)
        if not isinstance(agent, AgentUpstream):
            return False
        call, request = _get_task(task)
        async with asyncio.timeout(_ANSWER_SECONDS):
            listing = await self._directory.listing(agent)
        url = cards.endpoint(agent.url, listing.offer, call)
        request = request._replace(url=url, credential=listing.credential)
        if (body := await self._fetch(request, _SMALL_BYTES)) is not None:
            return await asyncio.to_thread(_charge, task, call, body)
        async with self._reading_a_large_one:
            body = await self._fetch(request, LARGEST_READ_BYTES)
            return await asyncio.to_thread(_charge, task, call, body or b"")

    async def _fetch(self, request: Outgoing, largest_bytes: int) -> bytes | None:
        async with asyncio.timeout(_ANSWER_SECONDS):
            with await self._connections.send(request) as answer:
                return await answer.body(largest_bytes) if 200 <= answer.status < 300 else b""


def _charge(task: Task, call: A2aCall, body: bytes) -> bool:
    result = read_answer(body, call.dialect)
    if not (isinstance(result, Result) and result.shape is Shape.TASK):
        logger.warning("poll brought no task", operation_key=task.turns[-1].operation_key)
        return False
    tokenizer = vocabularies.tokenizer(task.turns[-1].tariff.model)
    meter = TurnMeter(service, task.owner, call, task, tokenizer)
    meter.see(result)
    meter.save()
    return meter.progress.stopped


def _get_task(task: Task) -> tuple[A2aCall, Outgoing]:
    """In the dialect that the caller used, which the agent is known to speak. It has no URL yet."""
    dialect, tenant = Dialect(task.turns[-1].dialect), task.turns[-1].tenant
    headers = {"a2a-version": dialect.version, "accept": "application/json"}
    if dialect.is_rest:
        path, request = task_path(dialect, tenant, task.id), Outgoing("GET", "", headers)
    else:
        method = "GetTask" if dialect is Dialect.JSONRPC else "tasks/get"
        params = {"id": task.id, "tenant": tenant} if tenant else {"id": task.id}
        body = dump({"jsonrpc": "2.0", "id": "poll", "method": method, "params": params})
        path, request = (
            "",
            Outgoing("POST", "", headers | {"content-type": "application/json"}, body),
        )
    return A2aCall(CallKind.GET, dialect, path, tenant, task.id), request
