import pytest
from hypothesis import given
from hypothesis import strategies as st

from earmark.definitions import MAX_AMOUNT, MAX_TOTAL, Every, Status
from earmark.ledger.periods import Period
from tests.ledger.helpers import DAY, Ledger, seeded


def line(levels, limit=100, **root_terms):
    family = [Ledger(limit, **root_terms)]
    for _ in range(levels):
        family.append(family[-1].delegate("c", limit))
    return family


def test_a_delegation_holds_its_limit_once_and_the_child_has_its_own_revisions():
    parent = Ledger(1000, period=Period(Every.DAY, "UTC"))
    child = parent.delegate("c", 400)
    child.spend("a", 100)

    assert parent.delegate("c", 400) is child
    assert (parent.totals, parent.head.revision) == ((0, 400), 2)
    assert (child.head.revision, child.head.terms.period) == (3, None)
    assert [child.reason(301), child.reason(300)] == ["over_limit", None]


def test_a_denied_delegation_creates_nothing_and_leaves_the_name_free():
    parent = Ledger(100)

    assert parent.delegate("c", 101).decision.reason == "over_limit"
    assert list(parent.family) == ["b"]
    assert parent.delegate("c", 100, key="again").head.id == "b.c"


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"limit": 11}, "key_reused"),
        ({"name": "d"}, "key_reused"),
        ({"agent": "rival"}, "key_reused"),
        ({"max_amount": 5}, "key_reused"),
        ({"key": "other"}, "budget_exists"),
    ],
)
def test_a_delegation_cannot_be_retried_with_a_difference(change, code):
    parent = Ledger()
    first = {"name": "c", "limit": 10, "key": "hire"}
    parent.delegate(**first)

    assert parent.delegate(**first | change).code == code
    assert parent.totals == (0, 10)


def test_an_authorization_cannot_pass_as_the_retry_of_a_delegation():
    parent = Ledger()
    parent.delegate("c", 10)
    request = parent.operations["c"].request
    same = {name: getattr(request, name) for name in ("action", "resource", "arguments_digest")}

    assert parent.authorize("c", 10, **same).code == "key_reused"


def test_five_levels_and_no_more():
    deepest = line(5)[-1]

    assert deepest.head.id == "b.c.c.c.c.c"
    assert deepest.delegate("c", 1).code == "too_deep"


@pytest.mark.parametrize("level", range(5))
@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"status": Status.FROZEN}, "frozen"),
        ({"expires_at_ms": 1}, "expired"),
        ({"max_amount": 1}, "over_max_amount"),
        ({"allowed_resources": ("model:*",)}, "resource_not_allowed"),
    ],
)
def test_the_terms_of_every_ancestor_bind(level, change, reason):
    family = line(5)
    family[level].change(**change)

    decision = family[-1].authorize("a", 2).decision

    assert (decision.reason, decision.denied_by) == (reason, family[level].head.id)


def test_rules_for_one_call_bind_the_childs_calls_and_not_the_delegation():
    child = Ledger(max_amount=5, allowed_resources=("tool:*",)).delegate("c", 100, max_amount=50)

    assert [child.reason(5), child.reason(6)] == [None, "over_max_amount"]


@pytest.mark.parametrize("frozen", [0, 1], ids=["parent", "child"])
@pytest.mark.parametrize("ending", ["close", "expiry"])
def test_ending_a_sub_budget_does_not_lift_a_freeze(frozen, ending):
    root = Ledger()
    parent = root.delegate("p", 100, expires_at_ms=root.now + DAY)
    family = [parent, child := parent.delegate("c", 100)]
    child.authorize("a", 10)
    family[frozen].change(status=Status.FROZEN)

    root.now += DAY * (ending == "expiry")
    parent.expire() if ending == "expiry" else parent.close()
    child.expire()

    assert child.head.terms.status == "closed"
    assert child.authorize("a", 10).code == child.claim("a", "mine").code == "suspended"
    child.observe("a", "none")
    assert root.totals == (0, 0)


