"""What one authorization costs as holds pile up, beside the two store calls that it has to make."""

import time
from itertools import count
from statistics import median

from earmark.local import Stack
from earmark.service import authorizing
from earmark.service.runtime import Service
from earmark.store.connection import Store
from earmark.wire.requests import Authorization
from tests.benchmarks.filling import UNIT, add_budget, add_sub_budget
from tests.store.helpers import AGENT

ROUNDS = 300
MOST_TRIPS = 2
_KEYS = count()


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


def authorize(store, budget_id):
    """Round trips, then in ms: the whole, the store's calls, and the CPU outside those."""
    client = Recording(store.client)
    service = Service(Store(client, store.ledger_table, store.inbox_table))
    body = {"amount": 1, "unit": UNIT, "action": "call", "resource": "tool:search"}
    started, cpu = time.perf_counter(), time.process_time()
    asked = Authorization(operation_key=f"k{next(_KEYS)}", **body)
    assert authorizing.authorize(service, budget_id, AGENT, asked).operation.permitted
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
        cases = {"10 open holds": "few", "10,000 open holds": "many", "5 levels down": deep}
        rounds = [[authorize(store, budget) for budget in cases.values()] for _ in range(ROUNDS)]
    print(f"{'Median ms':20}{'trips':>6}{'whole':>8}{'store':>8}{'own CPU':>9}{'whole/store':>13}")
    for name, samples in zip(cases, zip(*rounds, strict=True), strict=True):
        trips, *times = zip(*samples, strict=True)
        whole, stored, own = map(median, times)
        verdict = "meets" if max(trips) <= MOST_TRIPS else "MISSES"
        print(
            f"{name:20}{max(trips):6}{whole:8.2f}{stored:8.2f}{own:9.2f}{whole / stored:13.2f}"
            f"  {verdict}"
        )


if __name__ == "__main__":
    main()
