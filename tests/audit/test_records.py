"""The records that Earmark writes."""

import json
import random
import stat
from collections import defaultdict

import pytest
from agent_evidence_vectors import auditrecord

from earmark.audit.records import writing
from earmark.definitions import MAX_AMOUNT, MAX_TOTAL, Status
from earmark.digest import digest_bytes
from tests.audit.desk import codes, run, statement_of
from tests.audit.histories import (
    History,
    as_entries,
    company,
    eventful,
    forged,
    lost_reply,
    permit,
    rechained,
    reviewed,
    signed,
)
from tests.audit.reference import policy, two_allowances
from tests.simulation.histories import journals


def predicates(envelopes):
    return [statement_of(envelope)["predicate"] for envelope in envelopes]


def consumption(predicate):
    return predicate["evaluation"]["inputs"][0]["consumption"]


def reference_refusals(desk, envelopes):
    trusted = policy(desk.signing_key.public_key())
    reports = [auditrecord.verify(json.dumps(each).encode(), trusted) for each in envelopes]
    return {code for report in reports for code in report.codes}


def saturated():
    team = History(limit=MAX_AMOUNT)
    child = team.ask("small", 5).delegate("intern", 100)
    for number in range(10):
        child.ask(f"k{number}", 1)
    for number in range(10):
        child.observe(f"k{number}", "occurred", MAX_AMOUNT)
    return team.ask("denied", 1)


def wandering_terms():
    """Terms come back to earlier digests, by way of some that no decision read."""
    history = History().ask("a", 10).change(limit=1000).change(limit=2000).ask("b", 20)
    history.change(limit=3000).change(limit=50_000).ask("c", 30).observe("b", "none")
    history.change(limit=50_000).ask("d", 40).change(status=Status.FROZEN).observe("a", "none")
    history.change(status=Status.ACTIVE).ask("e", 50).change(limit=7000).ask("f", 60)
    history.change(limit=8000).ask("g", 70).observe("c", "occurred")
    return history.ask("h", 80)


def test_every_record_passes_the_reference_verifier_with_its_two_allowances(desk):
    histories = [each.entries for each in (*eventful(), saturated(), reviewed())]
    histories += [entries for entries in journals(1).values() if len(entries) > 3]
    envelopes = [envelope for entries in histories for envelope in desk.records(entries)]

    with two_allowances():
        assert reference_refusals(desk, envelopes) == set()
    assert reference_refusals(desk, envelopes[:1]) == {"value-outside-vocabulary"}


def test_a_record_for_each_decision_and_observation_with_every_open_hold(desk):
    history = lost_reply().observe("lost", "unknown").observe("lost", "none").ask("next", 5)

    written = predicates(desk.records(history.entries))

    assert [
        (
            each["sequence"]["seq"],
            each["decision"]["operationKey"],
            each["effect"]["observed"],
            each["agreement"],
            [(hold["operationKey"], hold["amount"]) for hold in consumption(each)["held"]],
        )
        for each in written
    ] == [
        (1, "paid", "unknown", "indeterminate", []),
        (2, "paid", "occurred", "agree", []),
        (3, "lost", "unknown", "indeterminate", []),
        (4, "other", "unknown", "indeterminate", [("lost", 12_000)]),
        (5, "lost", "unknown", "indeterminate", []),
        (6, "lost", "none", "not-exercised", []),
        (7, "next", "unknown", "indeterminate", []),
    ]
    entries = as_entries(history.entries)
    assert consumption(written[3]).items() >= entries[4]["consumption"].items()
    assert written[3]["evaluation"]["inputs"][0]["lastResult"] == entries[3]["at"]
    assert written[5]["evaluation"] == written[2]["evaluation"]
    assert written[5]["earmark"] == {
        "kind": "observation",
        "observer": "till",
        "stateRevision": 7,
        "receipt": digest_bytes(history.entries[6]),
    }
    assert written[0]["agent"]["authentication"] == "api-key"
    assert written[0]["posture"]["reported"] == "allowlist"