def test_the_parents_hold_follows_the_child_and_nothing_else():
    parent, child = line(1)

    refusals = [parent.observe("c", "none", by_admin=True), parent.observe("c", "occurred")]
    refusals += [parent.claim("c", "mine"), parent.refund("c", 1)]

    assert [refusal.code for refusal in refusals] == ["delegated"] * 4
    assert child.change(limit=101).code == "exceeds_delegation"
    child.change(limit=10)
    assert parent.totals == (0, 100)
    assert child.change(limit=100).terms.limit == 100


def test_the_hold_grows_shrinks_settles_and_still_follows_afterwards():
    parent, child = line(1)
    child.authorize("open", 30)
    child.spend("a", 20)
    steps = [
        (lambda: child.observe("a", "occurred", 90), (0, 120)),
        (lambda: child.refund("a", 70), (0, 100)),
        (child.close, (0, 50)),
        (lambda: child.observe("open", "none"), (20, 0)),
        (lambda: child.observe("open", "occurred", 5), (25, 0)),
        (lambda: child.refund("a", 20, "rest"), (5, 0)),
    ]
    for step, totals in steps:
        step()
        assert parent.totals == totals
    assert parent.operations["c"].flags == ("overrun",)


def test_an_unused_sub_budget_is_released_when_it_expires():
    parent = Ledger()
    child = parent.delegate("c", 100, expires_at_ms=parent.now + DAY)
    child.expire()
    assert parent.totals == (0, 100)

    parent.now += DAY
    child.expire()
    assert (parent.totals, parent.operations["c"].state) == ((0, 0), "released")


def test_yesterdays_sub_budget_charges_today_only_its_overrun():
    parent, child = line(1, period=Period(Every.DAY, "UTC"))
    parent.now += DAY
    child.spend("a", 100, 130)
    assert parent.totals == (30, 0)

    child.close()
    assert parent.totals == (30, 0)


def test_a_saturated_child_saturates_its_parent():
    parent, child = line(1)
    for number in range(10):
        child.spend(f"op{number}", 1, MAX_AMOUNT)

    assert parent.totals == (0, MAX_TOTAL)
    assert "saturated" in child.operations["op9"].flags


STEPS = st.tuples(
    st.sampled_from(["delegate"] * 3 + ["authorize"] * 3 + ["occurred", "none", "refund", "close"]),
    st.integers(0, 1000),
    st.integers(1, 60),
)


@seeded
@given(st.lists(STEPS, min_size=15, max_size=50))
def test_every_ancestor_covers_its_descendants_and_ends_with_their_exact_spend(steps):
    root, permits = Ledger(300), []

    def own(ledger, field):
        found = (op for op in ledger.operations.values() if op and not op.sub_budget)
        return sum(getattr(operation, field) for operation in found)

    def below(ledger):
        return [x for name, x in root.family.items() if f"{name}.".startswith(f"{ledger.head.id}.")]

    for number, (step, choice, amount) in enumerate(steps):
        ledger = list(root.family.values())[choice % len(root.family)]
        if step == "delegate":
            ledger.delegate(f"c{number}", amount)
        elif step == "authorize":
            permits.append((ledger, ledger.authorize(f"op{number}", 1 + amount // 4).key))
        elif step == "close":
            ledger.close()
        elif permits:
            ledger, key = permits[choice % len(permits)]
            if step == "refund":
                ledger.refund(key, 1 + amount // 8, f"r{number}")
            else:
                ledger.observe(key, step, amount if step == "occurred" else None)
        for ledger in root.family.values():
            at_risk = sum(own(x, "consumed") + own(x, "reserved") for x in below(ledger))
            assert sum(ledger.totals) >= at_risk

    root.close()
    for ledger in root.family.values():
        ledger.expire()
    for ledger, key in permits:
        ledger.observe(key, "none")
    for ledger in root.family.values():
        assert ledger.totals == (sum(own(x, "consumed") for x in below(ledger)), 0)
