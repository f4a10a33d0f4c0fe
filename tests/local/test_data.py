"""`earmark dev --data`: what is there after a restart, and who else can get at it."""

import json
import os
import shutil
import signal
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path

import httpx2
import pytest
from botocore.exceptions import ClientError
from click.testing import CliRunner

from earmark import Client, Denied
from earmark.cli.main import main
from earmark.integrations.sandbox import Sandbox
from earmark.local import Stack, StackError, folder
from earmark.local.admin_key import admin_key
from earmark.local.aws import LocalAws
from earmark.local.engine.changes import stream_arn
from earmark.local.notes import Notes
from earmark.service import keys
from earmark.service.runtime import Service
from tests.api.helpers import eventually
from tests.local.running import (
    dev,
    exported,
    family,
    parents_of_live_processes,
    read_until,
    survivors,
)

CALL = {"action": "call", "resource": "tool:search"}
FORMAT_1 = Path(__file__).with_name("format_1")


def modes(data):
    return {path.name: stat.S_IMODE(path.stat().st_mode) for path in [data, *data.iterdir()]}


def latest_record(stack):
    streams = LocalAws(stack.aws_endpoint).client("dynamodbstreams")
    arn = stream_arn(stack.store.ledger_table)
    start = streams.get_shard_iterator(
        StreamArn=arn, ShardId="-" * 28, ShardIteratorType="TRIM_HORIZON"
    )
    records = streams.get_records(ShardIterator=start["ShardIterator"])["Records"]
    return records[-1]["dynamodb"]["SequenceNumber"]


def spend_until_cut_off(url, secret, name, permits):
    with (
        httpx2.Client(headers={"Authorization": f"Bearer {secret}"}, trust_env=False) as http,
        suppress(httpx2.TransportError),
    ):
        for number in count():
            body = {"operationKey": f"{name}-{number}", "amount": 1, "unit": "GBP", **CALL}
            if http.post(f"{url}/v1/budgets/busy/authorizations", json=body, timeout=30).is_success:
                permits.append(body["operationKey"])


@pytest.mark.needs("ps")
@pytest.mark.slow
def test_all_that_was_acknowledged_survives_a_kill_in_mid_call(tmp_path):
    data, permits = tmp_path / "my budgets ?#%20é" / "data", []
    with ThreadPoolExecutor(2) as pool, dev("--data", str(data)) as first:
        banner = read_until(first, "EARMARK_KEY=")
        url, secret = exported(banner, "URL"), exported(banner, "KEY")
        with Client(url, secret) as admin:
            admin.create_budget("busy", 10**6, unit="GBP")
            agent_key, public_key = admin.create_key("scout", "agent", "busy"), admin.public_key()
        with dev("--data", str(data), "--port", url.rpartition(":")[2]) as second:
            assert f"{data} is in use by another" in second.communicate(timeout=60)[1]
        started = family(first.pid, parents_of_live_processes())
        callers = [
            pool.submit(spend_until_cut_off, url, agent_key.secret, n, permits) for n in "ab"
        ]
        eventually(lambda: len(permits) >= 20)

        # Workers that the calls added are not among these, and have to end by themselves.
        for pid in started:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    assert (second.returncode, [caller.result() for caller in callers]) == (1, [None, None])
    assert str(data) in banner
    files = [".gitignore", *(f"earmark.sqlite{ending}" for ending in ("", "-wal", "-shm"))]
    assert modes(data) == {"data": 0o700} | dict.fromkeys(files, 0o600)
    with dev("--data", str(data)) as again, Client(url, secret) as admin:
        assert read_until(again, "EARMARK_KEY=") == banner
        held = {hold.operation_key for hold in admin.holds("busy")}
        assert held >= set(permits)
        assert admin.budget("busy").reserved == len(held) == len(list(admin.journal("busy"))) - 1
        assert admin.public_key() == public_key
        started = family(again.pid, parents_of_live_processes())
    assert survivors(started) == set()
    assert {path.name for path in data.iterdir()} == {".gitignore", "earmark.sqlite"}