def test_records_of_requests_that_awaited_approval(desk):
    envelopes = desk.records(reviewed().entries)

    told = defaultdict(list)
    for each in predicates(envelopes):
        told[each["decision"]["operationKey"]].append(
            (each["decision"]["reported"], each["agreement"], each["earmark"].get("verdict"))
        )
    held, waits = "permit-with-conditions", ("permit-with-conditions", "indeterminate", None)
    assert told["approved"] == [waits, (held, "indeterminate", "approve"), (held, "agree", None)]
    assert told["rejected"] == [waits, ("deny", "agree", "reject"), ("deny", "disagree", None)]
    assert told["forgotten"] == [waits, ("deny", "agree", "timeout")]
    assert told["withdrawn"] == [waits, (held, "not-exercised", None)]
    assert told["jumped"] == [waits, ("deny", "disagree", None)]
    assert desk.audit_set(envelopes)["findings"] == []


def test_records_with_labels_and_named_limits_stay_about_the_own_limit_and_verify(desk):
    envelopes = desk.records(company()[0].entries)

    (denied,) = [p for p in predicates(envelopes) if p["decision"]["operationKey"] == "too-much"]

    assert (denied["decision"]["reported"], denied["earmark"]["limitName"]) == ("deny", "daily")
    assert (consumption(denied)["limit"], consumption(denied)["consumed"]) == (5000, 550)
    assert any("the budget's own limit" in caveat for caveat in denied["doesNotAssert"])
    assert "acme" not in json.dumps(denied)
    with two_allowances():
        assert reference_refusals(desk, envelopes) == set()
    assert desk.audit_set(envelopes)["findings"] == []


def test_records_after_a_change_of_terms_name_the_digest_replaced(desk):
    history = History().ask("a", 1).change(limit=9).ask("b", 1)

    before, after = map(consumption, predicates(desk.records(history.entries)))

    assert "supersedes" not in before
    assert after["supersedes"] == before["limitDigest"] != after["limitDigest"]


def test_shuffled_sets_and_ranges_of_the_simulators_journals_are_sound(desk):
    for seed in range(10):
        chance = random.Random(seed)
        family = [each for each in journals(seed).values() if b'"decision"' in b"".join(each)]
        envelopes = [envelope for entries in family for envelope in desk.records(entries)]
        chance.shuffle(envelopes)
        assert desk.audit_set(envelopes)["findings"] == [], seed

        longest = max(family, key=len)
        decided = [n for n, entry in enumerate(longest, 1) if b'"kind":"decision"' in entry]
        part = desk.records(longest, "--from", chance.choice(decided))
        assert desk.audit_set(part)["findings"] == [], seed


@pytest.mark.parametrize("history", [eventful()[0], wandering_terms()], ids=["eventful", "terms"])
def test_every_tail_of_a_history_is_sound_as_a_set(desk, history):
    for first in range(1, len(history.entries)):
        report = desk.audit_set(desk.records(history.entries, "--from", first))

        assert report["findings"] == [], first


def test_terms_that_wander_stay_one_group_and_each_period_is_its_own(desk):
    assert desk.audit_set(desk.records(wandering_terms().entries))["recordSet"]["groups"] == 1
    assert desk.audit_set(desk.records(eventful()[0].entries))["recordSet"]["groups"] == 2


def test_ranges_add_up_to_the_whole_even_if_they_overlap(desk):
    entries = lost_reply().observe("lost", "none").ask("next", 5).entries
    early = desk.records(entries, "--to", 5)
    late = desk.records(entries, "--from", 5, "--to", 99)
    reissued = statement_of(late[0])
    reissued["predicate"]["issuedAt"] = "2040-01-01T00:00:00.000Z"

    assert [each["earmark"]["stateRevision"] for each in predicates(late)] == [5, 6, 7]
    assert "start at number 4" in desk.audit_set(late)["notes"][0]
    files = desk.save_set(early), desk.save_set([desk.seal(reissued), *late[1:]])
    together = desk.audit(*files, key=desk.custodian_public)
    assert (together["sound"], together["notes"]) == (True, [])


