"""Journals made by the ledger's own rules, and ways to forge and sign them."""

import json
from base64 import b64encode
from dataclasses import replace
from datetime import datetime
from itertools import count

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from earmark import dsse
from earmark.audit.keys import key_id
from earmark.definitions import Counts, Effect, Every, Mode, Status, Verdict
from earmark.digest import arguments_digest, canonical, digest_bytes, request_digest
from earmark.instant import to_ms
from earmark.ledger import delegation, observations, rules, terms
from earmark.ledger.book import Book
from earmark.ledger.budget import Member, MemberKey, Terms
from earmark.ledger.commands import (
    Authorize,
    ChangeTerms,
    Close,
    MemberChange,
    Refund,
    Review,
    SetMemberLimits,
    Settle,
    TimeOut,
)
from earmark.ledger.limits import Limit
from earmark.ledger.operation import Request
from earmark.ledger.outcomes import Refusal
from earmark.ledger.periods import Period

START = "2030-03-04T09:00:00Z"
MINUTE_MS = 60_000
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS
SERVICE_KEY = ec.generate_private_key(ec.SECP256R1())


class Refused(Exception):
    pass


def accepted(result):
    if isinstance(result, Refusal):
        raise Refused(result.code)
    return result


def limit(name, amount, every=None, zone="UTC", counts="amount", mode="enforce", **more):
    period = every and Period(Every(every), zone)
    return Limit(name, amount, period, counts=Counts(counts), mode=Mode(mode), **more)


class History:
    """One budget, driven without a store. `entries` are the bytes of its journal."""

    def __init__(self, name="team", limit=50_000, every=None, zone="UTC", start=START, **rules):
        period = every and Period(Every(every), zone)
        now_ms = to_ms(datetime.fromisoformat(start))
        book = terms.create(name, Terms("GBP", limit, period=period, **rules), "ada", now_ms)
        self._open(book.budget, book.entries, None)

    @classmethod
    def of(cls, budget, entries, parent):
        history = cls.__new__(cls)
        history._open(budget, entries, parent)
        return history

    def _open(self, budget, entries, parent):
        self.budget, self.entries, self.parent = budget, list(entries), parent
        self.now_ms, self.operations, self.members = budget.at_ms, {}, {}
        self._attempts = count()

    def _lineage(self):
        return (self.budget, *(self.parent._lineage() if self.parent else ()))

    def _book(self, *keys, children=()):
        operations = {key: self.operations.get(key) for key in keys}
        return Book(self.budget, self._lineage()[1:], operations, dict.fromkeys(children))

    def _member(self, key):
        if key.budget_id != self.budget.id:
            return self.parent._member(key)
        return self.members.get(key) or Member(key)

    def _run(self, command, *keys, children=()):
        self.now_ms += 7
        before, read = self.budget, self._book(*keys, children=children)
        members = {key: self._member(key) for key in rules.members_needed(read, command)}
        book = replace(read, members=members)
        outcome = accepted(rules.apply(book, command, self.now_ms))
        book = outcome if isinstance(outcome, Book) else book
        self.budget = book.budget
        self.entries += book.entries
        self.operations.update(book.operations)
        self.members.update({key: book.members[key] for key in book.changed_members})
        if report := delegation.report_due(before, self.budget):
            parent, key = self.parent, self.budget.grant.operation_key
            parent.now_ms = max(parent.now_ms, self.now_ms)
            parent.operations[key] = replace(parent.operations[key], report=report)
            parent._run(Settle((key,)), key)
        return book

    def ask(self, key, amount, resource="tool:search", agent="scout", waits=True, **labels):
        request = Request(key, agent, "key_1", key, amount, "GBP", "call", resource, None, labels)
        self._run(Authorize(request, await_approval=waits), key)
        return self

    def claim(self, key):
        claim, operation = observations.new_claim("till", "run"), self.operations[key]
        claimed = observations.claim(self._book(), operation, claim, self.now_ms)
        self.operations[key] = accepted(claimed)
        return self

    def observe(self, key, effect, amount=None, observer="till", evidence=None):
        seen = observations.observation(observer, Effect(effect), amount, evidence, self.now_ms)
        self.operations[key] = accepted(
            observations.accept(self.operations[key], seen, None, None, True)
        )
        self._run(Settle((key,)), key)
        return self

    def refund(self, key, amount, refund_key="back-1"):
        self._run(Refund("ada", key, refund_key, amount, "GBP", "returned"), key)
        return self

    def review(self, key, verdict, by="ada"):
        self._run(Review(by, key, Verdict(verdict), "checked"), key)
        return self

    def time_out(self, key):
        self._run(TimeOut(key), key)
        return self

    def change(self, **new):
        changed = replace(self.budget.terms, **new)
        attempt = f"change-{next(self._attempts)}"
        self._run(ChangeTerms(attempt, "ada", changed, self.budget.changes.version))
        return self

    def set_member_limit(self, name, member, amount):
        named, attempt = self.budget.terms.limit_named(name), f"change-{next(self._attempts)}"
        key, limit_id = MemberKey(self.budget.id, named.per, member), self.budget.limit_id(named)
        change = MemberChange(key, amount, self._member(key).changes.version)
        self._run(SetMemberLimits(attempt, "ada", limit_id, (change,)))
        return self

    def close(self):
        self._run(Close("ada"))
        return self

    def wait(self, ms):
        self.now_ms += ms
        return self

    def delegate(self, name, limit, limits=(), **labels):
        """The sub-budget that an admin creates, or None if that is denied."""
        child_id, key = f"{self.budget.id}.{name}", f"fund-{name}"
        its_terms = Terms("GBP", limit, limits=limits)
        command = delegation.command_for(key, "scout", "key_1", key, child_id, its_terms, labels)
        book = self._run(replace(command, by_admin=True), key, children=[child_id])
        return next((History.of(each.budget, each.entries, self) for each in book.opened), None)


