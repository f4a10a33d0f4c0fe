"""Simulated: many clients on one budget, by group commit and by plain compare-and-set."""

import json
import os
from concurrent.futures import ProcessPoolExecutor

from tests.simulation.baseline import plain_compare_and_set
from tests.simulation.checker.verdict import check
from tests.simulation.load import Load

SEED = int(os.environ.get("SEED", "1"))
# Fewer clients get longer, so that every row rests on a thousand decisions or more.
MEASURED_MS = {1: 120_000, 5: 60_000, 10: 40_000, 50: 20_000, 200: 20_000}
SPREAD = {"20 budgets": Load.budgets, "20 sub-budgets": Load.sub_budgets}


def checked(result):
    check(result.history)
    return result._replace(history=None)


def hot(clients):
    load = Load(SEED)
    return load.run(load.budgets(1), clients, MEASURED_MS[clients])


def group_commit(clients):
    return checked(hot(clients))


def baseline(clients):
    # Not checked: it leaves callers without an answer, which the checker does not allow.
    with plain_compare_and_set():
        return hot(clients)._replace(history=None)


def spread(name):
    load = Load(SEED, warmed=True)
    return checked(load.run(SPREAD[name](load, 20), 200, 4000))


def figures(result):
    return {
        "perSecond": round(result.per_second, 1),
        "p99Ms": round(result.p99_ms),
        "missed": round(result.missed, 4),
        "unitsPerDecision": round(result.units_per_decision, 1),
        "unsettled": result.unsettled,
    }


def main():
    as_json = os.environ.get("JSON") == "1"
    with ProcessPoolExecutor() as pool:
        pairs = {n: [pool.submit(way, n) for way in (group_commit, baseline)] for n in MEASURED_MS}
        spreads = {} if as_json else {name: pool.submit(spread, name) for name in SPREAD}
        if not as_json:
            print("Simulated. The baseline's figures are in brackets.")
            print("clients  ratio  decisions/s     p99 ms         missed   units each  unsettled")
        for clients, pair in pairs.items():
            ours, base = (future.result() for future in pair)
            ratio = round(ours.per_second / base.per_second, 2)
            if as_json:
                row = {"clients": clients, "ratio": ratio, **figures(ours)}
                print(json.dumps(row | {"baseline": figures(base), "simulated": True}))
                continue
            print(
                f"{clients:7} {ratio:6.2f} {ours.per_second:7.0f} ({base.per_second:2.0f})"
                f" {ours.p99_ms:4.0f} ({base.p99_ms:4.0f}) {ours.missed:5.1%} ({base.missed:5.1%})"
                f" {ours.units_per_decision:5.0f} ({base.units_per_decision:4.0f})"
                f" {ours.unsettled:5} ({base.unsettled})"
            )
        for name, future in spreads.items():
            print(f"200 clients over {name}, on a warmed table: {figures(future.result())}")


if __name__ == "__main__":
    main()
