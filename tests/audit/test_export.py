"""`earmark export` against the running service."""

import json
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from functools import partial

import pytest

from earmark import AwaitingApproval, Limit
from earmark.service.runtime import Service
from earmark.service.settlements import settle
from earmark.store import items, layout
from earmark.store.books import read_operations
from tests.api.helpers import eventually
from tests.audit.desk import codes, run
from tests.benchmarks.filling import add_budget
from tests.client.network import Fault
from tests.client.scene import CALL, unique


@pytest.fixture
def earmark(stack, people):
    return partial(run, EARMARK_URL=stack.url, EARMARK_KEY=people.secrets["auditor"])


@pytest.fixture
def audit(earmark, tmp_path_factory):
    key = tmp_path_factory.mktemp("kept") / "key.pem"
    key.write_text(earmark("public-key").stdout)

    def report(*arguments):
        return json.loads(run("audit", *arguments, "--public-key", key, "--json").stdout)

    return report


@pytest.fixture(scope="module")
def long(stack):
    add_budget(stack.store, name := unique("long"), changes=2499)
    return name


def test_exports_are_sound_while_traffic_goes_on(earmark, audit, people, budget, tmp_path):
    stop, receipts = threading.Event(), []

    def spend():
        while not stop.is_set():
            permit = people.agent.authorize(budget, 1, **CALL)
            people.observer.occurred(budget, permit.operation_key)
            receipts.append(permit.receipt)

    (traffic := threading.Thread(target=spend)).start()
    try:
        for name in ("older", "newer"):
            seen = len(receipts)
            eventually(lambda seen=seen: len(receipts) > seen + 2)
            kept = receipts[-1]
            assert earmark("export", budget, "--out", tmp_path / name).exit_code == 0
    finally:
        stop.set()
        traffic.join()

    report = audit(tmp_path / "newer", "--since", tmp_path / "older", "--receipt", kept)
    assert (report["sound"], len(report["receipts"])) == (True, 1)
    assert "only added to" in report["notes"][0]


def test_an_export_is_of_format_2_and_has_members_and_claims(earmark, audit, people, tmp_path):
    limits = [Limit("daily", "1 USD", every="day", per="customer")]
    budget = people.admin.create_budget(unique("b"), "10 USD", limits=limits).id
    people.admin.set_member_limit(budget, "daily", "acme", "2 USD")
    permit = people.agent.authorize(budget, "1.50 USD", labels={"customer": "acme"}, **CALL)
    people.observer.claim(budget, permit.operation_key)
    people.admin.occurred(budget, permit.operation_key)
    eventually(lambda: people.admin.budget(budget).consumed)

    earmark("export", budget, "--out", out := tmp_path / "journal")

    *_, observation, last = map(json.loads, out.read_bytes().splitlines())
    report = audit(out)
    assert last.keys() == {"payloadType", "payload", "signatures"}
    assert last["payloadType"] == "application/vnd.earmark.checkpoint.v2+json"
    assert (report["sound"], observation["claimant"]) == (True, "till")
    assert report["journals"][0]["limits"][0]["consumed"] == 1_500_000


def test_a_report_on_its_way_is_told_from_one_that_is_lost(
    stack, earmark, audit, people, budget, tmp_path
):
    child, store = f"{budget}.intern", stack.store
    people.agent.delegate(budget, "intern", 80, operation_key="fund")
    before = store.read([address := layout.operation(budget, "fund")])[address]

    def audited():
        for name in (budget, child):
            assert earmark("export", name, "--out", tmp_path / name).exit_code == 0
        return audit(tmp_path / budget, tmp_path / child)

    with stack.schedule_off(), stack.stream_paused():
        people.agent.authorize(child, 80, operation_key="work", **CALL)
        people.observer.occurred(child, "work", 900)
        settle(Service(store), child, ["work"])
        # The audit allows a quarter of a second for a commit to be written.
        time.sleep(0.3)
        waiting, reported = audited(), store.read([address])[address]
        store.put(store.ledger_table, before)
        lost = audited()
        store.put(store.ledger_table, reported)
    stack.settled()

    assert (codes(waiting), "on its way" in waiting["notes"][0]) == ([], True)
    assert [(each["code"], each["amounts"]) for each in lost["findings"]] == [
        ("missing_report", {"due": 900, "counted": 80})
    ]
    assert (codes(arrived := audited()), arrived["notes"]) == ([], [])


