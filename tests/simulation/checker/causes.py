"""From the journals to the callers: every entry has a cause."""

from itertools import combinations

from tests.simulation.checker import rules
from tests.simulation.checker.evidence import MAY_HAVE_ACTED, asks_for, overflows
from tests.simulation.checker.promises import Promise, require
from tests.simulation.checker.replay import observed
from tests.simulation.checker.rules import moment

_RULES = ("maxAmount", "allowedResources", "expiresAt")


def check_causes(evidence):
    for replay in evidence.replays.values():
        for entry in replay.entries:
            if check := _CHECKS.get(entry["kind"]):
                check(evidence, replay, entry)
        _check_order_of_changes(evidence, replay)


def _possible(calls, replay, entry):
    committed_ms = replay.committed_ms(entry)
    return [c for c in calls if c.outcome in MAY_HAVE_ACTED and c.began_ms < committed_ms]


def _created(evidence, replay, entry):
    if "." not in replay.budget:
        return
    parent, key = entry["parent"]["budget"], entry["parent"]["operationKey"]
    hold = evidence.replays[parent].accounts.get(key)
    funded = hold and hold.decision.get("subBudget") == replay.budget
    require(funded, Promise.HOLD_FOLLOWS_CHILD, entry)
    highest = max(standing.terms["limit"] for standing in replay.standings[1:])
    require(highest <= hold.held, Promise.HOLD_FOLLOWS_CHILD, entry, highest)
    asked = evidence.calls("delegate", parent, key)[0].asked
    same = all(entry["terms"].get(name) == asked.get(name) for name in _RULES)
    require(same, Promise.REQUESTED, entry, asked)


def _decision(evidence, replay, entry):
    requests = evidence.requests(replay.budget, entry["operationKey"])
    # A caller can learn that its own permit was observed before it learns of the permit.
    outcomes = (*MAY_HAVE_ACTED, "already_observed")
    causes = [call for call in requests if asks_for(call, entry) and call.outcome in outcomes]
    first = [call for call in causes if call.answer.get("replayed") is False]
    require(len(first) <= 1, Promise.ONE_DECISION, *first)
    require(causes, Promise.REQUESTED, entry, *requests)

    span_ms = (first or causes)[0].began_ms, replay.committed_ms(entry)
    amount = entry["consumption"]["requested"]
    request = amount, None if "subBudget" in entry else entry["resource"]
    for ancestor in rules.lineage(replay.budget)[1:]:
        ways = evidence.objections(ancestor, request, span_ms, [moment(entry["at"])])
        if entry["decision"] == "permit":
            require(set() in ways, Promise.RULES_BIND, entry, ancestor, ways)
        elif entry["deniedBy"] == ancestor:
            require(entry["reason"] in set().union(*ways), Promise.DENIALS_HAVE_CAUSE, entry)


def _observation(evidence, replay, entry):
    sent = evidence.calls("observe", replay.budget, entry["operationKey"])
    told = observed(entry) in [observed(c.asked, c.by) for c in _possible(sent, replay, entry)]
    require(told, Promise.NOTHING_UNOBSERVED, entry)
    applied = list(map(observed, replay.accounts[entry["operationKey"]].observations))
    once = applied.count(observed(entry)) == 1
    require(once or overflows(sent), Promise.APPLIED_ONCE, entry)


def _refund(evidence, replay, entry):
    sent = evidence.calls("refund", replay.budget, entry["operationKey"])
    asked = [
        (c.by, c.asked["refundKey"], c.asked["amount"]) for c in _possible(sent, replay, entry)
    ]
    wanted = (entry["by"], entry["refundKey"], entry["amount"]) in asked
    require(wanted, Promise.REQUESTED, entry, *sent)


def _terms(evidence, replay, entry):
    sent = [call for call in evidence.calls("change", replay.budget) if call.by == entry["by"]]
    require(_possible(sent, replay, entry), Promise.REQUESTED, entry, *sent)
    merged = replay.standings[entry["stateRevision"] - 1].terms | sent[0].asked
    expected = {name: value for name, value in merged.items() if value is not None}
    require(entry["terms"] == expected, Promise.TERMS_IN_ORDER, entry, expected)


def _check_order_of_changes(evidence, replay):
    calls = {call.by: call for call in evidence.calls("change", replay.budget)}
    landed = [calls[entry["by"]] for entry in replay.of_kind("terms")]
    for earlier, later in combinations(landed, 2):
        in_order = earlier is not later and later.ended_ms > earlier.began_ms
        require(in_order, Promise.TERMS_IN_ORDER, earlier, later)


def _closed(evidence, replay, entry):
    if entry["cause"] == "requested":
        sent = _possible(evidence.calls("close", replay.budget), replay, entry)
        due = entry["by"] in [call.by for call in sent]
    elif entry["cause"] == "expired":
        due = rules.expired(entry["terms"], moment(entry["at"]))
    else:
        at_ms = replay.committed_ms(entry)
        above = [evidence.replays[name] for name in rules.lineage(replay.budget)[1:]]
        due = any(a.standings[a.revision_at(at_ms)].terms["status"] == "closed" for a in above)
    require(due, Promise.ENDS, entry)


def _sub_budget(evidence, replay, entry):
    child, report = evidence.replays[entry["subBudget"]], entry["report"]
    revision = report["stateRevision"]
    true = revision < len(child.standings) and report == as_report(child, revision)
    require(true, Promise.HOLD_FOLLOWS_CHILD, entry)


def as_report(child, revision):
    standing = child.standings[revision]
    return {
        "stateRevision": revision,
        "consumed": standing.consumed,
        "reserved": standing.reserved,
        "closed": standing.terms["status"] == "closed",
    }


_CHECKS = {
    "created": _created,
    "decision": _decision,
    "observation": _observation,
    "refund": _refund,
    "terms": _terms,
    "closed": _closed,
    "sub_budget": _sub_budget,
}
