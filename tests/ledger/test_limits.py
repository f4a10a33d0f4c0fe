"""Named limits, their members, and labels."""

from dataclasses import replace

import pytest

from earmark.definitions import Counts, Every, Mode
from earmark.digest import arguments_digest, request_digest
from earmark.ledger.limits import Limit
from earmark.ledger.periods import Period
from tests.ledger.helpers import Ledger

ACME, ZETA = {"customer": "acme"}, {"customer": "zeta"}
EACH = Limit("each", 50, per="customer")
RATE = Limit("rate", 2, Period(Every.MINUTE, "UTC"), counts=Counts.CALLS)


def test_a_permit_is_held_on_every_limit_and_a_denial_on_none():
    ledger = Ledger(80, limits=(EACH, Limit("team", 70)))
    assert ledger.authorize("a", 50, labels=ACME).decision.room == 50

    by_member = ledger.authorize("b", 1, labels=ACME).decision
    by_team = ledger.authorize("c", 21, labels=ZETA).decision

    assert (by_member.limit_name, by_member.member, by_member.room) == ("each", "acme", 0)
    assert by_member.exceeded == ("amount", 50, 0, 50, None)
    assert (by_team.reason, by_team.limit_name, by_team.member) == ("over_limit", "team", None)
    assert by_team.room == 20
    assert ledger.totals == ledger.balance("team") == ledger.balance("each", "acme") == (0, 50)
    assert ledger.balance("each", "zeta") == (0, 0)


def test_settlement_and_refunds_reach_every_limit_and_so_does_spend_after_a_denial():
    ledger = Ledger(limits=(EACH, RATE))
    ledger.authorize("a", 50, labels=ACME)
    ledger.authorize("denied", 5, labels=ACME)

    ledger.observe("a", "occurred", 30)
    ledger.observe("denied", "occurred")
    ledger.refund("a", 30)

    assert (ledger.balance("each", "acme"), ledger.balance("rate")) == ((5, 0), (1, 0))


def test_a_limit_on_calls_counts_each_permit_that_is_not_released():
    ledger = Ledger(limits=(RATE,))
    ledger.spend("free", 10, observed=0)
    ledger.authorize("open", 10)
    denied = ledger.authorize("third", 1).decision
    assert (denied.exceeded, denied.room) == (("calls", 2, 1, 1, ledger.now + 60_000), 990)

    ledger.observe("open", "none")
    assert [ledger.reason(), ledger.reason()] == [None, "over_limit"]
    ledger.now += 60_000
    assert ledger.reason() is None


@pytest.mark.parametrize(
    ("per", "other"),
    [
        ("agent", {"agent": "ann"}),
        ("resource", {"resource": "tool:x"}),
        ("request", {"arguments_digest": "0" * 64}),
    ],
)
def test_a_limit_can_be_per_agent_resource_or_request_and_no_label_passes_for_one(per, other):
    ledger = Ledger(limits=(Limit("once", 1, per=per, counts=Counts.CALLS),))

    assert [ledger.reason(), ledger.reason(), ledger.reason(**other)] == [None, "over_limit", None]
    if per != "request":
        assert ledger.reason(labels={per: "someone-else"}) == "over_limit"


def test_a_limit_binds_only_its_resources_and_only_there_needs_its_label():
    ledger = Ledger(limits=(replace(EACH, resources=("llm:*",)),))

    assert ledger.reason(500) is None
    missing = ledger.authorize("a", 1, resource="llm:x").decision
    assert (missing.reason, missing.limit_name) == ("label_missing", "each")
    assert ledger.reason(51, resource="llm:x", labels=ACME) == "over_limit"


def test_a_watching_limit_counts_alerts_and_marks_but_denies_nothing():
    ledger = Ledger(limits=(replace(EACH, mode=Mode.WATCH),))
    asked = [(50, ACME), (1, ACME), (1, {})]

    made = [ledger.authorize(str(n), a, labels=ls).decision for n, (a, ls) in enumerate(asked)]

    assert [(d.reason, d.would_deny_by) for d in made] == [(None, ()), *[(None, ("each",))] * 2]
    assert (made[1].room, ledger.balance("each", "acme")) == (950, (0, 51))
    assert ["would have denied" in alert.message for alert in ledger.alerts] == [True]
    ledger.change(limits=(EACH,))
    assert ledger.reason(labels=ACME) == "over_limit"


def test_labels_are_part_of_the_request_and_none_leave_its_digest_as_it_was():
    ledger = Ledger()
    plain, labelled = ledger.authorize("a", 5), ledger.authorize("b", 5, labels=ACME)

    unlabelled = request_digest("call", "tool:search", arguments_digest(5, "GBP", None))
    assert plain.decision.request_digest == unlabelled != labelled.decision.request_digest
    assert {ledger.authorize("b", 5, labels=other).code for other in ({}, ZETA)} == {"key_reused"}
    assert ledger.journal[-1]["labels"] == ACME


