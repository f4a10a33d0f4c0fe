"""From the journals to the callers: every entry has a cause."""

from itertools import combinations

from tests.simulation.checker import claims, requests
from tests.simulation.checker.accounts import observed
from tests.simulation.checker.evidence import overflows
from tests.simulation.checker.periods import instant
from tests.simulation.checker.promises import Promise, require
from tests.simulation.checker.rules import Objection


def check_causes(evidence):
    for replay in evidence.replays.values():
        for entry in replay.journal.entries:
            if check := _CHECKS.get(entry["kind"]):
                check(evidence, replay, entry)
        _check_order_of_changes(evidence, replay.journal)


def _sent(evidence, entry, *kinds):
    key = entry.get("operationKey")
    return [call for kind in kinds for call in evidence.calls.of(kind, entry["budget"], key)]


def _possible(calls, replay, entry):
    committed_ms = replay.journal.committed_ms(entry)
    return [call for call in calls if call.may_have_acted and call.began_ms < committed_ms]


def _created(evidence, replay, entry):
    budget, parent = entry["budget"], entry.get("parent")
    if "." not in budget:
        (sent,) = _sent(evidence, entry, "create")
        terms = _changed({"id": budget, "status": "active"}, sent.asked)
        return require(entry["terms"] == terms, Promise.REQUESTED, entry, sent)
    hold = evidence.replays[parent["budget"]].accounts.get(parent["operationKey"])
    require(hold and hold.decision.get("subBudget") == budget, Promise.HOLD_FOLLOWS_CHILD, entry)
    highest = max(in_force.terms["limit"] for in_force in replay.journal.in_force[1:])
    require(highest <= hold.held, Promise.HOLD_FOLLOWS_CHILD, entry, highest)
    asked = hold.decision["argumentsDigest"], hold.request.agent
    require((requests.digest(entry["terms"]), entry["by"]) == asked, Promise.REQUESTED, entry)
    require(parent.get("labels", {}) == hold.request.labels, Promise.LABELS, entry, hold.decision)
    ends = hold.decision.get("periodEndsAt")
    return require(parent.get("endsAt") == ends, Promise.ENDS, entry, hold.decision)


def _decision(evidence, replay, entry):
    sent, request = _sent(evidence, entry, "authorize", "delegate"), requests.decided(entry)
    same = [call for call in sent if evidence.request(call) == request]
    require(same, Promise.LABELS if "labels" in entry else Promise.REQUESTED, entry, *sent)
    # A caller can learn that its own permit was observed before it learns of the permit.
    causes = [call for call in same if call.may_have_acted or call.outcome == "already_observed"]
    if entry.get("reason") == "over_limit":
        causes = [call for call in causes if not call.asked.get("tentative")]
    tentative = any(call.asked.get("tentative") for call in same)
    require(causes, Promise.TENTATIVE if tentative else Promise.REQUESTED, entry, *sent)
    first = [call for call in causes if call.answer.get("replayed") is False]
    require(len(first) <= 1, Promise.ONE_DECISION, *first)

    before = replay.before(entry)
    if request.delegates and before.in_force.only_admins_delegate:
        require(any(call.key.is_admin for call in causes), Promise.ROLES, entry, before)
    span_ms = min(call.began_ms for call in first or causes), replay.journal.committed_ms(entry)
    grounds = evidence.grounds(entry["budget"], request, span_ms, [instant(entry["at"])], [before])
    if entry["decision"] == "permit":
        require(not grounds.certain, Promise.RULES_BIND, entry, grounds.certain)
    elif entry["decision"] == "await":
        reasons = [{o.reason for o in some} for some in (grounds.certain, grounds.possible)]
        only_that = reasons[0] <= {"approval_required"} <= reasons[1]
        can_wait = any(call.asked.get("awaitApproval", True) for call in causes)
        require(only_that and can_wait, Promise.APPROVALS, entry, grounds.possible)
    else:
        if entry["reason"] == "approval_required":
            cannot_wait = not all(call.asked.get("awaitApproval", True) for call in causes)
            require(cannot_wait, Promise.APPROVALS, entry)
        true = grounds.can_come_first(Objection.stated_in(entry))
        require(true, Promise.DENIALS_HAVE_CAUSE, entry, grounds.possible)


def _observation(evidence, replay, entry):
    sent = _sent(evidence, entry, "observe")
    told = observed(entry) in [observed(c.asked, c.by) for c in _possible(sent, replay, entry)]
    require(told, Promise.NOTHING_UNOBSERVED, entry)
    applied = list(map(observed, replay.accounts[entry["operationKey"]].observations))
    once = applied.count(observed(entry)) == 1
    require(once or overflows(sent), Promise.APPLIED_ONCE, entry)
    if "claimant" in entry:
        claimants = [claim.by for claim in claims.possible_winners(evidence.calls, sent[0])]
        require(entry["claimant"] in claimants, Promise.ONE_RUN, entry, claimants)
    elif entry["effect"] != "unknown":
        require(not claims.winners(evidence.calls, sent[0]), Promise.ONE_RUN, entry)


