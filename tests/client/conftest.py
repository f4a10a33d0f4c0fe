import asyncio
import inspect
from contextlib import ExitStack

import pytest

from earmark import AsyncClient, Client, Retry
from tests.client.scene import budget, dead_url, network, people  # noqa: F401

QUICK = Retry(attempts=3, first_wait=0.001)


class Awaited:
    """An AsyncClient whose calls are run to their end, so that one test covers both clients."""

    def __init__(self, client, runner):
        self._client, self._runner = client, runner

    def __getattr__(self, name):
        def call(*arguments, **options):
            result = getattr(self._client, name)(*arguments, **options)
            if inspect.isasyncgen(result):
                return self._runner.run(_collected(result))
            return self._runner.run(result)

        return call


async def _collected(items):
    return [item async for item in items]


@pytest.fixture(params=["sync", "async"])
def connect(request, people, network):  # noqa: F811
    """Makes a client for a role or a secret. Its requests cross `network`."""
    with ExitStack() as cleanup:

        def connect(who, url=network.url, retry=QUICK, **options):
            key = people.secrets.get(who, who)
            if request.param == "sync":
                return cleanup.enter_context(Client(url, key, retry=retry, **options))
            runner = cleanup.enter_context(asyncio.Runner())
            client = AsyncClient(url, key, retry=retry, **options)
            cleanup.callback(lambda: runner.run(client.aclose()))
            return Awaited(client, runner)

        yield connect
