"""Checks a running stack end to end: `python -m tests.smoke URL [GATEWAY_URL]`.

It takes an admin's EARMARK_KEY. It closes the budget that it makes, revokes its keys, and removes
its upstream.
"""

import os
import re
import secrets
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx2

from earmark import AwaitingApproval, Client, Conflict, Denied, EarmarkError, Forbidden, Limit

# The sweep runs every minute, so three settlements that each take less came by the stream.
SETTLE_SECONDS = 20
# Reports are brought up to date every minute.
REPORT_SECONDS = 150
# Every character that a key may have, since API Gateway decodes some of them on the way.
AWKWARD_KEY = "Job-7._:@=+"


class Failed(Exception):
    pass


def expect(what, found, wanted):
    if found != wanted:
        raise Failed(f"{what}: expected {wanted!r}, found {found!r}")
    print(f"ok  {what}")


def expect_within(seconds, what, read, wanted):
    deadline = time.monotonic() + seconds
    while (found := read()) != wanted and time.monotonic() < deadline:
        time.sleep(0.25)
    expect(what, found, wanted)


def error_of(call, *arguments, **options):
    try:
        call(*arguments, **options)
    except (AwaitingApproval, Conflict, Denied, Forbidden) as error:
        return type(error)
    return None


class Smoke:
    def __init__(self, admin, cleanup):
        self.admin, self.budget = admin, f"smoke-{secrets.token_hex(4)}"
        admin.create_budget(self.budget, 100, unit="tokens", alert_at=[])
        cleanup.callback(admin.close_budget, self.budget)
        self.cleanup = cleanup
        self.http = cleanup.enter_context(httpx2.Client(timeout=60))
        self.agent, self.observer = self.caller("agent"), self.caller("observer")

    def secret(self, role):
        key = self.admin.create_key(f"smoke-{role}", role, self.budget)
        self.cleanup.callback(self.admin.revoke_key, key.id)
        return key.secret

    def caller(self, role):
        return self.cleanup.enter_context(Client(self.admin.url, self.secret(role)))

    def ask(self, amount, key, **labels):
        call = {"action": "call", "resource": "tool:smoke", "labels": labels}
        return self.agent.authorize(self.budget, amount, operation_key=key, **call)

    def totals(self):
        budget = self.admin.budget(self.budget)
        return {"consumed": budget.consumed, "reserved": budget.reserved}

    def settled(self, key):
        return self.admin.wait_until_settled(self.budget, key, timeout=SETTLE_SECONDS).state

    def race(self):
        keys = [f"race-{number}" for number in range(20)]
        with ThreadPoolExecutor(len(keys)) as pool:
            errors = list(pool.map(lambda key: error_of(self.ask, 60, key), keys))
        expect("20 at once, with room for one, get one permit", errors.count(None), 1)
        expect("the others are denied", errors.count(Denied), 19)
        winner = keys[errors.index(None)]
        expect("an agent cannot free it", error_of(self.agent.none, self.budget, winner), Forbidden)
        self.observer.none(self.budget, winner)
        expect("an observer can", self.settled(winner), "released")

    def retry(self):
        self.ask(30, AWKWARD_KEY)
        expect("a retry is replayed", self.ask(30, AWKWARD_KEY).replayed, True)
        expect("and holds once", self.totals(), {"consumed": 0, "reserved": 30})
        self.observer.claim(self.budget, AWKWARD_KEY)
        expect("one claim wins", error_of(self.observer.claim, self.budget, AWKWARD_KEY), Conflict)
        self.observer.occurred(self.budget, AWKWARD_KEY, 25)
        expect("the stream settles an observation", self.settled(AWKWARD_KEY), "consumed")
        self.admin.refund(self.budget, AWKWARD_KEY, 5, reason="smoke test")
        expect("a refund counts", self.totals(), {"consumed": 20, "reserved": 0})

    def delegation(self):
        child = self.agent.delegate(self.budget, "child", 40, operation_key="hire", alert_at=[])
        with Client(self.admin.url, child.key.secret) as hired:
            permit = hired.authorize(child.budget.id, 10, action="call", resource="tool:smoke")
        self.agent.close_budget(child.budget.id)
        self.observer.occurred(child.budget.id, permit.operation_key)
        self.settled("hire")
        expect("a sub-budget gives back the rest", self.totals(), {"consumed": 30, "reserved": 0})
        expect("no hold is left", list(self.admin.holds(self.budget)), [])

    def customers(self):
        self.admin.change_budget(self.budget, limits=[Limit("each", 5, per="customer")])
        self.admin.set_member_limits(self.budget, "each", {"A+B Ltd": 8})
        expect("a customer has a limit", error_of(self.ask, 8, "acme", customer="acme"), Denied)
        expect("or one of its own", error_of(self.ask, 8, "ab", customer="A+B Ltd"), None)
        self.observer.occurred(self.budget, "ab")
        self.settled("ab")
        expect("and a balance", self.admin.balance(self.budget, "each", "A+B Ltd").consumed, 8)
        self.admin.change_budget(self.budget, limits=[])

    def approval(self):
        self.admin.change_budget(self.budget, approval_above=10)
        expect("a large request waits", error_of(self.ask, 11, "large+1"), AwaitingApproval)
        waiting = [operation.operation_key for operation in self.admin.approvals(self.budget)]
        expect("in the list of approvals", waiting, ["large+1"])
        self.caller("approver").approve(self.budget, "large+1", reason="smoke test")
        expect("an approval makes it a permit", error_of(self.ask, 11, "large+1"), None)
        self.observer.none(self.budget, "large+1")
        self.settled("large+1")
        self.admin.change_budget(self.budget, approval_above=None)

    def report(self):
        def spent():
            today = datetime.now(UTC).date()
            report = self.admin.spend(self.budget, today - timedelta(1), today, "label:customer")
            return {row.key: row.consumed for row in report.items}.get("A+B Ltd")

        expect_within(REPORT_SECONDS, "the spend report has that customer", spent, 8)

    def console(self):
        page = self.http.get(f"{self.admin.url}/console")
        expect("the console's page is served", page.status_code, 200)
        paths = set(re.findall(r'"(/console/[^"]+)"', page.text))
        statuses = {self.http.get(page.url.join(path)).status_code for path in paths}
        expect("with all its files", statuses, {200})

    def proxy(self, gateway_url):
        # The stack's own API stands in for a provider, so nothing is bought. It answers 404.
        name = self.budget
        self.admin.put_llm_upstream(
            name, "smoke", url=self.admin.url, unit="tokens", credential=secrets.token_hex()
        )
        self.cleanup.callback(self.admin.delete_upstream, name)
        url = f"{gateway_url.rstrip('/')}/llm/{name}/chat/completions"
        headers = {"Authorization": f"Bearer {self.secret('agent')}"}
        chat = {
            "model": "smoke",
            "messages": [{"role": "user", "content": "Hi"}],
            "max_tokens": 500,
        }

        before = self.totals()
        refused = self.http.post(url, headers=headers, json=chat)
        expect("the proxy refuses a call that does not fit", refused.status_code, 402)
        self.admin.change_budget(self.budget, limit=100_000)
        sent = self.http.post(url, headers=headers, json=chat)
        expect("and sends one that does", sent.status_code, 404)
        expect_within(SETTLE_SECONDS, "whose hold is freed", self.totals, before)

    def audit(self):
        with tempfile.TemporaryDirectory() as folder:
            key, journal = Path(folder, "key.pem"), Path(folder, "journal.jsonl")
            key.write_text(self.admin.public_key())
            exported = self.earmark("export", self.budget, "--out", journal)
            expect("the journal is exported and signed", exported, None)
            expect("and it audits clean", self.earmark("audit", journal, "--public-key", key), None)

    def earmark(self, *arguments):
        """What the command printed, if it failed."""
        done = subprocess.run(
            [sys.executable, "-m", "earmark", *arguments],
            env=os.environ | {"EARMARK_URL": self.admin.url},
            capture_output=True,
            text=True,
        )
        return done.stdout + done.stderr if done.returncode else None


def main(url, gateway_url=""):
    if not url:
        return "Name the stack: make smoke URL=https://..."
    try:
        with ExitStack() as cleanup:
            admin = cleanup.enter_context(Client(url))
            expect("the API is up", admin.health().status, "ok")
            smoke = Smoke(admin, cleanup)
            for step in (smoke.race, smoke.retry, smoke.delegation, smoke.customers):
                step()
            for step in (smoke.approval, smoke.report, smoke.console):
                step()
            if gateway_url:
                smoke.proxy(gateway_url)
            smoke.audit()
    except (Failed, EarmarkError, httpx2.HTTPError) as failure:
        return f"FAILED  {failure}"
    print(f"The stack works. The closed budget {smoke.budget} stays, with its journal.")
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
