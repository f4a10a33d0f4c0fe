"""From the callers to the journals: every answer was true."""

from copy import copy

from tests.simulation.checker import rules
from tests.simulation.checker.evidence import asks_for, overflows
from tests.simulation.checker.promises import Promise, require
from tests.simulation.checker.replay import observed
from tests.simulation.checker.rules import moment

_LONGEST_TEAR_MS = 100


def check_answers(evidence):
    for call in evidence.history.calls:
        if call.outcome in ("unknown", "killed"):
            require(evidence.history.faults, Promise.AVAILABLE, call)
        else:
            _CHECKS[call.kind](evidence, evidence.replays[call.budget], call)


def _agrees(true, call, *others):
    require(true, Promise.ANSWERS_AGREE, call, *others)


def _during(replay, call):
    return replay.between(call.began_ms, call.ended_ms)


def _decided_before(evidence, call, at_ms):
    decided = evidence.history.decided_ms[call.budget]
    return decided.get(call.asked["operationKey"], at_ms) < at_ms


def _siblings(evidence, call, kind):
    return evidence.calls(kind, call.budget, call.asked["operationKey"])


def _conclusive(evidence, call):
    return [c for c in _siblings(evidence, call, "observe") if c.asked["effect"] != "unknown"]


def _concluded_before(evidence, call):
    told = _conclusive(evidence, call)
    return any(c.outcome == "answered" and c.ended_ms < call.began_ms for c in told)


def _may_be_concluded(evidence, call):
    return any(c.began_ms < call.ended_ms for c in _conclusive(evidence, call))


def _suspended(evidence, call, when):
    """Whether some budget in the lineage was frozen at `any` time in the call, or at `all`."""
    return any(
        when(standing.suspended for standing in _during(evidence.replays[budget], call))
        for budget in rules.lineage(call.budget)
    )


def _request(evidence, replay, call):
    if call.outcome == "too_deep":
        return _agrees(call.budget.count(".") == 5, call)
    if call.outcome == "budget_exists":
        child = evidence.replays.get(f"{call.budget}.{call.asked['name']}")
        key = call.asked["operationKey"]
        return _agrees(child and child.entries[0]["parent"]["operationKey"] != key, call)
    account = replay.accounts.get(call.asked["operationKey"])
    _agrees(account and _decided_before(evidence, call, call.ended_ms), call)
    entry, retry = account.decision, _decided_before(evidence, call, call.began_ms)
    _agrees(asks_for(call, entry) != (call.outcome == "key_reused"), call, entry)
    if retry and call.kind == "authorize":
        require(not call.writes, Promise.WRITES_NOTHING, call)
    if call.outcome == "already_observed":
        return _agrees(account.held and _may_be_concluded(evidence, call), call)
    if call.outcome == "suspended":
        return _agrees(account.held and _suspended(evidence, call, any), call)
    if call.outcome == "key_reused":
        return None
    _agrees(call.outcome == "answered", call)
    same = all(call.answer.get(n) == entry.get(n) for n in ("decision", "reason", "consumption"))
    _agrees(same and call.answer["receipt"] == replay.digests[entry["stateRevision"]], call, entry)
    if retry and account.held:
        stale = _concluded_before(evidence, call) or _suspended(evidence, call, all)
        require(not stale, Promise.STALE_PERMITS, call)
    return _agrees(call.answer["replayed"] or not retry, call)


def _check(evidence, replay, call):
    _agrees(call.outcome == "answered", call)
    require(not call.writes, Promise.WRITES_NOTHING, call)
    request, span_ms = (
        (call.asked["amount"], call.asked["resource"]),
        (call.began_ms, call.ended_ms),
    )
    moments = [evidence.moment(at_ms + call.skew_ms) for at_ms in span_ms]
    # A budget's own time never runs backwards, and it is the time that its ancestors are read at.
    moments += [max(moments[0], standing.at) for standing in _during(replay, call)]
    ways = [
        evidence.objections(budget, request, span_ms, moments, own=budget == call.budget)
        for budget in rules.lineage(call.budget)
    ]
    if reason := call.answer["reason"]:
        _agrees(any(reason in reasons for way in ways for reasons in way), call, ways)
    else:
        _agrees(all(set() in way for way in ways), call, ways)


def _refused_for_what_it_is(evidence, replay, call):
    """Checks the refusals that any call about an operation can get. Says whether this was one."""
    account = replay.accounts.get(call.asked["operationKey"])
    if call.outcome == "not_found":
        _agrees(not _decided_before(evidence, call, call.began_ms), call)
        return True
    _agrees(account, call)
    delegated = bool(account.held) and "subBudget" in account.decision
    _agrees(delegated == (call.outcome == "delegated"), call)
    return delegated


def _claimed_by_another(evidence, call):
    claims = _siblings(evidence, call, "claim")
    return [c for c in claims if c.asked["claimKey"] != call.asked.get("claimKey")]


