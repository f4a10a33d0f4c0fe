"""Times each feature through raw HTTP, the client and the command line, on small and large data.

Raw HTTP is the standard library on one connection, one request at a time, with the answers parsed
as JSON. All three wait for the same local stack, so the gaps between them are the interfaces' own.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from datetime import timedelta
from http.client import HTTPConnection
from itertools import count
from statistics import median
from typing import NamedTuple

from earmark import Client, Denied, Limit
from earmark.local import Stack
from tests.benchmarks.filling import PRICE, UNIT, add_approvals, add_budget, add_budgets
from tests.benchmarks.measuring import seconds

CALL = {"action": "call", "resource": "tool:search"}
HOUR = timedelta(hours=1)
OLD = {"age_seconds": 7200}
# The client may add this many seconds to a call, or this share to a long job. The command line may
# add the same share once it has started.
SLACK_S, SLACK_SHARE = 0.003, 0.5


class Size(NamedTuple):
    budgets: int
    holds: int
    entries: int
    resolved: int
    members: int
    repeats: int


class Raw:
    def __init__(self, url, secret):
        self._connection = HTTPConnection(url.removeprefix("http://"))
        self._headers = {"Authorization": f"Bearer {secret}", "Content-Type": "application/json"}

    def send(self, method, path, **body):
        self._connection.request(
            method, path, json.dumps(body).encode() if body else None, self._headers
        )
        reply = self._connection.getresponse()
        content = reply.read()
        assert reply.status < 300, content
        return content and json.loads(content)

    def items(self, path, query=""):
        found, cursor = [], ""
        while cursor is not None:
            page = self.send("GET", f"{path}?limit=1000{query}{cursor}")
            found += page["items"]
            cursor = page["next"] and f"&cursor={page['next']}"
        return found


class Shell:
    def __init__(self, bytecode):
        # An installed package has its bytecode.
        self.env = {**os.environ, "PYTHONPYCACHEPREFIX": bytecode, "PYTHONDONTWRITEBYTECODE": ""}

    def python(self, *arguments):
        ran = subprocess.run([sys.executable, *arguments], env=self.env, capture_output=True)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    def earmark(self, line):
        return self.python("-m", "earmark", *line.split())


def single_calls(raw, client, store):
    """Each feature's three ways: HTTP, client, command line. Each is given a fresh name."""
    big, ask = "/v1/budgets/big", {"amount": PRICE, "unit": UNIT, **CALL}
    add_budget(store, "spare", holds=90, settled=45)
    holds, settled = (f"hold-{n}" for n in count()), (f"settled-{n}" for n in count())
    spare = "/v1/budgets/spare/operations"
    return {
        "create a budget": (
            lambda n: raw.send("POST", "/v1/budgets", id=n, unit=UNIT, limit=PRICE),
            lambda n: client.create_budget(n, "0.40 USD"),
            lambda n: f"budgets create {n} 0.40 USD",
        ),
        "read a budget": (
            lambda n: raw.send("GET", big),
            lambda n: client.budget("big"),
            lambda n: "budgets show big",
        ),
        "change a rule": (
            lambda n: raw.send("PATCH", big, maxAmount=PRICE),
            lambda n: client.change_budget("big", max_amount="0.40 USD"),
            lambda n: "budgets set big --max-amount 0.40USD",
        ),
        "create a key": (
            lambda n: raw.send("POST", "/v1/keys", name=n, roles=["agent"], budget="big"),
            lambda n: client.create_key(n, "agent", "big"),
            lambda n: f"keys create {n} --role agent --budget big",
        ),
        "delegate": (
            lambda n: raw.send("POST", f"{big}/sub-budgets", operationKey=n, name=n, limit=PRICE),
            lambda n: client.delegate("big", n, "0.40 USD"),
            lambda n: f"delegate big {n} 0.40 USD",
        ),
        "check": (
            lambda n: raw.send("POST", f"{big}/checks", operationKey=n, **ask),
            lambda n: client.check("big", "0.40 USD", **CALL),
            lambda n: "check big 0.40 USD --resource tool:search",
        ),
        "authorize": (
            lambda n: raw.send("POST", f"{big}/authorizations", operationKey=n, **ask),
            lambda n: client.authorize("big", "0.40 USD", **CALL),
            lambda n: "authorize big 0.40 USD --resource tool:search",
        ),
        "claim": (
            lambda n: raw.send("POST", f"{spare}/{next(holds)}/claim", claimKey=n),
            lambda n: client.claim("spare", next(holds)),
            lambda n: f"claim spare {next(holds)}",
        ),
        "observe": (
            lambda n: raw.send("POST", f"{spare}/{next(holds)}/observations", effect="occurred"),
            lambda n: client.occurred("spare", next(holds)),
            lambda n: f"observe spare {next(holds)} occurred",
        ),
        "refund": (
            lambda n: raw.send(
                "POST",
                f"{spare}/{next(settled)}/refunds",
                refundKey=n,
                amount=PRICE,
                unit=UNIT,
                reason="r",
            ),
            lambda n: client.refund("spare", next(settled), "0.40 USD", reason="r"),
            lambda n: f"refund spare {next(settled)} 0.40 USD --reason r",
        ),
    }


