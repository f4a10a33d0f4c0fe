"""Finding old holds, and resolving those that were meant and no others."""

import os
import pty
import subprocess
import sys
from contextlib import contextmanager

import pytest

from earmark.cli.resolve import resolution
from tests.benchmarks.filling import PRICE, add_budget, add_sub_budget
from tests.client.network import Fault
from tests.client.scene import CALL, unique

HOURS = 3600
NONE = "--as none --reason 'the tool was down'"


@pytest.fixture
def old(stack, people):
    """A budget with hold-0 to hold-2 from two hours ago, and a hold `fresh`."""
    add_budget(stack.store, name := unique("old"), holds=3, age_seconds=2 * HOURS)
    people.agent.authorize(name, "1 USD", operation_key="fresh", action="call", resource="llm:x")
    return name


@pytest.fixture
def held(people):
    return lambda budget: [hold.operation_key for hold in people.admin.holds(budget)]


def keys(documents):
    return [each["operationKey"] for each in documents]


def test_holds_are_listed_oldest_first_with_their_sum(earmark, old):
    listed = earmark(f"holds {old}")

    assert listed.lines[1] == f"{old} hold-0 2h 0m 0.40 USD filler tool:search - -"
    assert listed.stderr == "4 holds (2.20 USD).\n"
    for only, count in [("", 4), ("--older-than 1h", 3), ("--older-than 3h", 0)]:
        assert len(earmark(f"holds {old} {only} --json").json) == count
    for only in ("--agent scout", "--resource llm:x", "--resource 'llm:*'"):
        assert keys(earmark(f"holds {old} {only} --json").json) == ["fresh"]
    assert earmark(f"holds {old} --resource llm --json").json == []


def test_with_no_budget_every_one_in_scope_is_searched(earmark, stack, people, old):
    add_budget(stack.store, root := unique("root"), holds=1, age_seconds=5 * HOURS)
    add_sub_budget(stack.store, root, "helper", holds=1, age_seconds=4 * HOURS)
    operator = people.admin.create_key("night shift", ["auditor", "observer"], root).secret

    every = earmark("holds --json", operator).json
    aged = earmark("holds --older-than 1h --json", operator).json

    assert sorted(keys(every)) == ["helper", "hold-0", "hold-0"]
    assert aged == every
    earmark(f"resolve {root} helper {NONE}", exits=8)
    earmark(f"resolve --all-budgets --older-than 1h {NONE} --yes", operator)
    assert keys(earmark("holds --json", operator).json) == ["helper"]
    assert people.admin.budget(old).reserved == 2_200_000


def test_an_abandoned_sub_budget_is_listed_with_the_way_to_end_it(earmark, stack, people):
    add_budget(stack.store, root := unique("root"), age_seconds=5 * HOURS)
    add_sub_budget(stack.store, root, "helper", age_seconds=4 * HOURS)

    listed = earmark(f"holds {root} --older-than 1h")
    left = earmark(f"resolve {root} --older-than 1h {NONE} --yes")

    assert listed.lines[1].endswith("sub-budget")
    assert people.admin.budget(f"{root}.helper").status == "active"
    advice = f"budgets close {root}.helper"
    assert advice in listed.stderr
    assert advice in left.stderr
    earmark(advice)
    assert people.admin.wait_until_settled(root, "helper").state == "released"


def test_a_hold_of_a_past_period_is_found_though_nothing_is_reserved(earmark, stack, people):
    add_budget(stack.store, name := unique("daily"), holds=1, every="day", age_seconds=48 * HOURS)
    reader = people.admin.create_key("reader", "auditor", name).secret

    assert people.admin.budget(name).reserved == 0
    assert keys(earmark("holds --older-than 1d --json", reader).json) == ["hold-0"]


def test_an_observer_is_told_to_name_a_budget(earmark):
    assert "Name a budget" in earmark("holds", "observer", exits=6).stderr


def test_old_holds_are_freed_and_the_reason_is_journalled(earmark, people, old, held):
    done = earmark(f"resolve {old} --older-than 1h {NONE} --yes")

    assert done.stdout == "Resolved 3 holds (1.20 USD) as none.\n"
    assert (held(old), people.admin.budget(old).reserved) == (["fresh"], 1_000_000)
    entries = earmark(f"journal {old} --last 3 --json").json
    assert [(entry["observer"], entry["evidence"]) for entry in entries] == [
        ("olivia", {"reason": "the tool was down"})
    ] * 3
    assert "nothing to resolve" in earmark(f"resolve {old} --older-than 1h {NONE} --yes").stdout


def test_many_holds_are_counted_as_spent(earmark, stack, people):
    add_budget(stack.store, name := unique("b"), holds=25, age_seconds=HOURS)

    done = earmark(f"resolve {name} --older-than 1m --as occurred --reason billed -y --json").json

    assert (len(done["resolved"]), done["error"]) == (25, None)
    assert people.admin.budget(name).consumed == 25 * PRICE


def test_one_hold_is_resolved_at_its_real_cost_and_once(earmark, people, old):
    line = f"resolve {old} hold-1 --as occurred --reason 'invoice 17' --amount"

    assert "as occurred, for 0.31 USD" in earmark(f"{line} '0.31 USD'").stdout
    assert "Left 1 alone: already consumed" in earmark(f"{line} '0.31 USD'").stderr
    earmark(f"{line} '0.50 USD'", exits=8)
    assert people.admin.budget(old).consumed == 310_000