def _observe(evidence, replay, call):
    if _refused_for_what_it_is(evidence, replay, call):
        return
    rivals = _claimed_by_another(evidence, call)
    needs_claim = call.asked["effect"] == "none" and not call.by.startswith("admin")
    if call.outcome != "answered":
        _agrees(call.outcome == "already_claimed" and needs_claim and rivals, call)
        return
    account = replay.accounts[call.asked["operationKey"]]
    if observed(call.asked, call.by) not in map(observed, account.observations):
        with_it = copy(account)
        with_it.observations = [*account.observations, call.asked | {"observer": call.by}]
        adds_nothing = (with_it.outcome(), with_it.flags()) == (account.outcome(), account.flags())
        forgotten = adds_nothing and overflows(_siblings(evidence, call, "observe"))
        require(forgotten, Promise.APPLIED_ONCE, call)
    winners = [rival for rival in rivals if rival.outcome == "answered"]
    require(not (needs_claim and winners), Promise.ONE_RUN, call, *winners)


def _claim(evidence, replay, call):
    if _refused_for_what_it_is(evidence, replay, call):
        return
    permitted = replay.accounts[call.asked["operationKey"]].held
    rivals = _claimed_by_another(evidence, call)
    if call.outcome == "answered":
        alone = all(rival.outcome != "answered" for rival in rivals)
        is_open = permitted and not _concluded_before(evidence, call)
        require(alone and is_open, Promise.ONE_RUN, call, *rivals)
        return
    causes = {
        "not_open": not permitted or _may_be_concluded(evidence, call),
        "already_claimed": rivals,
        "suspended": _suspended(evidence, call, any),
    }
    _agrees(causes.get(call.outcome), call)


def _refund(evidence, replay, call):
    if _refused_for_what_it_is(evidence, replay, call):
        return
    key, amount = call.asked["operationKey"], call.asked["amount"]
    refunded = replay.accounts[key].refunds.get(call.asked["refundKey"])
    # A torn commit can show the operation a little before or after the head.
    postings = [e for e in replay.entries if e.get("operationKey") == key and "operation" in e]
    shown = [e for e in postings if replay.committed_ms(e) < call.began_ms - _LONGEST_TEAR_MS]
    levels = [0, *(entry["operation"]["consumed"] for entry in postings)][len(shown) :]
    true = {
        "answered": refunded == amount,
        "key_reused": refunded not in (None, amount),
        "exceeds_consumed": min(levels) < amount,
    }
    _agrees(true.get(call.outcome), call)


def _budget(evidence, replay, call):
    _agrees(call.outcome == "answered", call)
    answer, revision = call.answer, call.answer["stateRevision"]
    _agrees(replay.revision_at(call.began_ms) <= revision < len(replay.standings), call)
    standing = replay.standings[revision]
    turned = moment(answer["resetsAt"]) != standing.resets_at
    if turned:
        now = evidence.moment(call.ended_ms + call.skew_ms)
        require(now >= standing.resets_at, Promise.PERIODS, call)
    totals = (0, 0) if turned else (standing.consumed, standing.reserved)
    shown = answer["consumed"], answer["reserved"], answer["limit"], answer["status"]
    _agrees(shown == (*totals, standing.terms["limit"], standing.terms["status"]), call, standing)


def _read(evidence, replay, call):
    require(not call.writes, Promise.WRITES_NOTHING, call)
    _budget(evidence, replay, call)


def _change(evidence, replay, call):
    if call.outcome == "budget_closed":
        # A sub-budget's end is recorded with its next change, and is final before that.
        now = evidence.moment(call.ended_ms + call.skew_ms)
        own = [rules.expired(s.terms, max(now, s.at)) for s in _during(replay, call)]
        last = [_during(evidence.replays[name], call)[-1] for name in rules.lineage(call.budget)]
        closed = any(standing.terms["status"] == "closed" for standing in last)
        _agrees(closed or (any(own) and "." in call.budget), call)
    elif call.outcome == "exceeds_delegation":
        _agrees(call.asked["limit"] > replay.standings[1].terms["limit"], call)
    else:
        _budget(evidence, replay, call)
        landed = [e["stateRevision"] for e in replay.of_kind("terms") if e["by"] == call.by]
        _agrees(landed and landed[0] <= call.answer["stateRevision"], call)


def _close(evidence, replay, call):
    allowed = call.by.startswith("admin") or call.by == replay.entries[0]["by"]
    _agrees(allowed != (call.outcome == "forbidden"), call)
    if allowed:
        _budget(evidence, replay, call)
        _agrees(call.answer["status"] == "closed", call)


_CHECKS = {
    "create": _budget,
    "read": _read,
    "change": _change,
    "close": _close,
    "authorize": _request,
    "delegate": _request,
    "check": _check,
    "observe": _observe,
    "claim": _claim,
    "refund": _refund,
}