def limit_calls(raw, client, size):
    """As `single_calls`, on a budget with 8 limits whose members have limits of their own."""
    limits = [Limit(f"cap-{n}", "1000 USD", per="customer", every="day") for n in range(8)]
    client.create_budget("capped", "100000 USD", limits=limits)
    capped, ask = "/v1/budgets/capped", {"amount": PRICE, "unit": UNIT, **CALL}
    cap, labels = f"{capped}/limits/cap-0", {"customer": "c0"}
    client.set_member_limits(
        "capped", "cap-0", {f"c{n}": 1000 * PRICE for n in range(size.members)}
    )
    return {
        "authorize, 8 limits": (
            lambda n: raw.send(
                "POST", f"{capped}/authorizations", operationKey=n, labels=labels, **ask
            ),
            lambda n: client.authorize("capped", "0.40 USD", labels=labels, **CALL),
            lambda n: "authorize capped 0.40 USD --resource tool:search --label customer=c0",
        ),
        "read a member": (
            lambda n: raw.send("GET", f"{cap}?member=c0"),
            lambda n: client.balance("capped", "cap-0", "c0"),
            lambda n: "limits show capped cap-0 --member c0",
        ),
        f"list {size.members:,} own limits": (
            lambda n: raw.items(f"{cap}/members"),
            lambda n: list(client.member_limits("capped", "cap-0")),
            lambda n: "limits members capped cap-0",
        ),
        "set a member's limit": (
            lambda n: raw.send("PUT", f"{cap}/members", member=n, limit=PRICE),
            lambda n: client.set_member_limit("capped", "cap-0", n, "0.40 USD"),
            lambda n: f"limits set-member capped cap-0 {n} 0.40 USD",
        ),
    }


def approval_calls(raw, client, store, size):
    """As `single_calls`, on a budget whose requests all await approval."""
    add_approvals(store, "asking", size.holds + 30)
    waiting, asking = (f"hold-{n}" for n in count()), "/v1/budgets/asking/operations"
    return {
        f"list {size.holds:,} approvals": (
            lambda n: raw.items("/v1/approvals"),
            lambda n: list(client.approvals()),
            lambda n: "approvals",
        ),
        "approve": (
            lambda n: raw.send(
                "POST", f"{asking}/{next(waiting)}/review", verdict="approve", reason="r"
            ),
            lambda n: client.approve("asking", next(waiting), reason="r"),
            lambda n: f"approve asking {next(waiting)} --reason r",
        ),
    }


def denials(stack, secret, size):
    """Prints what waiting for reports adds to a denial that open holds really cause."""
    add_budget(stack.store, "full", holds=size.holds + 3 * 20)
    keys = (f"hold-{n}" for n in count())

    def denied(agent):
        with suppress(Denied):
            agent.authorize("full", 100 * PRICE, **CALL)
            raise AssertionError("It was permitted.")

    print(f"A denial among {size.holds:,} open holds, ms")
    with (
        Client(stack.url, secret) as client,
        Client(stack.url, secret, wait_for_all_reports=True) as thorough,
    ):
        client.change_budget("full", limit=max(100, size.holds) * PRICE)
        for case, agent, reports in [
            ("no reports since the last", client, 0),
            ("1 report since", client, 1),
            ("19 reports since", client, 19),
            ("wait_for_all_reports", thorough, 0),
        ]:
            times = []
            for _ in range(3):
                for _ in range(reports):
                    client.none("full", next(keys))
                stack.settled(120)
                times.append(seconds(denied, agent))
            print(f"  {case:<33}{min(times) * 1000:9.1f}", flush=True)


def long_jobs(raw, client, size):
    def raw_holds(budget):
        return raw.items(f"/v1/budgets/{budget}/operations")

    def raw_resolve(budget):
        for hold in raw_holds(budget):
            path = f"/v1/budgets/{budget}/operations/{hold['operationKey']}/observations"
            raw.send("POST", path, effect="none", evidence={"reason": "r"})
        while raw.send("GET", f"/v1/budgets/{budget}")["reserved"]:
            time.sleep(0.02)

    def client_resolve(budget):
        for hold in list(client.holds(budget, older_than=HOUR)):
            client.none(budget, hold.operation_key, evidence={"reason": "r"})
        while client.budget(budget).reserved:
            time.sleep(0.02)

    return {
        f"list {size.budgets:,} budgets": (
            lambda n: raw.items("/v1/budgets"),
            lambda n: list(client.budgets()),
            lambda n: "budgets list",
        ),
        f"list {size.holds:,} holds": (
            lambda n: raw_holds("big"),
            lambda n: list(client.holds("big")),
            lambda n: "holds big",
        ),
        "one agent's holds": (
            lambda n: raw.items("/v1/budgets/big/operations", "&agent=idle"),
            lambda n: list(client.holds("big", agent="idle")),
            lambda n: "holds big --agent idle",
        ),
        f"holds of {size.budgets:,} budgets": (
            lambda n: [raw_holds(b["id"]) for b in raw.items("/v1/budgets") if b["reserved"]],
            lambda n: [list(client.holds(b.id)) for b in client.budgets() if b.reserved],
            lambda n: "holds --older-than 1h",
        ),
        f"read {size.entries:,} entries": (
            lambda n: raw.items("/v1/budgets/big/journal"),
            lambda n: list(client.journal("big")),
            lambda n: "journal big",
        ),
        f"resolve {size.resolved:,} holds": (
            raw_resolve,
            client_resolve,
            lambda n: f"resolve {n} --older-than 1h --as none --reason r --yes",
        ),
    }