def test_holds_past_what_json_can_carry_still_make_a_valid_record(desk):
    envelopes = desk.records(saturated().entries)

    assert consumption(predicates(envelopes)[-1])["reserved"] == MAX_TOTAL
    assert desk.audit_set(envelopes)["sound"]


def test_a_permit_beyond_the_limit_is_recorded_is_valid_and_is_a_finding(desk):
    *entries, like = as_entries(lost_reply().entries)
    journal = desk.export(rechained([*entries, permit(like, "other", 12_000, 4, 30_000, 12_000)]))

    result = desk.run_records(journal, out := desk.path())

    assert result.exit_code == 1
    assert result.stdout.startswith("over_limit: Revision 5")
    report = desk.audit(out, key=desk.custodian_public)
    assert (codes(report), report["recordSet"]["valid"]) == (["over_limit"], 4)
    with two_allowances():
        assert reference_refusals(desk, json.loads(out.read_bytes())["records"]) == set()


def test_a_journal_that_cannot_be_trusted_gives_no_records(desk):
    lines, miscounted = (
        signed(lost_reply().entries),
        forged(lost_reply(), 5, {"totals.reserved": 1}),
    )

    for journal in (desk.save(lines[:-1]), desk.export(miscounted)):
        result = desk.run_records(journal, out := desk.path(), "--json")

        assert (result.exit_code, json.loads(result.stdout)["records"]) == (1, 0)
        assert not out.exists()


def test_a_set_that_would_be_too_large_is_refused_with_a_range_that_fits(desk, monkeypatch):
    monkeypatch.setattr(writing, "LARGEST_SET_BYTES", 200_000)
    history = History()
    for number in range(60):
        history.ask(f"key-{number:028}", 1)
    journal = desk.export(history.entries)

    result = desk.run_records(journal, out := desk.path())

    assert (result.exit_code, out.exists()) == (2, False)
    assert desk.run_records(journal, out, *result.stderr.rstrip(".\n").split()[-4:]).exit_code == 0
    assert 150_000 < out.stat().st_size < 220_000


@pytest.mark.parametrize(
    ("options", "words"),
    [(("--from", 9), "no decision or observation"), (("--from", 4, "--to", 3), "is after")],
)
def test_an_empty_range_is_refused(desk, options, words):
    result = desk.run_records(desk.export(lost_reply().entries), desk.path(), *options)

    assert result.exit_code == 2
    assert words in result.stderr


def test_the_posture_has_no_default(desk):
    trust = ("--public-key", desk.key, "--signing-key", desk.custodian)

    result = run("records", desk.export(lost_reply().entries), *trust, "--out", desk.path())

    assert result.exit_code == 2
    assert "--posture" in result.stderr


def test_records_replace_neither_a_journal_nor_a_key(desk):
    journal = desk.export(lost_reply().entries)

    for precious in (journal, desk.custodian, desk.key):
        before = precious.read_bytes()
        assert desk.run_records(journal, precious).exit_code == 2
        assert precious.read_bytes() == before


def test_keygen_writes_a_private_key_for_its_owner_alone_and_replaces_nothing(tmp_path):
    private, public = tmp_path / "custodian.pem", tmp_path / "custodian.pem.pub"

    assert run("keygen", "--out", private).exit_code == 0
    written = private.read_bytes(), public.read_bytes()

    assert stat.S_IMODE(private.stat().st_mode) == 0o600
    assert written[1].startswith(b"-----BEGIN PUBLIC KEY-----")
    assert run("keygen", "--out", private).exit_code == 2
    assert (private.read_bytes(), public.read_bytes()) == written
    private.unlink()
    assert run("keygen", "--out", private).exit_code == 2
    assert list(tmp_path.iterdir()) == [public]