def lost_reply():
    """30,000 of 50,000 are consumed. Revision 4 holds 12,000, and 5 denies another 12,000."""
    history = History().ask("paid", 30_000).observe("paid", "occurred")
    return history.ask("lost", 12_000).ask("other", 12_000)


def eventful():
    """A daily budget and its sub-budget, with every kind of entry between them."""
    team = History(every="day", zone="Europe/London").ask("a", 9000).ask("b", 4000).ask("c", 500)
    evidence = {"invoice": "№ 7 \u2028 \U0001f9fe", "tiny": 1e-7, "\U0001f600": 1.5, "\ufb33": 0}
    team.observe("a", "unknown").observe("a", "occurred", 9500, evidence=evidence).refund("a", 700)
    team.change(status=Status.FROZEN).ask("while-frozen", 10).change(status=Status.ACTIVE)
    team.observe("c", "none").ask("too-much", 49_000).observe("too-much", "occurred", 20)
    child = team.delegate("intern", 5000).ask("x", 3000).observe("x", "occurred", 3200)
    team.ask("d", 100).change(limit=60_000).ask("e", 200)
    child.close()
    team.ask("f", 300).wait(DAY_MS).ask("g", 1000).observe("b", "occurred", 4400).ask("h", 50)
    return team.observe("g", "occurred", observer="scout").close(), child


COMPANY = (
    limit("daily", 1000, "day", "Europe/London", per="customer"),
    limit("brake", 2, "minute", per="request", counts="calls"),
    limit("models", 1500, "hour", resources=("llm:*",)),
    limit("trial", 300, per="run", mode="watch"),
)