def start_up(shell):
    """Prints the CPU time of starting, and returns the wall time of a command's start."""

    def cpu(*arguments):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        shell.python(*arguments)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    pairs = {
        "earmark --help": (("-m", "earmark", "--help"), "import click"),
        "earmark whoami": (
            ("-m", "earmark", "whoami"),
            "import click, httpx2; from pydantic import BaseModel; httpx2.Client()",
        ),
    }
    print(f"{'Start-up, CPU ms':<26}{'command':>9}{'libraries':>11}{'ratio':>7}  at most 1.5")
    for name, (command, libraries) in pairs.items():
        runs = [(cpu(*command), cpu("-c", libraries)) for _ in range(5)][1:]
        ours, theirs = (median(times) for times in zip(*runs, strict=True))
        verdict = "meets" if ours <= 1.5 * theirs else "MISSES"
        print(f"{name:<26}{ours * 1000:9.0f}{theirs * 1000:11.0f}{ours / theirs:7.2f}  {verdict}")


def measure(title, size, shell, first):
    with Stack(sweep_seconds=None) as stack, Client(stack.url, stack.admin_key) as admin:
        secret = admin.create_key("bench", ["admin", "agent", "observer"], "*").secret
        shell.env |= {"EARMARK_URL": stack.url, "EARMARK_KEY": secret}
        if first:
            start_up(shell)
        store, names = stack.store, (f"n{number}" for number in count())
        add_budgets(store, "team", size.budgets - 1, holds=1, **OLD)
        add_budget(store, "big", holds=size.holds, changes=size.entries - size.holds - 1, **OLD)
        stack.settled(120)
        print(f"\n{title + ', ms':<26}     HTTP   client      CLI  client/HTTP  CLI*/HTTP")

        def row(feature, ways, repeats):
            by_http, by_client, line = ways
            jobs = (by_http, by_client, lambda name: shell.earmark(line(name)))
            times = [[], [], []]
            for round_ in range(repeats):
                # Starting a process is slow and steady, so the command line gets fewer runs.
                for job, taken in list(zip(jobs, times, strict=True))[: 3 if round_ < 2 else 2]:
                    name = next(names)
                    if feature.startswith("resolve"):
                        add_budget(store, name, holds=size.resolved, **OLD)
                    stack.settled(120)
                    taken.append(seconds(job, name))
            http, python, cli = map(min, times)
            allowed = http + max(SLACK_S, http * SLACK_SHARE)
            meets = python <= allowed and cli <= allowed + starting * (1 + SLACK_SHARE)
            beyond = f"{(cli - starting) / http:11.2f}" if http > starting else " " * 11
            print(
                f"{feature:<26}{http * 1000:9.1f}{python * 1000:9.1f}{cli * 1000:9.0f}"
                f"{python / http:13.2f}{beyond}  {'meets' if meets else 'MISSES'}",
                flush=True,
            )

        with Client(stack.url, secret) as client:
            raw = Raw(stack.url, secret)
            starting = min(seconds(shell.earmark, "whoami") for _ in range(3))
            for feature, ways in long_jobs(raw, client, size).items():
                row(feature, ways, size.repeats)
            for feature, ways in single_calls(raw, client, store).items():
                row(feature, ways, 10)
            calls = limit_calls(raw, client, size) | approval_calls(raw, client, store, size)
            for feature, ways in calls.items():
                row(feature, ways, size.repeats if feature.startswith("list") else 10)
        denials(stack, secret, size)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--resolve", type=int, default=300, help="holds to resolve in the large run"
    )
    resolved = parser.parse_args().resolve
    with tempfile.TemporaryDirectory() as bytecode:
        shell = Shell(bytecode)
        measure("Small", Size(10, 10, 100, 10, members=10, repeats=3), shell, first=True)
        measure(
            "Large",
            Size(1000, 10_000, 100_000, resolved, members=50_000, repeats=1),
            shell,
            first=False,
        )
    print(
        "\nBest of each way's runs. * Less the command's start-up.\n"
        f"Target: within {SLACK_S * 1000:.0f} ms or {SLACK_SHARE:.0%} of raw HTTP, beyond start-up."
    )


if __name__ == "__main__":
    main()
