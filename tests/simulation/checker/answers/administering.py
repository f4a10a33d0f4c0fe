"""The answers that show or change a budget, or one member's balance."""

from tests.simulation.checker import requests
from tests.simulation.checker.answers.facts import agrees
from tests.simulation.checker.limits import FIXED_FIELDS
from tests.simulation.checker.periods import instant
from tests.simulation.checker.promises import Promise, require


def budget(evidence, call):
    agrees(call.outcome == "answered", call)
    answer, replay = call.answer, evidence.replays[call.budget]
    revision = answer["stateRevision"]
    agrees(replay.journal.revision_at(call.began_ms) <= revision < len(replay.snapshots), call)
    snapshot = replay.snapshots[revision]
    in_force = snapshot.in_force
    shown = answer["status"], answer["frozen"], instant(answer["expiresAt"]), answer["labels"]
    true = in_force.terms["status"], in_force.frozen, in_force.expires_at, in_force.labels
    agrees(shown == true, call, in_force)
    limits = [answer | {"name": None}, *answer["limits"]]
    agrees([x["name"] for x in limits] == [limit.name for limit in in_force.limits], call, in_force)
    for stated, limit in zip(limits, in_force.limits, strict=True):
        if not limit.per:
            _shows_balance(evidence, call, stated, [(snapshot, limit)])


def _shows_balance(evidence, call, stated, candidates):
    shown = [stated[name] for name in ("limit", "consumed", "reserved", "available")]
    possible = [
        snapshot.balance(limit, stated.get("member"), at)
        for snapshot, limit in candidates
        for at in {*evidence.times(call), *evidence.calls.clock(call)}
    ]
    possible = [b for b in possible if b.resets_at == instant(stated["resetsAt"])]
    require(possible, Promise.PERIODS, call)
    possible = [b for b in possible if shown == [b.amount, b.consumed, b.reserved, b.available]]
    agrees(possible, call, stated)
    if "since" in stated:
        entries = evidence.journals[call.budget].entries
        added = [instant(entries[balance.limit.added - 1]["at"]) for balance in possible]
        agrees(instant(stated["since"]) in added, call, stated)


def read(evidence, call):
    require(not call.writes, Promise.WRITES_NOTHING, call)
    budget(evidence, call)


def _may_be_closed(evidence, call):
    # A sub-budget's end is recorded with its next change, and is final before that.
    expired = any(s.expired(max(evidence.times(call))) for s in evidence.during(call))
    last = [evidence.during(call, name)[-1] for name in requests.lineage(call.budget)]
    return any(snapshot.in_force.closed for snapshot in last) or (expired and "." in call.budget)


def change(evidence, call):
    asked, journal = call.asked, evidence.journals[call.budget]
    if call.outcome == "answered":
        budget(evidence, call)
        landed = [e["stateRevision"] for e in journal.of_kind("terms") if e["by"] == call.by]
        agrees(landed and landed[0] <= call.answer["stateRevision"], call)
        return
    seen, granted = [snapshot.in_force for snapshot in evidence.during(call)], journal.in_force[1]
    # To make a closed budget active only lifts its freeze, so it is refused if there is none.
    lifts_freeze = asked == {"status": "active"} and all(in_force.frozen for in_force in seen)
    require(asked != {"status": "frozen"} and not lifts_freeze, Promise.FREEZES, call)
    too_late = asked.get("expiresAt") and instant(asked["expiresAt"]) > granted.ends_at
    too_much = "." in call.budget and asked.get("limit", 0) > granted.terms["limit"]
    causes = {
        "budget_closed": _may_be_closed(evidence, call),
        "exceeds_delegation": too_late or too_much,
        "limit_fixed": any(
            _refits(x, in_force) for x in asked.get("limits", ()) for in_force in seen
        ),
        "terms_changed": "supersedes" in asked
        and any(requests.digest(in_force.terms) != asked["supersedes"] for in_force in seen),
    }
    agrees(causes.get(call.outcome), call)


def _refits(wanted, in_force):
    limit = in_force.named(wanted["name"])
    return limit and any(wanted.get(name) != getattr(limit, name) for name in FIXED_FIELDS)


def close(evidence, call):
    allowed = call.key.is_admin or call.by == evidence.journals[call.budget].entries[0]["by"]
    require(allowed != (call.outcome == "forbidden"), Promise.ROLES, call)
    if allowed:
        budget(evidence, call)
        agrees(call.answer["status"] == "closed", call)


def balance(evidence, call):
    require(not call.writes, Promise.WRITES_NOTHING, call)
    _member(evidence, call)


def _member(evidence, call):
    views = evidence.views(call.budget, (call.began_ms, call.ended_ms))
    limits = [view.in_force.named(call.asked["name"]) for view in views]
    if call.outcome == "answered":
        known = [(view, limit) for view, limit in zip(views, limits, strict=True) if limit]
        _shows_balance(evidence, call, call.answer, known)
    else:
        causes = {
            "not_found": None in limits,
            "invalid_request": any(limit and not limit.per for limit in limits),
            "budget_closed": call.kind != "balance" and _may_be_closed(evidence, call),
        }
        agrees(causes.get(call.outcome), call)


def set_member(evidence, call):
    if call.outcome == "answered":
        entries = evidence.journals[call.budget].of_kind("member_limit")
        agrees(call.by in [entry["by"] for entry in entries], call)
        # A limit that was removed meanwhile has no totals left to show.
        if not all(s.in_force.named(call.asked["name"]) for s in evidence.during(call)):
            return
    _member(evidence, call)


def set_members(evidence, call):
    if call.outcome == "answered":
        entries = evidence.journals[call.budget].of_kind("member_limit")
        agrees(call.by in [entry["by"] for entry in entries], call)
    else:
        _member(evidence, call)
