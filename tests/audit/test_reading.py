"""Files as people really save them, files that are something else, and arbitrary damage."""

import gzip
import json
import os
import threading
from base64 import b64encode
from hashlib import sha256

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given, settings
from hypothesis import strategies as st

from earmark import strict_json
from earmark.audit import keys
from earmark.definitions import MAX_TOTAL
from earmark.digest import canonical, canonical_without_fractions
from tests.audit.desk import run, statement_of
from tests.audit.histories import as_entries, company, eventful, lost_reply, rechained, signed

ENTRIES = eventful()[0].entries
WITH_LIMITS = company()[0].entries
LINES = signed(ENTRIES)
EXPORT = b"".join(LINES)
SAVED = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "blank last lines": lambda data: data + b"\n \r\n\n",
    "no last newline": bytes.rstrip,
    "spaces and blank lines": lambda data: b"\n" + data.replace(b"\n", b" \n\n  "),
}

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-MAX_TOTAL, MAX_TOTAL) | st.text(max_size=6),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=6,
)
odd_values = values | st.sampled_from(
    ["0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00", "../..", "USD/99999999", 0.5]
)


def without_file(report):
    return [journal | {"file": None} for journal in report["journals"]], report["findings"]


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_exports_sets_and_keys_audit_the_same_however_they_were_saved(desk, saved):
    def resaved(path):
        return desk.save(saved(path.read_bytes()))

    journal, records = desk.save(EXPORT), desk.path()
    desk.run_records(journal, records)

    report = desk.audit(resaved(journal), key=resaved(desk.key))

    assert report["sound"]
    assert without_file(report) == without_file(desk.audit(journal))
    assert desk.audit(resaved(records), key=resaved(desk.custodian_public))["sound"]
    assert keys.signing_key(resaved(desk.custodian)).sign(b"") == desk.signing_key.sign(b"")


def test_an_export_that_a_tool_has_respelled_audits_the_same(desk):
    lines = [json.dumps(dict(reversed(json.loads(line).items()))) + "\n" for line in LINES]

    assert desk.audit(desk.save("".join(lines).encode()))["sound"]