def test_a_member_can_have_its_own_limit_be_blocked_and_go_back():
    ledger = Ledger(limits=(EACH,))
    ledger.authorize("a", 50, labels=ACME)

    for own, expected in [(60, None), (0, "over_limit"), (None, "over_limit"), (99, None)]:
        ledger.set_own_limit("each", "acme", own)
        assert ledger.reason(10, labels=ACME) == expected
    assert ledger.reason(51, labels=ZETA) == "over_limit"
    assert [entry["kind"] for entry in ledger.journal].count("member_limit") == 4


def test_a_members_limit_from_a_dead_caller_cannot_undo_a_later_block():
    ledger = Ledger(limits=(EACH,))
    stale = ledger.own_limits_command("each", {"zeta": 500, "acme": 500})
    ledger.set_own_limit("each", "acme", 0)

    assert ledger.run(stale).code == "terms_changed"
    assert [entry["member"] for entry in ledger.journal if "member" in entry] == ["acme"]


def test_a_limit_counts_from_when_it_was_added_and_keeps_its_totals_through_changes():
    ledger = Ledger()
    ledger.authorize("before", 40, labels=ACME)
    ledger.now += 1
    ledger.change(limits=(EACH,))
    ledger.authorize("after", 30, labels=ACME)
    ledger.observe("before", "occurred")

    ledger.change(limits=(RATE, replace(EACH, amount=31, resources=("tool:*",))))

    assert ledger.balance("each", "acme") == (0, 30)
    assert ledger.head.starts["each"] == (3, ledger.now)


@pytest.mark.parametrize(
    "change", [{"per": "run"}, {"per": None}, {"counts": Counts.CALLS}, {"period": RATE.period}]
)
def test_what_would_reset_a_limit_cannot_be_changed(change):
    ledger = Ledger(limits=(EACH,))

    assert ledger.change(limits=(replace(EACH, **change),)).code == "limit_fixed"


@pytest.mark.parametrize("limit", [EACH, Limit("each", 50)])
def test_a_limit_that_is_added_again_owes_nothing_to_older_operations(limit):
    ledger, member = Ledger(limits=(limit,)), "acme" if limit.per else None
    ledger.authorize("old", 50, labels=ACME)
    ledger.change(limits=())
    ledger.change(limits=(limit,))
    ledger.authorize("new", 20, labels=ACME)

    ledger.observe("old", "none")

    assert (ledger.balance("each", member), ledger.totals) == ((0, 20), (0, 20))


def test_a_delegation_is_held_on_its_limits_whatever_their_resources():
    ledger = Ledger(limits=(replace(EACH, resources=("llm:*",)),))

    assert ledger.delegate("nameless", 1).decision.reason == "label_missing"
    assert ledger.delegate("big", 51, labels=ACME).decision.limit_name == "each"
    child = ledger.delegate("c", 50, labels=ACME)
    assert ledger.balance("each", "acme") == (0, 50)
    assert child.authorize("theirs", 1, labels=ZETA).code == "forbidden"
    assert child.spend("a", 20).request.labels == ACME
    child.close()
    assert ledger.balance("each", "acme") == (20, 0)


@pytest.mark.parametrize(
    "limit", [RATE, Limit("l", 50, per="resource"), Limit("l", 50, per="request")]
)
def test_only_an_admin_can_delegate_where_no_hold_stands_for_the_limit(limit):
    ledger, watched = Ledger(limits=(limit,)), Ledger(limits=(replace(limit, mode=Mode.WATCH),))

    assert ledger.delegate("c", 10).code == "forbidden"
    assert ledger.delegate("c", 10, by_admin=True).head.id == "b.c"
    assert watched.delegate("c", 10).head.id == "b.c"


@pytest.mark.parametrize(
    "block",
    [
        lambda root: root.change(limit=0),
        lambda root: root.change(limits=(Limit("stop", 0),)),
        lambda root: root.set_own_limit("each", "acme", 0),
        lambda root: root.set_own_limit("agents", "bot", 0),
    ],
)
def test_an_ancestors_limit_of_zero_denies_all_the_way_down(block):
    root = Ledger(limits=(EACH, Limit("agents", 50, per="agent")))
    below = root.delegate("c", 50, labels=ACME).delegate("c", 50, agent="bot/c")
    root.change(limit=1)
    assert below.reason(agent="bot/c/c") is None

    block(root)

    made = below.authorize("a", 1, agent="bot/c/c").decision
    assert (made.reason, made.denied_by, made.room) == ("over_limit", "b", 0)
    assert below.delegate("more", 1).decision.denied_by == "b"


def test_a_tentative_request_that_does_not_fit_decides_nothing_and_says_if_holds_are_why():
    ledger = Ledger(limits=(EACH,))
    ledger.authorize("spent", 10, labels=ACME)
    ledger.observe("spent", "occurred")
    ledger.authorize("held", 30, labels=ACME)
    revision = ledger.head.revision

    near, far = (ledger.authorize("a", n, True, labels=ACME).shortfall for n in (40, 41))

    assert (near.room, near.room_without_holds, near.member) == (10, 40, "acme")
    assert (near.only_holds, far.only_holds, ledger.head.revision) == (True, False, revision)
    ledger.observe("held", "none")
    assert ledger.authorize("a", 40, True, labels=ACME).permitted
    assert ledger.authorize("b", 1, True).decision.reason == "label_missing"
