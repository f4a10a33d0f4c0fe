"""Whatever the ledger really writes is sound, and the replay arrives at the ledger's totals."""

import json
import random
import subprocess
import sys
from pathlib import Path

import pytest

from earmark.definitions import MAX_AMOUNT, MAX_TOTAL
from tests.audit.desk import run
from tests.audit.histories import DAY_MS, HOUR_MS, History, eventful, forged, lost_reply
from tests.simulation.histories import journals

FIXTURES = Path(__file__).parent / "fixtures"
KINDS = {"created", "terms", "closed", "period", "decision", "observation", "sub_budget", "refund"}


def test_the_simulators_families_of_journals_are_sound(desk):
    kinds = set()
    for seed in range(40):
        family = journals(seed).values()
        kinds |= {json.loads(entry)["kind"] for entries in family for entry in entries}

        report = desk.audit(*map(desk.export, family))

        assert (report["findings"], report["notes"]) == ([], []), seed
    assert kinds >= KINDS


def test_an_export_of_format_1_keeps_auditing(desk):
    report = desk.audit(FIXTURES / "format-1.jsonl", key=FIXTURES / "format-1.pem")

    (journal,) = report["journals"]
    assert report["sound"]
    assert journal["totals"] == {"limit": 60_000, "consumed": 1400, "reserved": 50}
    lines = (FIXTURES / "format-1.jsonl").read_bytes().splitlines()
    assert {json.loads(line)["kind"] for line in lines[:-1]} == KINDS


def test_exports_of_format_2_keep_auditing(desk):
    exports = sorted((FIXTURES / "format-2").glob("*.jsonl"))

    report = desk.audit(*exports, key=FIXTURES / "format-2" / "key.pem")

    assert (report["sound"], report["underOldRules"], report["notes"]) == (True, [], [])
    team, _ = report["journals"]
    assert [limit["name"] for limit in team["limits"]] == ["daily", "brake", "models", "trial"]
    assert team["limits"][-1]["reserved"] == 610
    lines = exports[-1].read_bytes().splitlines()
    assert {json.loads(line)["kind"] for line in lines[:-1]} == {*KINDS, "member_limit"}


def test_an_export_with_approvals_keeps_auditing(desk):
    folder = FIXTURES / "format-2-approvals"

    report = desk.audit(folder / "team.jsonl", key=folder / "key.pem")

    assert report["sound"]
    assert report["journals"][0]["totals"] == {"limit": 5000, "consumed": 0, "reserved": 702}


def test_open_holds_and_flagged_operations_are_listed(desk):
    path = desk.export(eventful()[0].entries)

    (journal,) = desk.audit(path)["journals"]
    text = run("audit", path, "--public-key", desk.key).stdout

    holds = {hold["operationKey"]: hold["reserved"] for hold in journal["openHolds"]}
    assert holds == {"d": 100, "e": 200, "f": 300, "h": 50}
    assert {each["operationKey"]: each["flags"] for each in journal["flagged"]} == {
        "a": ["overrun"],
        "b": ["overrun"],
        "too-much": ["unauthorized"],
        "g": ["self_reported"],
    }
    assert "4 open holds:" in text
    assert "4 flagged operations:" in text
    assert "That observers saw every effect" in text
    assert text.endswith("Sound: no findings.\n")


def test_totals_past_what_json_can_carry_are_sound(desk):
    history = History(limit=MAX_AMOUNT)
    for number in range(11):
        history.ask(f"k{number}", 1)
    for number in range(10):
        history.observe(f"k{number}", "occurred", MAX_AMOUNT)
    history.ask("denied", 1)

    assert (
        desk.audit(desk.export(history.entries))["journals"][0]["totals"]["consumed"] == MAX_TOTAL
    )
    history.refund("k0", MAX_AMOUNT).refund("k1", 5)
    report = desk.audit(desk.export(history.entries))
    assert report["sound"]
    assert report["journals"][0]["totals"]["consumed"] == 9 * MAX_AMOUNT - 5


def test_a_late_charge_is_refunded_only_in_the_period_that_paid_it(desk):
    history = History(every="day").ask("a", 100).wait(DAY_MS).observe("a", "occurred", 180)
    history.refund("a", 30, "first").ask("b", 10).observe("b", "occurred")
    assert desk.audit(desk.export(history.entries))["journals"][0]["totals"]["consumed"] == 60

    history.wait(DAY_MS).ask("c", 7).observe("c", "occurred").refund("a", 150, "second")
    report = desk.audit(desk.export(history.entries))

    assert report["sound"]
    assert report["journals"][0]["totals"]["consumed"] == 7


@pytest.mark.parametrize(
    "zone",
    ["UTC", "Asia/Kathmandu", "Australia/Lord_Howe", "America/Havana", "America/Santiago"],
)
@pytest.mark.parametrize(
    ("every", "step_ms"),
    [("hour", HOUR_MS), ("day", DAY_MS), ("week", 7 * DAY_MS), ("month", 30 * DAY_MS)],
)
def test_periods_are_sound_across_changes_of_the_clock(desk, zone, every, step_ms):
    chance = random.Random(zone)
    # Lord Howe's clocks move by half an hour on these days, and Santiago's at midnight in April.
    for start in ("2030-04-06T11:00:00Z", "2030-10-05T11:00:00Z"):
        history = History(every=every, zone=zone, start=start)
        for number in range(40):
            history.wait(chance.randrange(step_ms)).ask(f"k{number}", 1)

        assert desk.audit(desk.export(history.entries))["findings"] == []


def test_members_that_a_later_service_adds_are_covered_but_not_refused(desk):
    assert desk.audit(desk.export(forged(lost_reply(), 5, {"traceId": "abc"})))["sound"]


def test_the_audit_loads_no_ledger_and_nothing_that_could_reach_a_network(desk):
    path = desk.export(lost_reply().entries)
    program = (
        "import sys; from earmark.cli.main import main\n"
        "code = main(sys.argv[1:], standalone_mode=False)\n"
        "import earmark.audit.records.sets, earmark.audit.records.writing\n"
        "print(code, *sys.modules)"
    )
    command = [sys.executable, "-c", program, "audit", path, "--public-key", desk.key]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout

    code, *loaded = output.splitlines()[-1].split()
    assert code == "0"
    assert "earmark.audit.journals.replay" in loaded
    barred = ("earmark.ledger", "earmark.store", "earmark.service", "boto", "moto", "httpx")
    assert [name for name in loaded if name.startswith(barred)] == []
