import ast
from collections import Counter
from pathlib import Path

import pytest

from tests.simulation import soak
from tests.simulation.checker.evidence import Evidence
from tests.simulation.checker.verdict import check
from tests.simulation.faults import CHANCES
from tests.simulation.workload import simulate

SEEDS, AT_ONCE = 300, 50
# Every seed that has ever failed, with its cause. Tuning the service can change what a seed plays,
# so a fault in the service also has a test in tests/store.
ONCE_FAILED = {
    149: "an observation is sent again after its operation has had to forget it",
    778: "a delegation's permit can be read before its sub-budget can",
    7586: "a change that puts off an expiry is still on its way when the budget expires",
}


@pytest.mark.parametrize("first", range(0, SEEDS, AT_ONCE))
def test_every_promise_is_kept(first):
    faults = Counter()

    for seed in range(first, first + AT_ONCE):
        counts, failure = soak.examine(seed)
        assert failure is None, f"Seed {seed}: {failure}"
        faults += counts

    assert faults.keys() >= CHANCES.keys()


@pytest.mark.parametrize("seed", ONCE_FAILED)
def test_a_seed_that_once_failed(seed):
    check(simulate(seed))


def test_a_seed_replays_one_run_exactly():
    first, again, other = simulate(7), simulate(7), simulate(8)

    assert first == again
    assert first.journals != other.journals


def test_the_workload_reaches_every_kind_of_entry_and_group_commit():
    histories = [simulate(seed) for seed in range(20)]
    text = b"\n".join(line for h in histories for lines in h.journals.values() for line in lines)

    for kind in ("decision", "observation", "terms", "period", "refund", "sub_budget", "closed"):
        assert b'"kind":"%s"' % kind.encode() in text
    assert {call.outcome for h in histories for call in h.calls} >= {"unknown", "killed"}
    decisions_in_a_commit = Counter(
        (seed, replay.budget, replay.committed_ms(entry))
        for seed, history in enumerate(histories)
        for replay in Evidence(history).replays.values()
        for entry in replay.of_kind("decision")
    )
    assert max(decisions_in_a_commit.values()) > 1


def test_the_checker_imports_nothing_from_the_product():
    files = list(Path(__file__).with_name("checker").glob("*.py"))
    nodes = [node for path in files for node in ast.walk(ast.parse(path.read_text()))]
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {name.name for node in nodes if isinstance(node, ast.Import) for name in node.names}

    ours = {name for name in modules if name.startswith(("earmark", "tests"))}
    assert ours
    assert all(name.startswith("tests.simulation.checker") for name in ours)
