"""Plays recorded exchanges through both the transport and the proxy, and compares their reports.

    python -m tests.proxy.replaying FILE...

The files are those of `earmark replay`. Nothing is sent to an exchange's own URL.
"""

import re
import sys
from base64 import b64decode
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

import httpx2

from earmark import Client
from earmark.cli.gateway import replay
from earmark.integrations.llm import BudgetTransport
from earmark.local import Stack
from earmark.metering import LlmMeter, references
from earmark.metering.endpoints import endpoint_at
from earmark.relay.documents import load_answer
from earmark.store.belongings import Belonging, belonging_put
from earmark.store.commit import put_all
from earmark.store.owners import Owner
from tests.api.helpers import unique
from tests.proxy import provider as providers
from tests.proxy.calling import DOLLAR, UNIT, Caller

_ENDPOINT = re.compile(r"/(model/.*|(deployments/[^/]+/)?(chat/completions|[a-z]+(/compact)?))$")
_PLENTY, _CEILING = 10**6 * DOLLAR, 2 * DOLLAR
# A provider that the price tables do not know is registered only with a price of its own.
_ANY_PRICE = {"unused": {"input_mtok": 1, "output_mtok": 1}}


def reports(admin, budget):
    seen = (entry.model_dump() for entry in admin.journal(budget) if entry.kind == "observation")
    return [(entry["effect"], entry.get("amount")) for entry in seen]


def compare(stack, admin, http, provider, exchange):
    """What the transport and the proxy each reported, and the proxy's answer."""
    asked, url, options = replay._bytes(exchange.request), urlsplit(exchange.url), exchange.options
    encoded, headers = exchange.response_base64, {"content-type": exchange.content_type}
    said = replay._bytes(exchange.response) if encoded is None else b64decode(encoded)

    budget = admin.create_budget(unique(), _PLENTY, unit=UNIT).id
    recording = httpx2.MockTransport(
        lambda _: httpx2.Response(exchange.status, headers=headers, content=said)
    )
    settings = {"ceiling": _CEILING, "provider": options.provider, "prices": options.prices}
    with Client(stack.url, admin.create_key("both", ["agent", "observer"], budget).secret) as own:
        transport = BudgetTransport(own, budget, transport=recording, **settings)
        with httpx2.Client(transport=transport) as direct:
            direct.post(exchange.url, content=asked)

    site = LlmMeter(options.provider).catalog.site(url.hostname, url.path, endpoint_at(url.path))
    at = _ENDPOINT.search(url.path).start()
    settings |= {"provider": site.provider or "other", "prices": options.prices or _ANY_PRICE}
    caller = Caller(
        stack, admin, http, "", limit=_PLENTY, url=provider.url + url.path[:at], **settings
    )
    # The recording's earlier calls are not played, so the caller is given what they stored.
    owner = Owner(caller.upstream, caller.budget, "planner")
    for _, stored_id in references(load_answer(asked) or {}):
        put_all(stack.store, [belonging_put(owner, stored_id, Belonging())])
    provider.answers(said, status=exchange.status, headers=headers)
    answer = caller.post(asked, f"{url.path[at:]}?{url.query}")

    stack.settled(60)
    return reports(admin, budget), reports(admin, caller.budget), answer


def main():
    counts = Counter()
    with (
        Stack(gateway_port=0, sweep_seconds=None) as stack,
        Client(stack.url, stack.admin_key) as admin,
        providers.running() as provider,
        httpx2.Client(timeout=60, trust_env=False) as http,
    ):
        for path in map(Path, sys.argv[1:]):
            for line, exchange in replay._exchanges(path):
                direct, proxied, answer = compare(stack, admin, http, provider, exchange)
                counts["differ" if direct != proxied else "same" if direct else "no report"] += 1
                if direct != proxied:
                    print(f"{path.name}:{line}: {direct} and {proxied}: {answer.text[:200]}")
    print(dict(counts))
    sys.exit(bool(counts["differ"]))


if __name__ == "__main__":
    main()
