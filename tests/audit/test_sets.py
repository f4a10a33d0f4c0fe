"""Sets as another producer might write them: properly signed, and sound or not."""

import json
import random

import pytest

from earmark.digest import canonical, digest
from tests.audit.desk import codes, run, statement_of
from tests.audit.histories import lost_reply

READ = "evaluation.inputs.0.consumption"
REQUEST = digest({"action": "pay", "resourceId": "https://shop.example", "resourceKind": "uri"})
FIRST, SECOND = digest("first limit"), digest("second limit")


def hold(key, amount=12_000):
    return {"operationKey": key, "requestDigest": REQUEST, "amount": amount}


def record(key, revision, held=(), *, reported="permit", observed="unknown", seq=None, **state):
    """All requests are alike, so only their keys tell them apart."""
    after = digest(observed) if observed != "none" else digest([])
    write = {
        "path": "/orders/1",
        "preStateDigest": digest([]),
        "postStateDigest": after,
        "requestDigest": REQUEST if observed == "occurred" else "unattributed",
    }
    consumption = {
        "limitDigest": FIRST,
        "unit": "pence",
        "limit": 50_000,
        "consumed": 0,
        "reserved": 12_000 * len(held),
        "requested": 12_000,
        "stateRevision": revision,
        "held": [hold(each) for each in held],
    }
    at = "2030-01-01T00:00:00+01:00"
    read = {"input": "consumption-state", "lastResult": at, "maxAge": 5}
    unread = "tier agent delegation correlation posture remediation observation fieldEvidence"
    agreement = {"unknown": "indeterminate", "occurred": "agree", "none": "not-exercised"}
    predicate = dict.fromkeys([*unread.split(), "doesNotAssert"], "") | {
        "recordId": f"{key}-{observed}",
        "hashAlgorithm": "sha256",
        "issuedAt": at,
        "resource": {"id": "https://shop.example", "kind": "uri", "binding": "not-bindable"},
        "decision": {
            "action": "pay",
            "reported": reported,
            "reportedAt": at,
            "requestDigest": REQUEST,
            "operationKey": key,
        },
        "evaluation": {
            "status": "evaluated",
            "inputs": [read | {"consumption": consumption | state}],
        },
        "effect": {
            "observed": observed,
            "pathScope": ["/"],
            "writes": [] if observed == "none" else [write],
            "interval": {"beforeRoot": digest([]), "afterRoot": after},
        },
        "agreement": agreement[observed],
    }
    if seq:
        predicate["sequence"] = {"boundary": "shop", "seq": seq}
    return {
        "_type": "https://in-toto.io/Statement/v1",
        "predicateType": "https://probityai.github.io/agent-evidence-vectors/predicate/v1/agent-audit-record",
        "subject": [{"digest": {"sha256": REQUEST}}, {"digest": {"sha256": after}}],
        "predicate": predicate,
    }


SETS = {
    "three overlapping permits": (
        [record("a", 41), record("b", 42, "a"), record("c", 43, "ab")],
        [],
    ),
    "a retry is not counted again": (
        [record("a", 41, consumed=30_000), record("a", 42, "a", consumed=30_000)],
        [],
    ),
    "a denial beyond the limit": ([record("b", 42, "a", consumed=30_000, reported="deny")], []),
    "a denial and a permit that read one revision": (
        [record("a", 41, reported="deny"), record("b", 41)],
        [],
    ),
    "holds that ended with a record": (
        [
            record("a", 41, observed="none"),
            record("b", 42, "a", observed="occurred"),
            record("c", 45, consumed=12_000),
        ],
        [],
    ),
    "permits that the set leaves out, with room for them": (
        [record("a", 41), record("d", 44, "abc")],
        [],
    ),
    "a key used again after a none": ([record("a", 41, observed="none"), record("a", 43)], []),
    "separate limits": ([record("a", 41), record("b", 41, limitDigest=SECOND, unit="yen")], []),
    "on-chain members": ([record("a", 41, asset="eip155:1", payee="0x1", settled=[])], []),
    "a permit beyond the limit": (
        [record("b", 42, "a", consumed=30_000, reported="permit-with-conditions")],
        ["over_limit"],
    ),
    "two permits that read revision 41": (
        [record("a", 41, consumed=30_000), record("b", 41, consumed=30_000)],
        ["fork"],
    ),
    "two totals at one revision": (
        [record("a", 41), record("b", 41, consumed=1, reported="deny")],
        ["fork"],
    ),
    "two lists of holds at one revision": (
        [record("a", 41, "x"), record("b", 41, "y", reported="deny")],
        ["fork"],
    ),
    "a hold that is missing and then back": (
        [record("a", 41, observed="occurred"), record("b", 42), record("c", 44, "ab")],
        ["stale_read"],
    ),
    "more new holds than revisions": ([record("a", 41), record("d", 43, "abc")], ["stale_read"]),
    "a lost reply that freed its hold": (
        [record("a", 41), record("b", 42)],
        ["unexplained_release"],
    ),
    "a release across a change of terms": (
        [record("a", 41), record("b", 43, limitDigest=SECOND, supersedes=FIRST)],
        ["unexplained_release"],
    ),
    "a release explained only under another limit": (
        [record("a", 41), record("b", 42), record("a", 1, observed="none", limitDigest=SECOND)],
        ["unexplained_release"],
    ),
    "mixed units": ([record("a", 41), record("b", 42, "a", unit="cents")], ["mixed_units"]),
    "a retry as a new permit": (
        [record("a", 41, observed="occurred"), record("a", 43, consumed=12_000)],
        ["counted_twice"],
    ),
    "one key for two amounts": ([record("a", 41), record("a", 41, requested=5)], ["counted_twice"]),
    "one number for two records": (
        [record("a", 41, seq=1), record("b", 42, "a", seq=1)],
        ["sequence_reused"],
    ),
    "one record twice": ([record("a", 41, seq=1), record("a", 41, seq=1)], []),
    "a gap in the numbers": (
        [record("a", 41, seq=1), record("b", 42, "a", seq=3)],
        ["sequence_gap"],
    ),
}