def _refund(evidence, replay, entry):
    sent = _possible(_sent(evidence, entry, "refund"), replay, entry)
    asked = [(call.by, call.asked["refundKey"], call.asked["amount"]) for call in sent]
    wanted = (entry["by"], entry["refundKey"], entry["amount"]) in asked
    require(wanted, Promise.REQUESTED, entry, *sent)


def _review(evidence, replay, entry):
    sent = _possible(_sent(evidence, entry, "review"), replay, entry)
    given = (entry.get("by"), entry["verdict"]) in [(c.by, c.asked["verdict"]) for c in sent]
    require(given or entry["verdict"] == "timeout", Promise.REQUESTED, entry, *sent)


def _admins_call(evidence, replay, entry, *kinds):
    sent = [call for call in _sent(evidence, entry, *kinds) if call.by == entry["by"]]
    require(_possible(sent, replay, entry), Promise.REQUESTED, entry, *sent)
    return sent[0]


def _changed(terms, asked):
    if terms["status"] == "closed" and "status" in asked:
        asked = asked | {"status": "closed", "frozen": asked["status"] == "frozen" or None}
    merged = terms | asked | {"supersedes": None}
    merged["limits"] = merged.get("limits") or None
    return {name: value for name, value in merged.items() if value is not None}


def _terms(evidence, replay, entry):
    asked = _admins_call(evidence, replay, entry, "change").asked
    expected = _changed(replay.before(entry).in_force.terms, asked)
    unchanged_since = asked.get("supersedes", entry["supersedes"]) == entry["supersedes"]
    require(entry["terms"] == expected and unchanged_since, Promise.TERMS_IN_ORDER, entry, asked)


def _members_asked(call):
    return call.asked["members"] if call.kind == "set_members" else [call.asked]


def _member_limit(evidence, replay, entry):
    """A call's members all change, once each and in one commit. Each call has its own admin."""
    call = _admins_call(evidence, replay, entry, "set_member", "set_members")
    journal = replay.journal
    entries = [each for each in journal.of_kind("member_limit") if each["by"] == call.by]
    done = [(each["limitName"], each["member"], each.get("ownLimit")) for each in entries]
    asked = [(call.asked["name"], each["member"], each["limit"]) for each in _members_asked(call)]
    together = len(set(map(journal.committed_ms, entries))) == 1
    require(done == asked and together, Promise.REQUESTED, entry, call)


def _check_order_of_changes(evidence, journal):
    """Terms are one thing that changes, and each member's own limit is another."""
    kinds = ("change", "set_member", "set_members")
    by_admin = {call.by: call for kind in kinds for call in evidence.calls.of(kind, journal.budget)}
    landed = [
        (by_admin[entry["by"]], (entry.get("limitName"), entry.get("member")))
        for entry in journal.entries
        if entry["kind"] in ("terms", "member_limit")
    ]
    for (earlier, changed), (later, changed_later) in combinations(landed, 2):
        if changed == changed_later:
            in_order = earlier is not later and later.ended_ms > earlier.began_ms
            require(in_order, Promise.TERMS_IN_ORDER, earlier, later)


def _closed(evidence, replay, entry):
    if entry["cause"] == "requested":
        due = entry["by"] in [
            c.by for c in _possible(_sent(evidence, entry, "close"), replay, entry)
        ]
    elif entry["cause"] == "expired":
        due = replay.before(entry).expired(instant(entry["at"]))
    else:
        at_ms = replay.journal.committed_ms(entry)
        above = [evidence.journals[name] for name in requests.lineage(entry["budget"])[1:]]
        due = any(journal.in_force[journal.revision_at(at_ms)].closed for journal in above)
    require(due, Promise.ENDS, entry)


def _sub_budget(evidence, replay, entry):
    child, report = evidence.replays[entry["subBudget"]], entry["report"]
    revision = report["stateRevision"]
    true = revision < len(child.snapshots) and report == as_report(child, revision)
    require(true, Promise.HOLD_FOLLOWS_CHILD, entry)


def as_report(child, revision):
    snapshot = child.snapshots[revision]
    return {
        "stateRevision": revision,
        "consumed": snapshot.own().consumed,
        "reserved": snapshot.own().reserved,
        "closed": snapshot.in_force.closed,
    }


_CHECKS = {
    "created": _created,
    "decision": _decision,
    "observation": _observation,
    "refund": _refund,
    "review": _review,
    "terms": _terms,
    "member_limit": _member_limit,
    "closed": _closed,
    "sub_budget": _sub_budget,
}
