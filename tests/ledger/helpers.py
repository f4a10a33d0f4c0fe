"""Budgets in memory, moved by the ledger's rules alone."""

import json
from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from itertools import count

from hypothesis import HealthCheck, settings

from earmark.definitions import Effect, Verdict
from earmark.instant import to_ms
from earmark.ledger import delegation, invariants, members, observations, rules, terms
from earmark.ledger.book import Book
from earmark.ledger.budget import Member, Terms, ancestor_ids, parent_id
from earmark.ledger.commands import (
    Authorize,
    ChangeTerms,
    Close,
    Expire,
    MemberChange,
    Refund,
    Review,
    SetMemberLimits,
    Settle,
)
from earmark.ledger.operation import Request
from earmark.ledger.outcomes import NOTHING_TO_DO, Refusal

HOUR = 3_600_000
DAY = 24 * HOUR

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)


def at(text):
    return to_ms(datetime.fromisoformat(text))


class Ledger:
    """One budget. Each method returns a `Refusal` if the ledger refused."""

    def __init__(self, limit=1000, now=None, *, book=None, parent=None, **other_terms):
        self.root = parent.root if parent else self
        self.parent = parent
        if parent is None:
            self.now = at("2030-01-01T12:00Z") if now is None else now
            self.family, self.members, self.numbers = {}, {}, count()
            book = terms.create("b", Terms("GBP", limit, **other_terms), "ann", self.now)
        self.operations, self.entries, self.alerts = defaultdict(lambda: None), [], []
        self._keep(book)
        self.root.family[self.head.id] = self

    @property
    def totals(self):
        own = self.head.as_of(self.root.now).own.totals
        return own.consumed, own.reserved

    def balance(self, name, member=None):
        """(consumed, reserved) of a named limit."""
        limit = self.head.terms.limit_named(name)
        key = member and members.key_of(self.head, limit, member)
        totals = self.head.balance(limit, self.root.now, key and self._member(key)).totals
        return totals.consumed, totals.reserved

    def _member(self, key):
        return self.root.members.get(key) or Member(key)

    @property
    def journal(self):
        return [json.loads(entry) for entry in self.entries]

    def book(self, *keys):
        family = self.root.family
        ancestors = tuple(family[name].head for name in ancestor_ids(self.head.id))
        return Book(self.head, ancestors, {key: self.operations[key] for key in keys})

    def run(self, command, *keys, children=None):
        read = replace(self.book(*keys), children=children or {})
        needed = rules.members_needed(read, command)
        read = replace(read, members={key: self._member(key) for key in needed})
        result = rules.apply(read, command, self.root.now)
        if isinstance(result, Refusal):
            return result
        result = read if result is NOTHING_TO_DO else result
        self._keep(result)
        if report := delegation.report_due(read.budget, result.budget):
            key = self.head.grant.operation_key
            self.parent.operations[key] = replace(self.parent.operations[key], report=report)
            self.parent.settle(key)
        return self.operations[keys[0]] if keys else self.head

    def _keep(self, book):
        assert list(invariants.violations(book)) == []
        self.head = book.budget
        self.root.members.update({key: book.members[key] for key in book.changed_members})
        self.operations.update(book.operations)
        self.entries += book.entries
        self.alerts += book.alerts
        for child in book.opened:
            assert parent_id(child.budget.id) == self.head.id
            Ledger(book=child, parent=self)

    def _nonce(self):
        return str(next(self.root.numbers))

    def authorize(self, key, amount, tentative=False, wait=True, **changes):
        request = Request(self._nonce(), "bot", "k", key, amount, "GBP", "call", "tool:search")
        return self.run(Authorize(replace(request, **changes), tentative, None, wait), key)

    def reason(self, amount=1, **changes):
        return self.authorize(f"probe-{self._nonce()}", amount, **changes).decision.reason

    def accept(self, key, effect, amount=None, *, by="eye", evidence=None, **options):
        seen = observations.observation(by, Effect(effect), amount, evidence, self.root.now)
        options = {"unit": None, "claim_key": None, "by_admin": False} | options
        return self._store(observations.accept(self.operations[key], seen, **options))

    def claim(self, key, claim_key, by="tool"):
        new = observations.new_claim(by, claim_key)
        return self._store(
            observations.claim(self.book(), self.operations[key], new, self.root.now)
        )

    def _store(self, result):
        if not isinstance(result, Refusal):
            self.operations[result.key] = result
        return result

    def settle(self, *keys):
        return self.run(Settle(keys), *keys)

    def observe(self, key, effect, amount=None, **options):
        result = self.accept(key, effect, amount, **options)
        return result if isinstance(result, Refusal) else self.settle(key)

    def spend(self, key, amount, observed=None):
        self.authorize(key, amount)
        return self.observe(key, "occurred", observed)

    def refund(self, key, amount, refund_key="r", reason="faulty", unit="GBP"):
        return self.run(Refund("ann", key, refund_key, amount, unit, reason), key)

    def review(self, key, verdict, by="ann"):
        return self.run(Review(by, key, Verdict(verdict), "checked"), key)

    def change_command(self, **changes):
        wanted = replace(self.head.terms, **changes)
        return ChangeTerms(self._nonce(), "ann", wanted, self.head.changes.version)

    def change(self, **changes):
        return self.run(self.change_command(**changes))

    def own_limits_command(self, name, amounts):
        limit = self.head.terms.limit_named(name)
        keys = {members.key_of(self.head, limit, m): amount for m, amount in amounts.items()}
        changes = [MemberChange(k, a, self._member(k).changes.version) for k, a in keys.items()]
        return SetMemberLimits(self._nonce(), "ann", self.head.limit_id(limit), tuple(changes))

    def set_own_limit(self, name, member, amount):
        return self.run(self.own_limits_command(name, {member: amount}))

    def close(self):
        return self.run(Close("ann"))

    def expire(self):
        return self.run(Expire())

    def delegate(
        self, name, limit, key=None, agent="bot", labels=None, by_admin=False, **its_rules
    ):
        """The sub-budget, or else the denied operation or the refusal."""
        key, child_id, family = key or name, f"{self.head.id}.{name}", self.root.family
        wanted = Terms("GBP", limit, **its_rules)
        command = delegation.command_for(self._nonce(), agent, "k", key, child_id, wanted, labels)
        if isinstance(command, Refusal):
            return command
        existing = family[child_id].head if child_id in family else None
        result = self.run(replace(command, by_admin=by_admin), key, children={child_id: existing})
        return result if isinstance(result, Refusal) or not result.permitted else family[child_id]
