"""A faulty service signs its history as properly as a sound one does. The replay finds it out."""

import pytest

from earmark.audit.findings import KEPT_OF_EACH_KIND
from earmark.definitions import Status
from earmark.digest import digest
from tests.audit.desk import codes, run
from tests.audit.histories import (
    DAY_MS,
    History,
    as_entries,
    eventful,
    forged,
    lost_reply,
    permit,
    rechained,
)


def ending_with(history, *permits):
    """The history with these permits in place of its last entry, a decision."""
    *entries, like = as_entries(history.entries)
    return rechained([*entries, *(permit(like, *each) for each in permits)])


def by_code(desk, entries):
    report = desk.audit(desk.export(entries))
    assert len(set(codes(report))) == len(codes(report))
    return {finding.pop("code"): finding for finding in report["findings"]}


def test_a_permit_beyond_the_limit(desk):
    found = by_code(desk, ending_with(lost_reply(), ("other", 12_000, 4, 30_000, 12_000)))

    assert found == {
        "over_limit": {
            "message": "Revision 5 permitted 120.00 GBP for 'other' with 300.00 GBP consumed and "
            "120.00 GBP reserved, which makes 540.00 GBP against a limit of 500.00 GBP.",
            "budget": "team",
            "revisions": [5],
            "operations": ["other"],
            "amounts": {"requested": 12_000, "total": 54_000, "limit": 50_000},
        }
    }


@pytest.mark.parametrize(("amount", "expected"), [(8000, []), (8001, ["over_limit"])])
def test_the_limit_is_exact(desk, amount, expected):
    entries = ending_with(lost_reply(), ("other", amount, 4, 30_000, 12_000))

    assert list(by_code(desk, entries)) == expected


def test_a_permit_beyond_a_limit_that_was_lowered(desk):
    history = History().change(limit=100).ask("a", 101)

    assert list(by_code(desk, ending_with(history, ("a", 101, 2, 0, 0)))) == ["over_limit"]


def test_two_permits_that_read_one_revision(desk):
    found = by_code(desk, ending_with(lost_reply(), ("other", 12_000, 3, 30_000, 0)))

    assert set(found) == {"fork", "stale_read", "hold_left_out", "over_limit"}
    assert (found["fork"]["revisions"], found["fork"]["operations"]) == ([4, 5], ["other", "lost"])
    assert "both after reading revision 3" in found["fork"]["message"]


def test_a_decision_that_left_out_an_open_hold_is_found_though_it_fits(desk):
    history = History().ask("a", 100).ask("b", 250).ask("c", 30).ask("d", 1)

    found = by_code(desk, ending_with(history, ("d", 1, 4, 0, 130), ("e", 2, 5, 0, 131)))

    assert list(found) == ["hold_left_out"]
    assert found["hold_left_out"]["message"] == (
        "Revision 5 decided on 0.01 GBP for 'd' as if 1.30 GBP were reserved, not 3.80 GBP: "
        "it left out 'b' (2.50 GBP, revision 3)."
    )


def test_a_release_on_a_report_that_is_no_none(desk):
    history = lost_reply().observe("lost", "none")

    found = by_code(desk, forged(history, 6, {"effect": "unknown"}))

    assert list(found) == ["unexplained_release"]
    assert found["unexplained_release"]["revisions"] == [4, 6]
    assert found["unexplained_release"]["amounts"] == {"released": 12_000}


def test_a_release_hidden_in_a_change_of_terms(desk):
    found = by_code(desk, forged(lost_reply().change(limit=51_000), 6, {"totals.reserved": 0}))

    assert list(found) == ["unexplained_release"]
    assert found["unexplained_release"]["operations"] == ["lost"]


def test_a_retry_counted_twice(desk):
    history = History().ask("job", 400).ask("next", 1)

    found = by_code(desk, ending_with(history, ("job", 400, 2, 0, 400)))

    assert list(found) == ["counted_twice"]
    assert found["counted_twice"]["revisions"] == [2, 3]


def test_a_denied_key_that_is_permitted_later(desk):
    history = lost_reply().observe("lost", "none").ask("next", 1)

    found = by_code(desk, ending_with(history, ("other", 12_000, 6, 30_000, 0)))

    assert list(found) == ["counted_twice"]


def test_totals_that_do_not_add_up_are_reported_once(desk):
    entries = as_entries(lost_reply().entries)
    for entry in entries[2:]:
        entry["totals"]["consumed"] += 1
        entry.get("consumption", {"consumed": 0})["consumed"] += 1

    found = by_code(desk, rechained(entries))

    assert list(found) == ["wrong_totals"]
    assert found["wrong_totals"]["revisions"] == [3]
    assert found["wrong_totals"]["amounts"]["replayedConsumed"] == 30_000


@pytest.mark.parametrize(
    "terms",
    [
        {"status": Status.FROZEN},
        {"max_amount": 99},
        {"allowed_resources": ("tool:search:*", "tool:sear")},
        {"expires_at_ms": 1},
    ],
)
def test_a_permit_that_the_terms_forbid(desk, terms):
    history = History().change(**terms).ask("a", 100)

    assert list(by_code(desk, history.entries)) == []
    assert list(by_code(desk, ending_with(history, ("a", 100, 2, 0, 0)))) == ["against_terms"]


def refunded():
    return History().ask("a", 900).observe("a", "occurred").refund("a", 100).refund("a", 50, "two")


def daily():
    return History(every="day").ask("a", 900).wait(DAY_MS).observe("a", "occurred", 1000)


def changed():
    return History().change(limit=10).close()


def funding():
    (team := History()).delegate("intern", 500).ask("x", 200).close().observe("x", "occurred")
    return team


