"""Requests that wait for a person: honest journals, and the real ledger with one rule broken."""

from dataclasses import replace

import pytest

from earmark.definitions import Status
from earmark.ledger import approvals, observations
from earmark.ledger.denials import Assessment
from earmark.ledger.operation import Operation
from tests.audit.desk import codes
from tests.audit.histories import DAY_MS, HOUR_MS, History, Refused, forged, reviewed
from tests.audit.planting import plant


def waiting(agent="scout", **rules):
    return History(approval_above=100, **rules).ask("big", 101, agent=agent)


def said(desk, *family):
    return [(each["code"], each["message"]) for each in desk.audit_family(family)["findings"]]


def test_every_end_of_a_wait_is_sound(desk):
    report = desk.audit_family([reviewed()])

    (journal,) = report["journals"]
    assert report["findings"] == []
    assert journal["totals"] == {"limit": 5000, "consumed": 0, "reserved": 702}
    flagged = {each["operationKey"]: each["flags"] for each in journal["flagged"]}
    assert flagged == {"rejected": ["unauthorized"], "jumped": ["unauthorized"]}


def test_an_ancestors_rule_binds_calls_and_not_the_delegation(desk):
    team = History(approval_above=100)
    child = team.delegate("intern", 5000).ask("a", 500).ask("b", 500, waits=False)

    assert said(desk, team, child.review("a", "approve")) == []


def test_a_request_can_be_rejected_while_frozen_and_approved_at_the_last_moment(desk):
    team = waiting().ask("other", 200).change(status=Status.FROZEN).review("other", "reject")
    team.change(status=Status.ACTIVE).now_ms = team.operations["big"].approval.review_by_ms - 8

    assert said(desk, team.review("big", "approve").claim("big").observe("big", "occurred")) == []


def in_another_name(real, book, command, now_ms):
    return real(book, replace(command, by=Anybody(command.by)), now_ms)


class Anybody(str):
    """A name that the ledger's comparison with the agent's never matches."""

    def __format__(self, _):
        return "anybody"


NEVER_TOO_LATE = (approvals, "_too_late", lambda *_: None)
ALWAYS_OPEN = (approvals, "_cannot_permit", lambda *_: None)
REFUSED_BY_THE_LEDGER = {
    "by the agent": (
        (approvals, "review", in_another_name),
        lambda: waiting().review("big", "approve", by="scout"),
        ("wrong_review", "in the name of 'scout', who had asked"),
    ),
    "by whoever delegated to the agent": (
        (approvals, "review", in_another_name),
        lambda: waiting("ann/x").review("big", "approve", by="ann"),
        ("wrong_review", "whose delegate 'ann/x' had asked"),
    ),
    "while frozen": (
        ALWAYS_OPEN,
        lambda: waiting().change(status=Status.FROZEN).review("big", "approve"),
        ("wrong_review", "while the budget was frozen"),
    ),
    "while closed": (
        ALWAYS_OPEN,
        lambda: waiting().close().review("big", "approve"),
        ("wrong_review", "while the budget was closed"),
    ),
    "while expired": (
        ALWAYS_OPEN,
        lambda: (
            waiting(expires_at_ms=History().now_ms + HOUR_MS).wait(HOUR_MS).review("big", "approve")
        ),
        ("wrong_review", "while the budget was expired"),
    ),
    "after a day": (
        NEVER_TOO_LATE,
        lambda: waiting().wait(DAY_MS - 7).review("big", "approve"),
        ("wrong_review", "its time had run out"),
    ),
    "after the period's end": (
        NEVER_TOO_LATE,
        lambda: waiting(every="hour").wait(HOUR_MS).review("big", "approve"),
        ("wrong_review", "its time had run out"),
    ),
    "a second verdict": (
        NEVER_TOO_LATE,
        lambda: waiting().review("big", "approve").review("big", "reject"),
        ("wrong_review", "had its verdict in revision 3"),
    ),
    "after it was withdrawn": (
        (Operation, "concluded", lambda *_: False),
        lambda: waiting().observe("big", "none").review("big", "approve"),
        ("wrong_review", "had a reported outcome"),
    ),
}


@pytest.mark.parametrize(
    ("bug", "story", "finding"), REFUSED_BY_THE_LEDGER.values(), ids=REFUSED_BY_THE_LEDGER
)
def test_a_verdict_that_the_ledger_should_refuse(desk, monkeypatch, bug, story, finding):
    with pytest.raises(Refused):
        story()
    plant(monkeypatch, *bug)

    ((code, message),) = said(desk, story())

    assert code == finding[0]
    assert finding[1] in message


def early_timeout(real, book, key, now_ms):
    operation = book.operations[key]
    hurried = replace(operation, approval=replace(operation.approval, review_by_ms=now_ms))
    return real(book.with_operation(hurried), key, now_ms)


WRONGLY_DECIDED = {
    "nobody is asked": ((Assessment, "awaits_approval", lambda *_: False), waiting, "unapproved"),
    "everybody waits": (
        (Assessment, "awaits_approval", lambda *_: True),
        lambda: History(approval_above=100).ask("small", 100),
        "wrong_denial",
    ),
    "a wait needs no room": (
        (Assessment, "_denials", lambda *_: iter(())),
        lambda: waiting(limit=100),
        "over_limit",
    ),
    "the wait outlasts the period": (
        (approvals, "requested", lambda real, _, now_ms: real(None, now_ms)),
        lambda: waiting(every="hour"),
        "wrong_time",
    ),
    "a timeout comes early": (
        (approvals, "time_out", early_timeout),
        lambda: waiting().wait(DAY_MS - 8).time_out("big"),
        "unexplained_release",
    ),
}


@pytest.mark.parametrize(("bug", "story", "code"), WRONGLY_DECIDED.values(), ids=WRONGLY_DECIDED)
def test_a_wait_that_is_wrongly_skipped_begun_or_ended(desk, monkeypatch, bug, story, code):
    assert said(desk, story()) == []
    plant(monkeypatch, *bug)

    assert codes(desk.audit_family([story()])) == [code]


@pytest.mark.parametrize(
    ("verdict", "words"), [("approve", "before its approval"), ("reject", "had no permit")]
)
def test_a_claim_before_the_verdict_is_one_finding(desk, monkeypatch, verdict, words):
    def unchecked(_real, _book, operation, claim, now_ms):
        return replace(operation, claim=replace(claim, at_ms=now_ms))

    plant(monkeypatch, observations, "claim", unchecked)
    team = waiting().claim("big").review("big", verdict)

    ((code, message),) = said(desk, team.observe("big", "unknown").observe("big", "occurred"))

    assert code == "unapproved"
    assert words in message


def test_a_rejection_that_keeps_the_hold_and_an_approval_that_frees_it(desk):
    held = {"state": "held", "reserved": 101, "consumed": 0, "flags": []}
    kept = forged(waiting().review("big", "reject"), 3, {"operation": held})
    freed = forged(waiting().review("big", "reject"), 3, {"verdict": "approve"})

    assert codes(desk.audit(desk.export(kept))) == ["wrong_outcome"]
    assert codes(desk.audit(desk.export(freed))) == ["unexplained_release"]