def test_an_export_can_come_through_a_pipe(desk):
    os.mkfifo(pipe := desk.path())
    threading.Thread(target=pipe.write_bytes, args=[b"\n" + EXPORT], daemon=True).start()

    assert desk.audit(pipe)["journals"][0]["entries"] == len(ENTRIES)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b" \r\n\n", "is empty"),
        (EXPORT[:-40], f"Line {len(LINES)} of {{}} is incomplete, so the file is truncated"),
        (EXPORT[:40], "truncated"),
        (b'{"records":[{"payload":"eyJ', "truncated"),
        (b'{"records":[]}', "no records"),
        (b"budget,amount\nteam,12\n", "neither a journal"),
        (b'{"level":"info"}\n{"level":"warn"}\n', "neither a journal"),
        (b'{"name": "package"}', "neither a journal"),
        (b'{"a":' * 5000 + b"1" + b"}" * 5000, "nested more than 128"),
        (gzip.compress(EXPORT, mtime=0), "not UTF-8"),
        (EXPORT.decode().encode("utf-16"), "UTF-16"),
        (EXPORT * 2, f"Line {len(LINES) + 1} of {{}} follows the checkpoint"),
        (LINES[0] + b"<html>\n", "Line 2 of {} is not JSON"),
        (LINES[0] + b"[1]\n", "Line 2 of {} is no entry"),
        (EXPORT.replace(b'{"action"', b'{"agent":"x","action"', 1), "'agent' is a duplicate"),
        (
            b"".join(signed(ENTRIES, payload_type="application/vnd.earmark.checkpoint.v3+json")),
            "export format 3, and this release reads up to format 2",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_says_why(desk, content, words):
    path = desk.save(content)

    assert words.format(path) in desk.refusal(path)


@pytest.mark.parametrize("depth", [200, 2000])
def test_deep_terms_are_refused_even_under_their_own_digest(desk, depth):
    nested = b'{"a":' * depth + b"1" + b"}" * depth
    members = (
        LINES[0].rpartition(b',"digest":')[0].replace(b'"terms":{', b'"terms":{"a":%b,' % nested)
    )
    line = b'%b,"digest":"%b"}\n' % (members, sha256(members + b"}").hexdigest().encode())

    assert "nested more than 128" in desk.refusal(desk.save(b"".join([line, *LINES[1:]])))


def test_a_missing_file_or_a_folder_exits_2_with_json_too(desk):
    for path in (desk.path(), desk.folder):
        result = run("audit", path, "--public-key", desk.key, "--json")

        assert result.exit_code == 2
        assert f"Cannot read {path}" in json.loads(result.stdout)["detail"]


def test_the_wrong_kind_of_key_is_no_verdict(desk):
    journal, records = desk.save(EXPORT), desk.save_set(desk.records(lost_reply().entries))
    p384 = desk.save(keys.public_pem(ec.generate_private_key(ec.SECP384R1()).public_key()))
    pem = desk.key.read_bytes()

    assert "`earmark public-key`" in desk.refusal(journal, key=desk.custodian_public)
    assert "`earmark keygen`" in desk.refusal(records, key=desk.key)
    assert "is a private key" in desk.refusal(records, key=desk.custodian)
    assert "neither a P-256" in desk.refusal(journal, key=p384)
    assert "several keys" in desk.refusal(journal, key=desk.save(pem * 2))
    assert "not a public key" in desk.refusal(journal, key=desk.save(pem[:100]))
    assert "not a journal" in desk.refusal(journal, records)
    assert "not records" in desk.refusal(records, "--since", journal, key=desk.custodian_public)


@quick
@given(value=values, spaced=st.booleans())
def test_strict_json_reads_what_was_written_and_agrees_with_rfc_8785(value, spaced):
    text = json.dumps(value, ensure_ascii=spaced, indent=1 if spaced else None)

    assert canonical_without_fractions(strict_json.loads_signed(text)) == canonical(value)


def test_names_beyond_u_ffff_sort_as_rfc_8785_says():
    assert canonical_without_fractions({"\ufb33": 1, "\U0001f600": 2}).decode()[2] == "\U0001f600"


@quick
@given(at=st.integers(0, len(EXPORT) - 1), removed=st.integers(0, 400), added=st.binary(max_size=3))
def test_a_damaged_export_is_sound_only_if_it_says_the_same(desk, at, removed, added):
    damaged = EXPORT[:at] + added + EXPORT[at + removed :]

    result = run("audit", desk.save(damaged), "--public-key", desk.key)

    assert result.exit_code in (0, 1, 2)
    if result.exit_code == 0:
        lines = list(filter(bytes.strip, damaged.splitlines()))
        assert as_entries(lines[:-1]) == as_entries(LINES[:-1])


def with_a_member_replaced(data, members):
    """Follows a drawn path into `members`, and replaces or removes what is there."""
    while True:
        name = data.draw(
            st.sampled_from(list(members if type(members) is dict else range(len(members))))
        )
        if not (
            isinstance(members[name], dict | list)
            and members[name]
            and data.draw(st.integers(0, 5))
        ):
            break
        members = members[name]
    if data.draw(st.booleans()):
        members[name] = data.draw(odd_values)
    else:
        del members[name]


@settings(quick, max_examples=200)
@given(data=st.data())
def test_any_signed_entry_gets_a_verdict(desk, data):
    entries = as_entries(data.draw(st.sampled_from([ENTRIES, WITH_LIMITS])))
    with_a_member_replaced(data, entries[data.draw(st.integers(0, len(entries) - 2))])
    journal = desk.export(rechained(entries))

    result = run("audit", journal, "--public-key", desk.key)

    assert result.stdout.splitlines()[-1].startswith(("Sound:", "Not sound:"))


@pytest.fixture(scope="module")
def envelopes(desk):
    return desk.records(lost_reply().entries)


@settings(quick, max_examples=200)
@given(data=st.data())
def test_any_signed_statement_gets_a_verdict(desk, envelopes, data):
    statement = statement_of(envelopes[-1])
    with_a_member_replaced(data, data.draw(st.sampled_from([statement["predicate"], statement])))

    assert desk.audit_set([*envelopes[:-1], desk.seal(statement)])["recordSet"]["valid"] >= 3


@quick
@given(envelope=values, payload=st.binary(max_size=20))
def test_anything_in_place_of_a_record_is_a_finding(desk, envelopes, envelope, payload):
    garbled = envelopes[0] | {"payload": b64encode(payload).decode()}

    report = desk.audit_set([*envelopes, envelope, garbled])

    assert not report["sound"]
    assert report["recordSet"] == {"records": 6, "valid": 4, "groups": 1}
