"""Simulates and checks many seeds: python -m tests.simulation.soak --seeds N"""

import argparse
import sys
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.simulation.checker.promises import Broken
from tests.simulation.checker.verdict import check
from tests.simulation.workload import simulate

_SEEDS_PER_TASK = 20
_PROGRESS_EVERY = 1000


def examine(seed):
    """What happened in the run, counted, and what went wrong, if anything did."""
    try:
        history = simulate(seed)
        check(history)
    except Broken as broken:
        return Counter(), str(broken)
    except Exception:
        return Counter(), traceback.format_exc()
    entries = sum(map(len, history.journals.values()))
    return Counter({"calls": len(history.calls), "entries": entries, **history.faults}), None


def show(seed):
    history = simulate(seed)
    print(f"Seed {seed}, with faults {history.faults}")
    for call in history.calls:
        print(
            f"{call.began_ms:8.1f} to {call.ended_ms:8.1f} ms  {call.by} {call.kind} "
            f"{call.budget} {call.asked}: {call.answer.get('decision', call.outcome)}"
        )
    for journal in history.journals.values():
        print(b"\n".join(journal).decode())


def _positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main(arguments=None):
    parser = argparse.ArgumentParser("python -m tests.simulation.soak", description=__doc__)
    parser.add_argument("--seeds", type=_positive, required=True, help="how many to run")
    parser.add_argument("--first", type=int, default=0, help="the first seed (default: 0)")
    parser.add_argument("--jobs", type=_positive, help="processes (default: one for each core)")
    parser.add_argument("--show", action="store_true", help="print every call and journal entry")
    options = parser.parse_args(arguments)
    seeds = range(options.first, options.first + options.seeds)

    totals, failed = Counter(), []
    with ProcessPoolExecutor(options.jobs) as pool:
        results = pool.map(examine, seeds, chunksize=_SEEDS_PER_TASK)
        for done, (seed, (counts, failure)) in enumerate(zip(seeds, results, strict=True), 1):
            totals += counts
            if options.show:
                show(seed)
            if failure:
                failed.append(seed)
                print(f"Seed {seed} failed. {failure}", flush=True)
            if done % _PROGRESS_EVERY == 0:
                print(f"{done} of {len(seeds)} seeds", file=sys.stderr)
    print(", ".join(f"{name}: {number}" for name, number in totals.most_common()))
    print(f"Simulated seeds {seeds[0]} to {seeds[-1]}: {len(failed)} failed")
    if failed:
        print(f"To see one: {parser.prog} --seeds 1 --first {failed[0]} --show")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
