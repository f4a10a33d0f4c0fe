"""`earmark export` against the running service."""

import json
import signal
import subprocess
import sys
import threading
from functools import partial

import pytest

from tests.api.helpers import eventually
from tests.audit.desk import run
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
