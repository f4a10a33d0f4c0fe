"""Replays one budget's journal, and checks each entry against those before it."""

import json
from bisect import bisect_left, bisect_right
from collections import defaultdict
from hashlib import sha256

from tests.simulation.checker import rules
from tests.simulation.checker.promises import Promise, require
from tests.simulation.checker.rules import Account, Standing, moment


class Replay:
    def __init__(self, budget, journal, heads):
        self.budget = budget
        self.entries = [json.loads(line) for line in journal]
        self.digests = [None, *(sha256(line).hexdigest() for line in journal)]
        self.standings = [None]
        self.accounts = {}
        self._flags = defaultdict(set)
        self._readable_ms = [at_ms for at_ms, _ in heads]
        self._revisions = [head["revision"] for _, head in heads]
        self._terms = self._limit_digest = self._resets_at = None
        self._consumed = self._reserved = 0
        self._suspended = False

        revisions = [entry["stateRevision"] for entry in self.entries]
        expected = list(range(1, self._revisions[-1] + 1))
        require(revisions == expected, Promise.NO_GAPS, budget, revisions, self._revisions)
        for entry in self.entries:
            self._step(entry)

    def of_kind(self, kind):
        return [entry for entry in self.entries if entry["kind"] == kind]

    def committed_ms(self, entry):
        return self._readable_ms[bisect_left(self._revisions, entry["stateRevision"])]

    def revision_at(self, at_ms):
        return self._revisions[max(0, bisect_right(self._readable_ms, at_ms) - 1)]

    def between(self, from_ms, to_ms):
        """Every standing that the budget had at some time in this span."""
        return self.standings[self.revision_at(from_ms) : self.revision_at(to_ms) + 1]

    def _step(self, entry):
        revision, at, before = entry["stateRevision"], moment(entry["at"]), self.standings[-1]
        require(entry["previous"] == self.digests[revision - 1], Promise.NO_GAPS, entry)
        require((entry["kind"] == "created") == (revision == 1), Promise.NO_GAPS, entry)
        require(not before or at >= before.at, Promise.PERIODS, entry)
        due = self._resets_at is not None and at >= self._resets_at
        require(due == (entry["kind"] == "period"), Promise.PERIODS, entry, before)

        getattr(self, f"_on_{entry['kind']}")(entry)

        totals = {"consumed": self._consumed, "reserved": self._reserved}
        totals["limit"] = self._terms["limit"]
        require(entry["totals"] == totals, Promise.TOTALS, entry, totals)
        self.standings.append(
            Standing(
                self._terms, self._consumed, self._reserved, at, self._resets_at, self._suspended
            )
        )

    def _on_created(self, entry):
        self._set_terms(entry)
        if "period" in self._terms:
            self._on_period(entry)

    def _on_period(self, entry):
        self._resets_at, self._consumed, self._reserved = moment(entry["resetsAt"]), 0, 0
        right = rules.ends_period(self._terms["period"], moment(entry["at"]), self._resets_at)
        require(right, Promise.PERIODS, entry)

    def _on_terms(self, entry):
        self._set_terms(entry)
        self._suspended = self._terms["status"] == "frozen"

    def _on_closed(self, entry):
        require(entry["terms"] == self._terms | {"status": "closed"}, Promise.ENDS, entry)
        self._set_terms(entry)

    def _set_terms(self, entry):
        require(not self._terms or self._terms["status"] != "closed", Promise.ENDS, entry)
        text = json.dumps(entry["terms"], sort_keys=True, separators=(",", ":"))
        digests = self._limit_digest, sha256(text.encode()).hexdigest()
        stated = entry.get("supersedes"), entry["limitDigest"]
        require(stated == digests, Promise.TERMS_IN_ORDER, entry)
        self._terms, self._limit_digest = entry["terms"], entry["limitDigest"]

    def _on_decision(self, entry):
        require(entry["operationKey"] not in self.accounts, Promise.ONE_DECISION, entry)
        account = self.accounts[entry["operationKey"]] = Account(entry, self._resets_at)
        read = {
            "limitDigest": self._limit_digest,
            "unit": self._terms["unit"],
            "limit": self._terms["limit"],
            "consumed": self._consumed,
            "reserved": self._reserved,
            "requested": account.asked,
            "stateRevision": entry["stateRevision"] - 1,
        }
        before, resource = self.standings[-1], None if "subBudget" in entry else entry["resource"]
        reasons = rules.objections(before, account.asked, resource, moment(entry["at"]), own=True)
        if account.held:
            require("over_limit" not in reasons, Promise.WITHIN_LIMIT, entry, before)
            require(not reasons, Promise.RULES_BIND, entry, before)
        elif entry["deniedBy"] == self.budget:
            require(entry["reason"] in reasons, Promise.DENIALS_HAVE_CAUSE, entry, before)
        require(entry["consumption"] == read, Promise.TOTALS, entry, read)
        self._reserved += account.held

    def _on_observation(self, entry):
        def add(account):
            delegated = account.held and "subBudget" in account.decision
            require(not delegated, Promise.HOLD_FOLLOWS_CHILD, entry)
            account.observations.append(entry)

        self._post(entry, add)

    def _on_refund(self, entry):
        def add(account):
            new, (_, _, consumed) = entry["refundKey"] not in account.refunds, account.outcome()
            require(new and entry["amount"] <= consumed, Promise.REFUNDS, entry)
            account.refunds[entry["refundKey"]] = entry["amount"]

        self._post(entry, add)

    def _on_sub_budget(self, entry):
        def add(account):
            newer = entry["report"]["stateRevision"] > account.report["stateRevision"]
            its_own = entry["subBudget"] == account.decision.get("subBudget")
            require(newer and its_own, Promise.HOLD_FOLLOWS_CHILD, entry, account.report)
            account.report = entry["report"]

        self._post(entry, add)

    def _post(self, entry, add):
        key = entry["operationKey"]
        require(key in self.accounts, Promise.REQUESTED, entry)
        account = self.accounts[key]
        reserved_before, consumed_before = account.share(self._resets_at)
        add(account)
        reserved, consumed = account.share(self._resets_at)
        self._reserved += reserved - reserved_before
        self._consumed += consumed - consumed_before
        self._flags[key] |= account.flags()
        expected = dict(zip(("state", "reserved", "consumed"), account.outcome(), strict=True))
        expected["flags"] = sorted(self._flags[key])
        require(entry["operation"] == expected, Promise.TOTALS, entry, expected)


def observed(said, observer=None):
    """What tells one observation from another, in an entry or in a request."""
    return observer or said["observer"], said["effect"], said.get("amount"), said.get("evidence")