def test_a_folder_of_format_1_opens_whole_and_its_unfinished_work_is_finished(tmp_path):
    known = json.loads((FORMAT_1 / "keys.json").read_text())
    shutil.copyfile(FORMAT_1 / folder.DATABASE, tmp_path / folder.DATABASE)
    tmp_path.chmod(0o755)

    with Stack(data=tmp_path, sweep_seconds=None) as stack:
        stack.settled()
        with Client(stack.url, known["adminKey"]) as admin:
            budget = admin.budget("research")
            assert (budget.consumed, budget.reserved) == (560_000, 400_000)
            assert [hold.operation_key for hold in admin.holds("research")] == ["held"]
            assert (stack.admin_key, admin.public_key()) == (known["adminKey"], known["publicKey"])
            assert [upstream.name for upstream in admin.upstreams()] == ["translator"]
        manager = LocalAws(stack.aws_endpoint).client("secretsmanager")
        (secret,) = manager.list_secrets()["SecretList"]
        credential = manager.get_secret_value(SecretId=secret["Name"])["SecretString"]
        assert credential == "a-made-up-credential"
        assert set(modes(tmp_path).values()) == {0o700, 0o600}
        with Client(stack.url, known["agentKey"]) as agent:
            assert agent.authorize("research", "0.40 USD", operation_key="held", **CALL).replayed


@pytest.mark.slow
def test_a_restart_settles_what_the_stream_lost_and_sends_only_the_unsent_alert(tmp_path):
    def raise_an_alert(budget):
        admin.create_budget(budget, "1 USD")
        with pytest.raises(Denied):
            agent.authorize(budget, "2 USD", **CALL)

    with Stack(data=tmp_path, sweep_seconds=None) as stack, Sandbox(stack) as sandbox:
        admin, agent = sandbox.admin, sandbox.client("agent")
        permit = agent.authorize(sandbox.budget("1 USD", name="lost"), "0.10 USD", **CALL)
        with stack.stream_losing_records():
            admin.occurred("lost", permit.operation_key)
        raise_an_alert("early")
        eventually(lambda: Notes(stack.store.client).get("stream") == latest_record(stack))
        stack._control("pause_stream", True)
        raise_an_alert("late")
        assert [alert["budget"] for alert in stack.alerts] == ["early"]
        assert admin.budget("lost").consumed == 0

    with Stack(data=tmp_path, sweep_seconds=3600) as stack, Sandbox(stack) as sandbox:
        assert sandbox.settled("lost").consumed == 100_000
        assert [alert["budget"] for alert in stack.alerts] == ["late"]


def test_the_engine_answers_nobody_who_knows_only_its_port(stack):
    with pytest.raises(ClientError, match="Forbidden"):
        LocalAws(stack.aws_endpoint.rpartition("/")[0]).client("secretsmanager").list_secrets()


def test_a_damaged_folder_stops_the_command_with_one_line(tmp_path):
    (tmp_path / folder.DATABASE).write_text("not a database")

    with dev("--data", str(tmp_path)) as process:
        _, errors = process.communicate(timeout=60)

    assert (process.returncode, errors.count("\n")) == (1, 1)
    assert f"{tmp_path / folder.DATABASE} is damaged" in errors


def test_an_empty_name_does_not_start_a_stack_that_forgets():
    result = CliRunner().invoke(main, ["dev", "--data", ""])

    assert (result.exit_code, "Name a folder" in result.stderr) == (2, True)


def test_a_file_is_not_a_folder(tmp_path):
    (tmp_path / "file").touch()

    with pytest.raises(StackError, match="not a folder"):
        folder.take(tmp_path / "file")


def test_a_folder_with_other_uses_keeps_its_mode_and_gains_no_gitignore(tmp_path):
    (tmp_path / "main.py").touch(0o600)
    tmp_path.chmod(0o755)

    folder.take(tmp_path)

    assert modes(tmp_path) == {tmp_path.name: 0o755, "main.py": 0o600}


def test_a_restart_never_brings_a_revoked_admin_key_back(store):
    service, notes = Service(store), Notes()
    made, given = admin_key(service, None, notes), admin_key(service, "a-given-secret", notes)
    assert (admin_key(service, None, notes), admin_key(service, given, notes)) == (made, given)
    for key in keys.page(service, None, 10)[0]:
        keys.revoke(service, key.id)

    with pytest.raises(StackError, match="revoked"):
        admin_key(service, given, notes)
    fresh = admin_key(service, None, notes)

    working = [s for s in (made, given, fresh) if keys.Authenticator(service).key_for(s)]
    assert working == [fresh]


def test_an_agents_key_is_not_made_an_admins(store):
    _, secret = keys.issue(Service(store), "scout", ["agent"], "research")

    with pytest.raises(StackError, match="not an admin"):
        admin_key(Service(store), secret, Notes())
