from hashlib import sha256

import pytest
import rfc8785
from hypothesis import given
from hypothesis import strategies as st

from earmark.definitions import MAX_AMOUNT, Status
from tests.ledger.helpers import Ledger, seeded


def sha(value):
    return sha256(rfc8785.dumps(value)).hexdigest()


@seeded
@given(st.integers(0, 50), st.lists(st.tuples(st.integers(1, 20), st.booleans()), max_size=12))
def test_a_request_is_permitted_exactly_when_it_fits(limit, requests):
    ledger, used = Ledger(limit), 0
    for number, (amount, settles) in enumerate(requests):
        operation = ledger.authorize(f"op{number}", amount)

        assert operation.permitted == (used + amount <= limit)
        if operation.permitted:
            used += amount
            if settles:
                ledger.observe(operation.key, "occurred")
        assert sum(ledger.totals) == used


def test_a_limit_of_zero_denies_all():
    assert Ledger(0).reason(1) == "over_limit"


def test_the_largest_amount_fits_the_largest_limit_once():
    ledger = Ledger(MAX_AMOUNT)

    assert [ledger.reason(MAX_AMOUNT), ledger.reason(1)] == [None, "over_limit"]


def test_every_change_takes_the_next_revision_and_names_the_entry_before():
    ledger = Ledger(100)
    ledger.spend("a", 60)
    ledger.authorize("b", 60)
    ledger.change(limit=200)
    ledger.refund("a", 10)
    ledger.close()

    journal = ledger.journal
    kinds = ["created", "decision", "observation", "decision", "terms", "refund", "closed"]
    assert [(e["stateRevision"], e["kind"]) for e in journal] == list(enumerate(kinds, 1))
    assert [e["previous"] for e in journal] == [None, *map(sha, journal[:-1])]
    assert (ledger.head.revision, ledger.head.chain) == (7, sha(journal[-1]))
    assert ledger.operations["a"].decision.receipt == sha(journal[1])


def test_the_request_digest_covers_amount_unit_and_the_callers_digest():
    operation = Ledger().authorize("a", 5, arguments_digest="f" * 64)

    arguments = sha({"amount": 5, "unit": "GBP", "argumentsDigest": "f" * 64})
    request = {"action": "call", "resourceId": "tool:search", "resourceKind": "tool"}
    assert operation.decision.request_digest == sha(request | {"argumentsDigest": arguments})


@pytest.mark.parametrize("amount", [10, 2000], ids=["permit", "denial"])
def test_a_retry_gets_the_first_decision_and_writes_nothing(amount):
    ledger = Ledger(1000)
    first = ledger.authorize("a", amount)
    ledger.change(limit=0 if first.permitted else 5000)

    assert ledger.authorize("a", amount) == first
    assert ledger.head.revision == 3


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"agent": "rival"}, "by another agent"),
        ({"amount": 900}, "for 400 GBP, not 900"),
        ({"action": "buy"}, "for 'call'"),
        ({"resource": "tool:mail"}, "on 'tool:search'"),
        ({"arguments_digest": "0" * 64}, "with other arguments"),
    ],
)
def test_another_request_under_a_used_key_is_a_conflict(change, named):
    ledger = Ledger()
    ledger.authorize("a", 400)

    refusal = ledger.authorize("a", **{"amount": 400} | change)

    assert refusal.code == "key_reused"
    assert named in refusal.detail
    assert ledger.totals == (0, 400)


def test_a_rotated_key_of_the_same_agent_can_retry():
    ledger = Ledger()
    first = ledger.authorize("a", 400)

    assert ledger.authorize("a", 400, key_id="newer") == first


def test_a_wrong_unit_is_refused_and_leaves_the_key_unused():
    ledger = Ledger()

    assert ledger.authorize("a", 1, unit="USD").code == "unit_mismatch"
    assert ledger.authorize("a", 1).permitted


@pytest.mark.parametrize("effect", ["none", "occurred"])
def test_a_retry_is_no_permit_once_an_outcome_is_accepted_settled_or_not(effect):
    ledger = Ledger()
    ledger.authorize("a", 10)

    ledger.accept("a", effect)
    assert ledger.authorize("a", 10).code == "already_observed"
    ledger.settle("a")
    assert ledger.authorize("a", 10).code == "already_observed"


def test_an_unknown_outcome_leaves_the_permit_and_its_hold():
    ledger = Ledger()
    ledger.authorize("a", 10)
    ledger.observe("a", "unknown")

    assert ledger.authorize("a", 10).permitted
    assert ledger.totals == (0, 10)


def test_a_freeze_suspends_permits_until_it_is_lifted():
    ledger = Ledger()
    ledger.authorize("a", 10)
    ledger.change(status=Status.FROZEN)

    assert ledger.authorize("a", 10).code == ledger.claim("a", "c").code == "suspended"
    assert ledger.totals == (0, 10)
    ledger.change(status=Status.ACTIVE)
    assert ledger.authorize("a", 10).permitted


def test_reasons_are_tried_in_their_documented_order():
    ledger = Ledger(0, status=Status.FROZEN, max_amount=0, allowed_resources=())
    ledger.change(expires_at_ms=ledger.now)
    lifts = [{"expires_at_ms": None}, {"status": Status.ACTIVE}, {"allowed_resources": None}]
    reasons = []
    for lift in [*lifts, {"max_amount": None}, {"limit": 1}]:
        reasons.append(ledger.reason())
        ledger.change(**lift)

    assert reasons == ["expired", "frozen", "resource_not_allowed", "over_max_amount", "over_limit"]
    assert ledger.reason() is None


@pytest.mark.parametrize(
    ("patterns", "resource", "allowed"),
    [
        ((), "tool:search", False),
        (("*",), "anything", True),
        (("tool:search",), "tool:search", True),
        (("tool:search",), "tool:search2", False),
        (("tool:search",), "Tool:search", False),
        (("tool:search",), "tool:*", False),
        (("tool:*",), "tool:", True),
        (("tool:*",), "my-tool:x", False),
        (("a.c", "[x]?"), "abc", False),
        (("model:*", "tool:*"), "tool:x", True),
    ],
)
def test_resources_match_exactly_or_by_prefix(patterns, resource, allowed):
    reason = Ledger(allowed_resources=patterns).reason(resource=resource)

    assert reason == (None if allowed else "resource_not_allowed")


def test_max_amount_is_inclusive():
    ledger = Ledger(max_amount=10)

    assert [ledger.reason(10), ledger.reason(11)] == [None, "over_max_amount"]


def test_expiry_starts_at_its_instant_frees_nothing_and_a_slow_clock_cannot_undo_it():
    ledger = Ledger(now=0, expires_at_ms=1000)
    reasons = []
    for now in (999, 1000, 500):
        ledger.now = now
        reasons.append(ledger.reason(10))

    assert reasons == [None, "expired", "expired"]
    assert ledger.totals == (0, 10)