@pytest.mark.parametrize(("statements", "expected"), SETS.values(), ids=SETS)
def test_checks_across_records_in_any_order(desk, statements, expected):
    envelopes = list(map(desk.seal, statements))

    for ordered in (envelopes, envelopes[::-1]):
        report = desk.audit_set(ordered)

        assert codes(report) == expected
        assert report["recordSet"]["valid"] == len(statements)


def test_a_finding_names_its_revisions_operations_and_amounts(desk):
    envelopes = list(map(desk.seal, SETS["two permits that read revision 41"][0]))

    text = run("audit", desk.save_set(envelopes), "--public-key", desk.custodian_public).stdout

    assert (
        "fork: The permits for 'a' (12,000 pence) and 'b' (12,000 pence) each read revision 41, "
        "so none of them knew of another."
    ) in text
    assert "Not checked:\n- What records say of tier" in text


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        (f"{READ}.reserved", 1, "add up to 12,000"),
        (f"{READ}.held", [hold("x", 6000), hold("x", 6000)], "twice as held"),
        (f"{READ}.held", [hold("b") | {"requestDigest": FIRST}], "another request"),
        (f"{READ}.held", [hold("a") | {"note": 1}], "unknown field `note`"),
        (f"{READ}.consumed", -1, "consumed"),
        (f"{READ}.limit", True, "limit"),
        (f"{READ}.stateRevision", None, "stateRevision"),
        (f"{READ}.limitDigest", FIRST + "\n", "limitDigest"),
        (f"{READ}.withinLimit", True, "unknown field `withinLimit`"),
        ("evaluation.inputs.0.input", "key-source", "other than consumption-state"),
        ("decision.operationKey", None, "no operationKey"),
        ("decision.action", "refund", "not the digest of its request"),
        ("resource.argumentsDigest", FIRST, "digest-bound"),
        ("effect.observed", "none", "its writes say unknown"),
        ("effect.pathScope", ["/order"], "its writes say none"),
        ("effect.writes", [], "do not lead"),
        ("effect.interval.afterRoot", FIRST, "subjects"),
        ("agreement", "agree", "should be indeterminate"),
        ("posture", None, "posture"),
        ("sequence", {"boundary": "shop", "seq": 0}, "seq"),
    ],
)
def test_a_malformed_record(desk, path, value, words):
    statement = record("b", 42, "a")
    *parents, name = path.split(".")
    members = statement["predicate"]
    for parent in parents:
        members = members[int(parent) if parent.isdigit() else parent]
    if value is None:
        del members[name]
    else:
        members[name] = value

    (finding,) = desk.audit_set([desk.seal(statement)])["findings"]

    assert finding["code"] == "malformed"
    assert words in finding["message"]


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        (b'"_type":"x"', "two members"),
        (b'"x":1.0', "whole number"),
        (b'"x":NaN', "whole number"),
        (b'"x":-9007199254740992', "2^53"),
        (b'"x":"\xff"', "utf-8"),
        (b'"x":"\\ud800"', "surrogate"),
        (b'"x":' + b"[" * 128 + b"]" * 128, "128 levels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_json_that_readers_could_take_differently_is_malformed(desk, extra, words):
    statement = record("a", 41)
    payload = b"{" + extra + b"," + canonical(statement)[1:]

    (finding,) = desk.audit_set([desk.seal(statement, payload)])["findings"]

    assert finding["code"] == "malformed"
    assert words in finding["message"]


def test_the_signature_covers_the_canonical_bytes_whatever_the_payload_looks_like(desk):
    statement = record("a", 41) | {"x": json.loads("[" * 127 + "]" * 127), "y": 2**53 - 1}
    envelope = desk.seal(statement, json.dumps(statement, indent=2).encode())

    alone = desk.save(json.dumps(envelope, indent=2).encode())

    assert desk.audit(alone, key=desk.custodian_public)["sound"]


def test_a_record_that_was_changed_after_signing(desk):
    changed = desk.seal(record("a", 41), canonical(record("a", 41, requested=1)))

    (some,) = desk.audit_set([desk.seal(record("x", 1)), changed])["findings"]
    (every,) = desk.audit_set([changed, changed])["findings"]

    assert (some["code"], every["code"]) == ("bad_signature", "bad_signature")
    assert "number 2" in some["message"]
    assert "the right one" in every["message"]


def test_a_record_without_consumption_is_valid_and_said_to_be_unchecked(desk):
    statement = record("a", 41)
    statement["predicate"]["evaluation"]["inputs"] = []

    report = desk.audit_set([desk.seal(statement)])

    assert report["sound"]
    assert report["notes"] == ["No limit was checked for 1 record without consumption."]


def test_a_release_whose_record_was_removed_from_our_own_set(desk):
    envelopes = desk.records(lost_reply().observe("lost", "none").ask("next", 1).entries)
    del envelopes[4]
    random.Random(1).shuffle(envelopes)

    assert codes(desk.audit_set(envelopes)) == ["sequence_gap", "unexplained_release"]


def test_an_outcome_that_came_later_does_not_excuse_a_hold_left_out(desk):
    envelopes = desk.records(lost_reply().observe("lost", "occurred").entries)
    statement = statement_of(envelopes[3])
    statement["predicate"]["evaluation"]["inputs"][0]["consumption"] |= {"held": [], "reserved": 0}
    envelopes[3] = desk.seal(statement)

    assert codes(desk.audit_set(envelopes)) == ["unexplained_release"]