@pytest.mark.parametrize(
    ("history", "revision", "changes", "code", "words"),
    [
        (lost_reply, 3, {"operation.consumed": 1}, "wrong_outcome", "make it consumed (300.00"),
        (lost_reply, 3, {"operation.flags": ["overrun"]}, "wrong_outcome", "flagged overrun"),
        (lost_reply, 3, {"operationKey": "ghost"}, "wrong_outcome", "no earlier entry decided"),
        (lost_reply, 4, {"totals.reserved": 24_000}, "wrong_totals", "240.00 GBP reserved"),
        (lost_reply, 4, {"totals.reserved": 0}, "wrong_totals", "(on 'lost')"),
        (lost_reply, 4, {"consumption.consumed": 0}, "wrong_totals", "read 0.00 GBP consumed"),
        (lost_reply, 4, {"consumption.limit": 99_000}, "wrong_totals", "of 990.00 GBP"),
        (lost_reply, 4, {"consumption.limitDigest": "0" * 64}, "wrong_terms", "not in force"),
        (lost_reply, 4, {"resource": "tool:other"}, "malformed", "request digest"),
        (lost_reply, 4, {"kind": "amnesty"}, "malformed", "amnesty"),
        (lost_reply, 4, {"consumption.requested": -5}, "malformed", "requested"),
        (lost_reply, 4, {"budget": "rival"}, "malformed", "another budget"),
        (lost_reply, 4, {"at": "2001-01-01T00:00:00.000Z"}, "wrong_time", "earlier than"),
        (lost_reply, 5, {"reason": "frozen"}, "wrong_denial", "as frozen"),
        (refunded, 5, {"refundKey": "back-1"}, "counted_twice", "revision 4 had used"),
        (refunded, 5, {"amount": 801}, "wrong_outcome", "only 8.00 GBP consumed"),
        (daily, 1, {"resetsAt": "2030-03-04T10:00:00.000Z"}, "wrong_time", "end of the day"),
        (daily, 1, {"resetsAt": None}, "wrong_time", "never"),
        (daily, 2, {"at": "2030-03-05T00:00:00.000Z"}, "wrong_time", "had ended"),
        (daily, 3, {"at": "2030-03-04T23:59:59.999Z"}, "wrong_time", "9.00 GBP reserved"),
        (daily, 3, {"resetsAt": "2030-03-07T00:00:00.000Z"}, "wrong_time", "end of the day"),
        (daily, 4, {"totals.consumed": 1000}, "wrong_totals", "1.00 GBP consumed"),
        (changed, 1, {"terms.maxAmount": 5}, "wrong_terms", "limit digest"),
        (changed, 2, {"supersedes": "0" * 64}, "wrong_terms", "not in force"),
        (changed, 2, {"terms.limit": "ten"}, "malformed", "in its terms"),
        (funding, 3, {"report.closed": False}, "unexplained_release", "sub-budget's report"),
        (funding, 4, {"report.stateRevision": 1}, "wrong_report", "already reported"),
        (funding, 4, {"subBudget": "team.other"}, "wrong_outcome", "sub-budget 'team.intern'"),
    ],
)
def test_one_wrong_member(desk, history, revision, changes, code, words):
    entries = forged(history(), revision, changes)

    (finding,) = desk.audit(desk.export(entries, budget="team"))["findings"]

    assert finding["code"] == code
    assert revision in finding["revisions"]
    assert words in finding["message"]


def test_terms_that_no_budget_may_take(desk):
    def with_terms(history, revision, **new):
        terms = as_entries(history.entries)[revision - 1]["terms"] | new
        changes = {"terms": terms, "limitDigest": digest(terms), "totals.limit": terms["limit"]}
        return by_code(desk, forged(history, revision, changes))["wrong_terms"]["message"]

    *entries, closed = as_entries(changed().entries)
    reopened = entries[1] | {"supersedes": closed["limitDigest"], "at": closed["at"]}
    child = History().delegate("intern", 500).change(limit=400)

    assert "unit or period" in with_terms(changed(), 2, unit="USD")
    assert "in name only" in with_terms(changed(), 3, status="active")
    assert "above the 5.00 GBP" in with_terms(child, 2, limit=501)
    assert list(by_code(desk, rechained([*entries, closed, reopened]))) == ["wrong_terms"]


def test_no_amount_that_a_journal_states_can_be_changed_unnoticed(desk):
    history = eventful()[0]
    tried = 0
    for revision, entry in enumerate(as_entries(history.entries), 1):
        for part in entry.keys() & {"totals", "consumption", "operation"}:
            for name, value in entry[part].items():
                if type(value) is int:
                    entries = forged(history, revision, {f"{part}.{name}": value + 1})
                    assert not desk.audit(desk.export(entries))["sound"], (revision, part, name)
                    tried += 1
    assert tried > 100


def test_a_flood_of_findings_is_counted_in_full_and_shown_in_part(desk):
    flood = KEPT_OF_EACH_KIND + 5
    permits = [(f"k{n}", 1, n + 1, 0, n) for n in range(flood)]
    path = desk.export(ending_with(History(limit=0).ask("a", 1), *permits))

    report = desk.audit(path)
    text = run("audit", path, "--public-key", desk.key).stdout

    assert report["findingCounts"] == {"over_limit": flood}
    assert len(report["findings"]) == KEPT_OF_EACH_KIND
    assert text.endswith("over_limit: and 985 more.\nNot sound: 1,005 findings.\n")


def test_text_in_a_journal_cannot_steer_the_terminal(desk):
    key = "x\x1b[2J\nSound: no findings."
    path = desk.export(ending_with(lost_reply(), (key, 12_000, 4, 30_000, 12_000)))

    text = run("audit", path, "--public-key", desk.key).stdout

    assert "x\\x1b[2J\\nSound" in text
    assert "\nSound" not in text
