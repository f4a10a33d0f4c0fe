"""Checks a running stack end to end: `python -m tests.smoke URL`, with an admin's EARMARK_KEY.

It works on a budget of its own, which it closes, and with keys of its own, which it revokes.
"""

import os
import secrets
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from earmark import Client, Conflict, Denied, EarmarkError, Forbidden

# The sweep runs every minute, so three settlements that each take less came by the stream.
SETTLE_SECONDS = 20
# Every character that a key may have, since API Gateway decodes some of them on the way.
AWKWARD_KEY = "Job-7._:@=+"


class Failed(Exception):
    pass


def expect(what, found, wanted):
    if found != wanted:
        raise Failed(f"{what}: expected {wanted!r}, found {found!r}")
    print(f"ok  {what}")


def error_of(call, *arguments, **options):
    try:
        call(*arguments, **options)
    except (Conflict, Denied, Forbidden) as error:
        return type(error)
    return None


class Smoke:
    def __init__(self, admin, cleanup):
        self.admin, self.budget = admin, f"smoke-{secrets.token_hex(4)}"
        admin.create_budget(self.budget, 100, unit="credits", alert_at=[])
        cleanup.callback(admin.close_budget, self.budget)
        self.agent, self.observer = (self.caller(role, cleanup) for role in ("agent", "observer"))

    def caller(self, role, cleanup):
        key = self.admin.create_key(f"smoke-{role}", role, self.budget)
        cleanup.callback(self.admin.revoke_key, key.id)
        return cleanup.enter_context(Client(self.admin.url, key.secret))

    def ask(self, amount, key):
        return self.agent.authorize(
            self.budget, amount, action="call", resource="tool:smoke", operation_key=key
        )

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


def main(url):
    if not url:
        return "Name the stack: make smoke URL=https://..."
    try:
        with ExitStack() as cleanup:
            admin = cleanup.enter_context(Client(url))
            expect("the API is up", admin.health().status, "ok")
            smoke = Smoke(admin, cleanup)
            for step in (smoke.race, smoke.retry, smoke.delegation, smoke.audit):
                step()
    except (Failed, EarmarkError) as failure:
        return f"FAILED  {failure}"
    print(f"The stack works. The closed budget {smoke.budget} stays, with its journal.")
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