@pytest.mark.parametrize(
    ("line", "code"),
    [
        (f"{{b}} {NONE} --yes", 2),
        (f"{{b}} --agent filler {NONE} --yes", 2),
        (f"--older-than 1h {NONE} --yes", 2),
        (f"'' --older-than 1h {NONE} --yes", 2),
        (f"{{b}} --all-budgets --older-than 1h {NONE} --yes", 2),
        (f"{{b}} hold-0 --older-than 1h {NONE} --yes", 2),
        (f"{{b}} --older-than 1 {NONE} --yes", 2),
        (f"{{b}} --older-than 1h {NONE}", 2),
        (f"{{b}} --older-than 1h {NONE} --dry-run --yes", 0),
        (f"{{b}} --older-than 1h --agent '' {NONE} --yes", 0),
        (f"{{b}} --older-than 1h --resource '' {NONE} --yes", 0),
        (f"{{b}} hold-0 hold-9 {NONE}", 7),
        ("{b} hold-0 --as none", 2),
        ("{b} hold-0 --as none --reason ' '", 2),
        ("{b} hold-0 --reason why", 2),
        (f"{{b}} hold-0 {NONE} --amount '1 USD'", 2),
        ("{b} hold-0 hold-1 --as occurred --reason why --amount '1 USD'", 2),
        ("{b} hold-0 --as occurred --reason why --amount 1", 2),
    ],
)
def test_nothing_is_reported_unless_it_was_clearly_meant(earmark, network, old, line, code):
    earmark("resolve " + line.format(b=old), exits=code, url=network.url)

    assert {seen.method for seen in network.seen} <= {"GET"}


def test_a_dry_run_lists_what_would_be_resolved(earmark, old):
    line = f"resolve {old} --older-than 1h {NONE} --dry-run"

    assert keys(earmark(f"{line} --json").json["wouldResolve"]) == ["hold-0", "hold-1", "hold-2"]
    assert earmark(line).stdout == earmark(f"holds {old} --older-than 1h").stdout


def test_a_claimed_hold_is_freed_only_on_request(earmark, people, old, held):
    people.observer.claim(old, "hold-1")

    assert "--include-claimed" in earmark(f"resolve {old} hold-0 hold-1 {NONE}", exits=8).stderr
    done = earmark(f"resolve {old} --older-than 1h {NONE} --yes --json").json
    assert (keys(done["skipped"]), held(old)) == (["hold-1"], ["hold-1", "fresh"])

    earmark(f"resolve {old} hold-1 {NONE} --include-claimed")
    assert held(old) == ["fresh"]


def test_a_report_that_awaits_settlement_is_not_contradicted(
    earmark, stack, people, old, monkeypatch
):
    monkeypatch.setattr(resolution, "PATIENCE_S", 0)
    with stack.schedule_off(), stack.stream_paused():
        people.observer.occurred(old, "hold-0")
        people.observer.unknown(old, "hold-1")
        done = earmark(f"resolve {old} --older-than 1h {NONE} --yes --json", exits=9).json

    assert (keys(done["skipped"]), keys(done["resolved"])) == (["hold-0"], ["hold-1", "hold-2"])
    assert people.admin.wait_until_settled(old, "hold-0").flags == []


@pytest.mark.usefixtures("no_waits")
def test_a_run_that_fails_part_way_says_so_and_can_be_repeated(earmark, network, old, held):
    network.before = lambda seen: Fault(False, 503) if "hold-2/obs" in seen.path else None
    line = f"resolve {old} hold-0 hold-1 hold-2 {NONE}"

    assert "2 of 3 reports are stored" in earmark(line, exits=4, url=network.url).stderr

    assert "Resolved 1 hold" in earmark(line).stdout
    assert "hold-2" not in held(old)


def test_an_agent_cannot_resolve_its_own_holds(earmark, people, old):
    earmark(f"resolve {old} fresh {NONE}", "agent", exits=6)

    assert people.admin.operation(old, "fresh").observations == []


@contextmanager
def asked_on_a_terminal(stack, budget, answer):
    keyboard, terminal = pty.openpty()
    line = ["resolve", budget, "--older-than", "0s", "--as", "none", "--reason", "gone"]
    with subprocess.Popen(
        [sys.executable, "-m", "earmark", *line],
        env=os.environ | {"EARMARK_URL": stack.url, "EARMARK_KEY": stack.admin_key},
        stdin=terminal,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as command:
        question = b""
        while b"[y/N]" not in question and (more := command.stdout.read1()):
            question += more
        try:
            yield question.decode()
        finally:
            os.write(keyboard, answer)
            command.communicate()
    os.close(keyboard)
    os.close(terminal)


def test_enter_alone_answers_no(stack, people, old):
    with asked_on_a_terminal(stack, old, b"\n") as question:
        assert "Free 4 holds (2.20 USD)?" in question

    assert [hold.observations for hold in people.admin.holds(old)] == [[]] * 4


def test_yes_covers_only_the_holds_that_were_shown_and_are_unchanged(stack, people, old, held):
    with asked_on_a_terminal(stack, old, b"y\n"):
        people.agent.authorize(old, "1 USD", operation_key="later", **CALL)
        people.observer.claim(old, "hold-0")
        people.observer.occurred(old, "hold-1")

    assert people.admin.wait_until_settled(old, "hold-1").flags == []
    assert held(old) == ["hold-0", "later"]