def company():
    """A monthly budget with named limits, and its sub-budget, with all that format 2 can say."""
    team = History(limit=5000, every="month", limits=COMPANY)
    team.ask("a", 600, customer="acme", run="r1").claim("a").observe("a", "occurred", 550)
    team.ask("too-much", 500, customer="acme", run="r1").ask("unlabelled", 1)
    team.set_member_limit("daily", "acme", 2000).ask("b", 500, "llm:large", customer="acme")
    for key in ("loop-1", "loop-2", "loop-3"):
        team.ask(key, 10, customer="Müller \U0001f9fe", run="r2")
    team.observe("loop-1", "none").observe("b", "occurred", 0).refund("a", 50)
    child = team.delegate("intern", 200, customer="zed").ask("x", 150).observe("x", "occurred")
    team.change(limit=6000).wait(DAY_MS).observe("b", "occurred", 400)
    child.wait(DAY_MS).ask("late", 1)
    team.set_member_limit("daily", "acme", None).ask("c", 600, customer="acme", run="r3")
    return team.wait(31 * DAY_MS).close().change(status=Status.FROZEN), child


def reviewed():
    """A daily budget in which requests above 100 meet every end that a wait for approval has."""
    team = History(limit=5000, every="day", approval_above=100, limits=COMPANY[1:2])
    for key in ("approved", "rejected", "withdrawn", "jumped", "forgotten"):
        team.ask(key, 500, f"tool:{key}")
    team.ask("small", 100).ask("hurried", 101, waits=False).review("approved", "approve")
    team.review("rejected", "reject").observe("withdrawn", "none").observe("jumped", "occurred")
    team.claim("approved").observe("approved", "occurred", 450).ask("later", 1)
    team.observe("rejected", "occurred", 20).wait(DAY_MS).time_out("forgotten")
    return team.ask("waiting", 700).ask("last", 2)


def as_entries(entries):
    return [json.loads(entry) for entry in entries]


def rechained(entries):
    """The bytes that a faulty service would have stored for these members."""
    chained, previous = [], None
    for revision, entry in enumerate(entries, 1):
        chained.append(canonical(entry | {"stateRevision": revision, "previous": previous}))
        previous = digest_bytes(chained[-1])
    return chained


def forged(history, revision, changes):
    """The history up to `revision`, with members set by dotted path in that last entry."""
    entries = as_entries(history.entries[:revision])
    for path, value in changes.items():
        *parents, name = path.split(".")
        members = entries[-1]
        for parent in parents:
            members = members[int(parent) if parent.isdigit() else parent]
        members[name] = value
    return rechained(entries)


def permit(like, key, amount, read, consumed, reserved):
    """A permit like the entry `like`, which read the revision `read` and these totals."""
    arguments = arguments_digest(amount, "GBP", None)
    entry = {name: value for name, value in like.items() if name not in ("reason", "deniedBy")}
    state = {"consumed": consumed, "reserved": reserved}
    return entry | {
        "operationKey": key,
        "decision": "permit",
        "room": max(like["totals"]["limit"] - consumed - reserved, 0),
        "requestDigest": request_digest(like["action"], like["resource"], arguments),
        "consumption": like["consumption"] | state | {"requested": amount, "stateRevision": read},
        "totals": like["totals"] | state | {"reserved": reserved + amount},
    }


def entry_line(entry):
    return b'%b,"digest":"%b"}\n' % (entry[:-1], digest_bytes(entry).encode())


def checkpoint_line(last_entry, key=SERVICE_KEY, payload_type=dsse.CHECKPOINT_TYPE, **changes):
    members = json.loads(last_entry)
    stated = {name: members[name] for name in ("budget", "stateRevision", "at")}
    payload = canonical(stated | {"digest": digest_bytes(last_entry)} | changes)
    signature = key.sign(dsse.signed_bytes(payload_type, payload), ec.ECDSA(hashes.SHA256()))
    envelope = {
        "payloadType": payload_type,
        "payload": b64encode(payload).decode(),
        "signatures": [{"keyid": key_id(key.public_key()), "sig": b64encode(signature).decode()}],
    }
    return json.dumps(envelope, separators=(",", ":")).encode() + b"\n"


def signed(entries, key=SERVICE_KEY, **changes):
    """The lines of an export."""
    return [*map(entry_line, entries), checkpoint_line(entries[-1], key, **changes)]
