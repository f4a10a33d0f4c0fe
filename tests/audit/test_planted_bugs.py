"""The real ledger with one rule broken signs a journal that the replay finds fault with."""

from dataclasses import replace

import pytest

from earmark.definitions import Every, Reason, Status
from earmark.ledger import decisions, delegation, limits, scope, terms
from earmark.ledger import operation as operation_module
from earmark.ledger.budget import Budget
from earmark.ledger.denials import Assessment
from earmark.ledger.limits import Balance, Count, Limit
from earmark.ledger.operation import Operation, Request
from tests.audit.desk import codes
from tests.audit.histories import HOUR_MS, MINUTE_MS, History, Refused
from tests.audit.planting import plant
from tests.audit.wandering import new_family

SEEDS = range(30)


def without_own_limits(real, budget, limit, now_ms, member=None):
    return real(budget, limit, now_ms, member and replace(member, own_limits={}))


def covered_in_full(real, balance, share, before, after):
    return real(balance, replace(share, covered=100), before, after)


def late_on_own_limit_only(real, balance, share, before, after):
    is_late = share.resets_at_ms != balance.totals.resets_at_ms
    return (
        (balance, share) if is_late and balance.limit.name else real(balance, share, before, after)
    )


def minutes_as_hours(real, period, now_ms):
    return real(replace(period, every=Every.HOUR) if period.every == "minute" else period, now_ms)


def calls_never_released(real, operation, limit):
    released = limit.counts == "calls" and operation.state == "released"
    return Count(0, 1) if released else real(operation, limit)


def thawed_by_closing(real, book, *given):
    active = replace(book.budget.terms, status=Status.ACTIVE)
    thawed = replace(book, budget=replace(book.budget, terms=active))
    return real(thawed if book.budget.terms.status is Status.FROZEN else book, *given)


def endless_grant(real, key, amount, creator, _, labels):
    return real(key, amount, creator, None, labels)


BUGS = {
    "named limits always fit": (
        (Balance, "fits", lambda real, self, n: bool(self.limit.name) or real(self, n)),
        "over_limit",
    ),
    "one member for all": (
        (Request, "member", lambda real, self, per: real(self, per) and "acme"),
        "wrong_totals",
    ),
    "members' own limits ignored": ((Budget, "balance", without_own_limits), "wrong_totals"),
    "a limit added again has its old totals": (
        (Budget, "limit_id", lambda _, self, limit: limit.name),
        "wrong_totals",
    ),
    "released calls count": ((Operation, "count_on", calls_never_released), "wrong_totals"),
    "resources ignored": ((scope, "matches", lambda *_: True), "wrong_totals"),
    "a delegation is matched like a call": (
        (scope, "of_request", lambda real, budget, request, _: real(budget, request, False)),
        "wrong_totals",
    ),
    "no label needed": (
        (
            Assessment,
            "_denials",
            lambda real, self: (d for d in real(self) if d.reason is not Reason.LABEL_MISSING),
        ),
        "against_terms",
    ),
    "the last reason is given": (
        (Assessment, "_denials", lambda real, self: reversed(list(real(self)))),
        "wrong_denial",
    ),
    "watching limits deny": ((Limit, "enforced", lambda *_: True), "wrong_denial"),
    "nothing would deny": ((Assessment, "would_deny_by", lambda *_: ()), "wrong_denial"),
    "room on the own limit only": (
        (Assessment, "room", lambda _, self: self.balances[0].available),
        "wrong_totals",
    ),
    "any limit makes permits lapse": ((Limit, "caps_amounts", lambda *_: True), "wrong_time"),
    "minutes last an hour": ((limits, "next_boundary_ms", minutes_as_hours), "wrong_time"),
    "labels not in the digest": (
        (operation_module, "arguments_digest", lambda real, *given: real(*given[:3], {})),
        "malformed",
    ),
    "a sub-budget sheds its labels": (
        (scope, "as_made_in", lambda _, budget, request: request),
        "against_terms",
    ),
    "closing lifts a freeze": ((terms, "close", thawed_by_closing), "wrong_terms"),
    "sub-budgets never end": ((delegation, "Grant", endless_grant), "outlived_period"),
    "reports are not sent": ((delegation, "report_due", lambda *_: None), "missing_report"),
    "late spend is covered by the hold": ((Balance, "posted", covered_in_full), "uncounted_spend"),
    "late spend skips named limits": (
        (Balance, "posted", late_on_own_limit_only),
        "uncounted_spend",
    ),
}


def test_without_a_bug_every_family_is_sound(desk):
    for seed in SEEDS:
        report = desk.audit_family(new_family(seed))

        assert (report["findings"], report["underOldRules"], report["notes"]) == ([], [], []), seed


@pytest.mark.parametrize(("bug", "code"), BUGS.values(), ids=BUGS)
def test_a_planted_bug_is_found(desk, monkeypatch, bug, code):
    plant(monkeypatch, *bug)

    assert any(code in codes(desk.audit_family(new_family(seed))) for seed in SEEDS)


def found(desk, *family):
    return [
        (each["code"], each["budget"], *each["amounts"].values())
        for each in desk.audit_family(family)["findings"]
    ]


def test_sub_budgets_of_three_hours_that_spend_in_one(desk, monkeypatch):
    monkeypatch.setattr(Budget, "has_expired", lambda *_: False)
    team = History(limit=100, every="hour")
    children = [team.wait(HOUR_MS).delegate(name, 100) for name in ("a", "b", "c")]
    for child in children:
        child.now_ms = team.now_ms
        child.ask("work", 100)

    expected = [("outlived_period", "team.a", 100), ("outlived_period", "team.b", 100)]
    assert found(desk, team, *children) == found(desk, *children) == expected


def claimed_after_the_turn(late_ms):
    team = History(limit=100, every="hour").ask("job", 100)
    team.now_ms = team.budget.own.totals.resets_at_ms + late_ms
    return team.claim("job").wait(HOUR_MS).observe("job", "unknown").observe("job", "occurred")


def test_a_claim_is_in_time_for_exactly_five_minutes(desk, monkeypatch):
    assert found(desk, claimed_after_the_turn(5 * MINUTE_MS)) == []
    with pytest.raises(Refused, match="lapsed"):
        claimed_after_the_turn(5 * MINUTE_MS + 1)

    monkeypatch.setattr(decisions, "GRACE_MS", HOUR_MS)

    assert found(desk, claimed_after_the_turn(5 * MINUTE_MS + 1)) == [("lapsed_claim", "team", 100)]


def test_operations_reported_as_nothing_and_raised_after_the_turn(desk, monkeypatch):
    plant(monkeypatch, Balance, "posted", covered_in_full)
    team = History(limit=100, every="hour")
    for key in "abcde":
        team.ask(key, 100).observe(key, "occurred", 0)
    team.wait(HOUR_MS)
    for key in "abcde":
        team.observe(key, "occurred", 100)

    assert found(desk, team) == [("uncounted_spend", "team", 100)] * 5
