"""What one authorization costs as holds and members pile up, beside its two store calls."""

import time
from dataclasses import replace
from itertools import count
from statistics import median

from earmark.ledger.budget import MemberKey
from earmark.local import Stack
from earmark.service import authorizations, budgets
from earmark.service.runtime import Service
from earmark.store import backups, items
from earmark.store.books import read_members
from earmark.store.connection import Store
from earmark.wire.requests import Authorization, NewBudget
from tests.benchmarks.filling import UNIT, add_budget, add_sub_budget
from tests.store.helpers import ADMIN, AGENT

ROUNDS = 300
MOST_TRIPS = 2
_KEYS = count()
LIMITS = [
    {"name": "team", "per": "team", "period": {"every": "month"}},
    {"name": "month", "per": "customer", "period": {"every": "month"}},
    {"name": "day", "per": "customer", "period": {"every": "day"}},
    {"name": "run", "per": "run"},
    {"name": "agent", "per": "agent", "period": {"every": "hour"}},
    {"name": "tool", "per": "resource"},
    {"name": "loop", "per": "request", "counts": "calls", "period": {"every": "minute"}},
    {"name": "rate", "counts": "calls", "period": {"every": "minute"}},
]


class Recording:
    """A client that keeps the calls made through it, and the time that they took."""

    def __init__(self, client):
        self._client, self.calls, self.seconds, self.cpu = client, 0, 0, 0

    def __getattr__(self, name):
        def call(**request):
            started, cpu = time.perf_counter(), time.process_time()
            answer = getattr(self._client, name)(**request)
            self.seconds += time.perf_counter() - started
            self.cpu += time.process_time() - cpu
            self.calls += 1
            return answer

        return call


def add_company(store, budget_id, customers):
    """One customer spends, and the others are copies of it."""
    limits = [limit | {"limit": 10**9} for limit in LIMITS]
    new = NewBudget(id=budget_id, unit=UNIT, limit=10**9, limits=limits)
    budgets.create(Service(store), ADMIN, new)
    authorize(store, budget_id, 1)
    (first,) = read_members(store, [MemberKey(budget_id, "customer", "c0")])
    keys = (first.key._replace(value=f"c{number}") for number in range(1, customers))
    backups.copy(store, (items.member_item(replace(first, key=key)) for key in keys))


def authorize(store, budget_id, customers=0):
    """Round trips, then in ms: the whole, the store's calls, and the CPU outside those."""
    client = Recording(store.client)
    service = Service(Store(client, store.ledger_table, store.inbox_table))
    body = {"amount": 1, "unit": UNIT, "action": "call", "resource": "tool:search"}
    if customers:
        customer = f"c{next(_KEYS) * 7919 % customers}"
        body["labels"] = {"team": "support", "customer": customer, "run": f"r{next(_KEYS)}"}
    started, cpu = time.perf_counter(), time.process_time()
    asked = Authorization(operation_key=f"k{next(_KEYS)}", **body)
    assert authorizations.authorize(service, budget_id, AGENT, asked).operation.permitted
    whole, own = time.perf_counter() - started, time.process_time() - cpu - client.cpu
    return client.calls, 1000 * whole, 1000 * client.seconds, 1000 * own


def main():
    with Stack(sweep_seconds=None) as stack:
        store, deep = stack.store, "deep"
        add_budget(store, "few", holds=10)
        add_budget(store, "many", holds=10_000)
        add_budget(store, deep)
        for _ in range(5):
            add_sub_budget(store, deep, "sub")
            deep += ".sub"
        cases = {"10 open holds": ["few"], "10,000 open holds": ["many"], "5 levels down": [deep]}
        for customers in (10, 100_000):
            add_company(store, f"company-{customers}", customers)
            cases[f"8 limits, {customers:,} members"] = [f"company-{customers}", customers]
        rounds = [[authorize(store, *case) for case in cases.values()] for _ in range(ROUNDS)]
    print(f"{'Median ms':28}{'trips':>6}{'whole':>8}{'store':>8}{'own CPU':>9}{'whole/store':>13}")
    for name, samples in zip(cases, zip(*rounds, strict=True), strict=True):
        trips, *times = zip(*samples, strict=True)
        whole, stored, own = map(median, times)
        verdict = "meets" if max(trips) <= MOST_TRIPS else "MISSES"
        print(
            f"{name:28}{max(trips):6}{whole:8.2f}{stored:8.2f}{own:9.2f}{whole / stored:13.2f}"
            f"  {verdict}"
        )


if __name__ == "__main__":
    main()
