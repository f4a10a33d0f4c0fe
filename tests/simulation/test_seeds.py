import ast
from collections import Counter
from pathlib import Path

from tests.simulation import soak
from tests.simulation.faults import CHANCES
from tests.simulation.runs import simulate

SEEDS = 200
PATHS = {
    *(f"entry: {kind}" for kind in ("decision", "observation", "refund", "sub_budget")),
    *(f"entry: {kind}" for kind in ("terms", "member_limit", "period", "closed")),
    *(f"authorize: {outcome}" for outcome in ("unknown", "killed", "forbidden", "key_reused")),
    *(f"authorize: {outcome}" for outcome in ("no_room", "lapsed", "suspended")),
    *(f"delegate: {outcome}" for outcome in ("no_room", "forbidden", "budget_closed")),
    *(f"claim: {outcome}" for outcome in ("lapsed", "suspended", "already_claimed")),
    *(f"observe: {outcome}" for outcome in ("already_claimed", "forbidden")),
    *(f"change: {outcome}" for outcome in ("limit_fixed", "terms_changed", "exceeds_delegation")),
    *(f"full: per {per}" for per in (None, "customer", "agent", "resource", "request")),
    *(f"{reason} by an ancestor" for reason in ("over_limit", "frozen", "expired")),
    *(f"verdict: {verdict}" for verdict in ("approve", "reject", "timeout")),
    *(f"review: {outcome}" for outcome in ("forbidden", "already_reviewed", "lapsed")),
    *(f"{call}: awaiting_approval" for call in ("authorize", "claim")),
    "approval_required by itself",
    "set_members: unknown",
    "label_missing by itself",
    "full: calls",
    "full: a member's own limit",
    "permit that a watching limit would deny",
    "permit after a wait for reports",
    "delegation held on a named limit",
    "decisions in a group",
    "several periods",
    "claim within the grace",
    "late spend on the own limit",
    "late spend on a named limit",
    "limit changed",
    "limit added again",
    "settlement after its limit was removed",
    "closed budget frozen",
    "closed by the sweep",
    "closed: ancestor_closed",
    "ended with its period",
}


def test_every_promise_is_kept_under_every_fault_and_on_every_path():
    counts, paths = Counter(), set()

    for seed in range(SEEDS):
        run = soak.examine(seed)
        assert run.failure is None, f"Seed {seed}: {run.failure}"
        counts += run.counts
        paths |= run.paths

    assert CHANCES.keys() - counts.keys() == set()
    assert PATHS - paths == set()
    assert counts["runs audited"] >= SEEDS // 5


def test_a_seed_replays_one_run_exactly():
    first, again, other = simulate(7), simulate(7), simulate(8)

    assert first == again
    assert first.journals != other.journals


def test_the_checker_imports_nothing_from_the_product():
    files = list(Path(__file__).with_name("checker").rglob("*.py"))
    nodes = [node for path in files for node in ast.walk(ast.parse(path.read_text()))]
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {name.name for node in nodes if isinstance(node, ast.Import) for name in node.names}

    ours = {name for name in modules if name.startswith(("earmark", "tests"))}
    assert ours
    assert all(name.startswith("tests.simulation.checker") for name in ours)