@pytest.mark.parametrize(
    "read_revision", [1, 2, 7], ids=["within the journal", "as a real one", "past its end"]
)
def test_an_open_hold_that_the_journal_lacks(
    stack, earmark, audit, people, budget, tmp_path, read_revision
):
    store = stack.store
    people.admin.change_budget(budget, limit=100)
    people.agent.authorize(budget, 90, operation_key="real", **CALL)
    real = read_operations(store, budget, ["real"])["real"]
    request = replace(real.request, operation_key="left-over")
    decision = replace(real.decision, read_revision=read_revision)
    left_over = replace(real, request=request, decision=decision)
    store.put(store.ledger_table, items.operation_item(budget, left_over))

    exported = earmark("export", budget, "--out", tmp_path / "journal")
    listed = [hold.operation_key for hold in people.admin.holds(budget, page_size=1)]
    store.delete(store.ledger_table, layout.operation(budget, "left-over"))

    assert sorted(listed) == ["left-over", "real"]
    (finding,) = audit(tmp_path / "journal")["findings"]
    assert (finding["code"], finding["operations"]) == ("unknown_hold", ["left-over"])
    assert "open holds that the journal lacks" in exported.stderr


def test_a_request_that_awaits_approval_is_a_known_hold(earmark, audit, people, budget, tmp_path):
    people.admin.change_budget(budget, limit=100, approval_above=10)
    with pytest.raises(AwaitingApproval):
        people.agent.authorize(budget, 90, operation_key="large", **CALL)

    earmark("export", budget, "--out", tmp_path / "journal")

    report = audit(tmp_path / "journal")
    assert report["findings"] == []
    assert [hold["operationKey"] for hold in report["journals"][0]["openHolds"]] == ["large"]


def test_a_journal_of_several_pages_is_whole(earmark, audit, long, tmp_path):
    exported = earmark("export", long, "--out", tmp_path / "journal")

    report = audit(tmp_path / "journal")
    assert (report["sound"], report["journals"][0]["entries"]) == (True, 2500)
    assert "Exporting" in exported.stderr


def test_a_failure_midway_leaves_the_earlier_file(earmark, network, long, tmp_path):
    (out := tmp_path / "journal").write_text("earlier")
    network.before = lambda seen: Fault(False, 403) if "cursor=2001" in seen.path else None

    assert earmark("export", long, "--out", out, EARMARK_URL=network.url).exit_code != 0
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(out, "earlier")]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_export_leaves_no_file(people, network, long, tmp_path, ending):
    stall = Fault(delivered=False, stalls=True)
    network.before = lambda seen: stall if "cursor=2001" in seen.path else None
    env = {"EARMARK_URL": network.url, "EARMARK_KEY": people.secrets["auditor"]}
    command = [sys.executable, "-m", "earmark", "export", long, "--out", tmp_path / "journal"]
    # A shell's background job ignores Ctrl-C, and its children would too.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL, preexec_fn=heed) as process:
        eventually(lambda: any("cursor=2001" in seen.path for seen in network.seen))
        assert list(tmp_path.iterdir())
        process.send_signal(ending)
        eventually(lambda: not list(tmp_path.iterdir()))
        process.kill()


def test_an_export_replaces_only_one_that_it_extends(earmark, people, budget, long, tmp_path):
    out = tmp_path / "journal"
    earmark("export", budget, "--out", out)
    people.agent.authorize(budget, 1, **CALL)

    assert earmark("export", budget, "--out", out).exit_code == 0
    assert earmark("export", long, "--out", out).exit_code == 2
    assert len(out.read_text().splitlines()) == 3
    assert earmark("export", long, "--out", out, "--force").exit_code == 0
