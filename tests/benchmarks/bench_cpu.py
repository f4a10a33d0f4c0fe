"""Measures the CPU that the simulator charges, on the real code and botocore.

The store is in another process, so none of its work is counted. Each cost is the least of several
rounds, which leaves out what other programs on the machine cause.
"""

import json
import os
import sys
import time
from contextlib import redirect_stdout
from dataclasses import replace
from importlib import import_module
from io import StringIO
from itertools import count
from pathlib import Path
from types import SimpleNamespace

from earmark.definitions import Effect
from earmark.ledger import observations, rules
from earmark.ledger.commands import Authorize, Settle
from earmark.local import Stack
from earmark.service import authorizations, budgets, keys
from earmark.service.commits.books import load
from earmark.service.runtime import Service
from earmark.store import commit, items, layout
from earmark.store.connection import Store
from earmark.wire.requests import Authorization, NewBudget
from tests.simulation import cpu
from tests.simulation.load import MEMBER_LIMITS
from tests.store.helpers import ADMIN, AGENT

ROOT = Path(__file__).parents[2]
ROUNDS = 25
GROUP = 48
ASKED = {"amount": 400_000, "unit": "USD/6", "action": "call", "resource": "tool:search"}
_NUMBERS = count()


def fresh_key():
    return f"{next(_NUMBERS):032x}"


def least_ms(work, prepare=lambda: ()):
    samples = []
    for _ in range(ROUNDS):
        arguments, started = prepare(), time.process_time()
        work(*arguments)
        samples.append(time.process_time() - started)
    return 1000 * min(samples)


def apply_all(book, commands):
    for command in commands:
        book = rules.apply(book, command, book.budget.at_ms)
    return book


def group_of_requests(service, budget_id):
    def one():
        labels = {"customer": fresh_key()} if budget_id == "members" else None
        asked = ASKED.values()
        return Authorize(
            authorizations.request_for(service, AGENT, fresh_key(), *asked, None, labels)
        )

    commands = [one() for _ in range(GROUP)]
    return load(service, budget_id, commands)[0], commands


def settlement(service, budget_id):
    book = apply_all(*group_of_requests(service, budget_id))
    seen = observations.observation("meter", Effect.OCCURRED, 310_000, None, 0)
    observed = {key: replace(book.operation(key), observations=(seen,)) for key in book.changed}
    return replace(book, operations=observed, entries=(), changed=()), [Settle(book.changed)]


def ledger_costs(service):
    plain, members = (
        [
            least_ms(apply_all, lambda make=make, name=name: make(service, name)) / GROUP
            for make in (group_of_requests, settlement)
        ]
        for name in ("plain", "members")
    )
    book = apply_all(*group_of_requests(service, "plain"))
    written = [items.operation_item("plain", book.operation(key)) for key in book.changed]
    return {
        "decision": plain[0],
        "posting": plain[1],
        "member": (sum(members) - sum(plain)) / 2,
        "item encoded": least_ms(lambda: commit.transaction(service.store, book)) / GROUP,
        "item decoded": least_ms(lambda: list(map(items.OPERATIONS.value, written))) / GROUP,
    }


def client_costs(service):
    store = service.store
    book = apply_all(*group_of_requests(service, "plain"))
    commit.commit(store, book)
    present = [layout.operation("plain", key) for key in book.changed]
    absent = [layout.operation("plain", fresh_key()) for _ in present]
    call = least_ms(lambda: store.read(absent[:1]))
    keys_only = least_ms(lambda: store.read(absent))

    def transaction():
        return store, commit.transaction(store, apply_all(*group_of_requests(service, "plain")))

    return {
        "call": call,
        "key sent": (keys_only - call) / GROUP,
        "item sent": (least_ms(commit.send, transaction) - call) / GROUP,
        "item received": (least_ms(lambda: store.read(present)) - keys_only) / GROUP,
    }


def request_cost(service):
    """What the handler adds to the service's own work: parsing, the answer, logs and metrics."""
    sys.path.append(str(ROOT / "functions"))
    event = json.loads((ROOT / "events/authorize.json").read_text())
    event["pathParameters"]["budget_id"] = "plain"
    event["headers"]["authorization"] = f"Bearer {keys.issue(service, 'bot', ['agent'], '*')[1]}"
    names = "function_name", "memory_limit_in_mb", "invoked_function_arn", "aws_request_id"
    context = SimpleNamespace(**dict.fromkeys(names, "benchmark"))

    def handle():
        body = json.dumps({"operationKey": fresh_key(), **ASKED})
        assert handler(event | {"body": body}, context)["statusCode"] == 201

    def decide():
        asked = Authorization(operation_key=fresh_key(), **ASKED)
        authorizations.authorize(service, "plain", AGENT, asked)

    with redirect_stdout(StringIO()):
        handler = import_module("authorize.app").handler
        return least_ms(handle) - least_ms(decide)


def main():
    with Stack(sweep_seconds=None) as stack:
        os.environ.update(
            AWS_ENDPOINT_URL=stack.aws_endpoint,
            LEDGER_TABLE=stack.store.ledger_table,
            INBOX_TABLE=stack.store.inbox_table,
            POWERTOOLS_METRICS_NAMESPACE="Earmark",
        )
        # The client that the functions use: botocore's signer over urllib3.
        service = Service(Store.from_environment())
        for name, limits in {"plain": None, "members": MEMBER_LIMITS}.items():
            new = NewBudget(id=name, unit="USD/6", limit=10**15, limits=limits)
            budgets.create(service, ADMIN, new)
        measured = ledger_costs(service) | client_costs(service)
        measured["request"] = request_cost(service)
    print(f"Milliseconds of one core. A function has {cpu.share_of_a_core():.2f} of one.")
    print(f"{'':18}{'measured':>9}{'charged':>9}")
    for name, charged_ms in cpu.COSTS_MS.items():
        print(f"{name:18}{measured[name]:9.3f}{charged_ms:9.3f}")


if __name__ == "__main__":
    main()
