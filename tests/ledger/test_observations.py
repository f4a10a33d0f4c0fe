import pytest
from hypothesis import given
from hypothesis import strategies as st

from earmark.definitions import MAX_AMOUNT, MAX_TOTAL, Every, Status
from earmark.ledger.observations import KEPT_OBSERVATIONS
from earmark.ledger.periods import Period
from earmark.store import items
from tests.ledger.helpers import DAY, Ledger, seeded

ASKED = 100
OBSERVERS = st.sampled_from(["eye", "ear", "bot"])
REPORTS = st.one_of(
    st.tuples(st.sampled_from(["none", "unknown", "occurred"]), st.none(), OBSERVERS),
    st.tuples(st.just("occurred"), st.integers(0, 2 * ASKED), OBSERVERS),
)


def by_the_table(reports, permitted):
    """(state, consumed, reserved, flags), from the rules as they are written."""
    effects = {effect for effect, _, _ in reports}
    occurred = "occurred" in effects
    stated = [amount for _, amount, _ in reports if amount is not None]
    consumed = max(stated, default=ASKED) if occurred else 0
    flags = {
        "overrun": consumed > ASKED,
        "disputed": occurred and "none" in effects,
        "unauthorized": occurred and not permitted,
        "self_reported": any(by == "bot" and effect != "unknown" for effect, _, by in reports),
    }
    if occurred:
        state = "consumed"
    else:
        state = "denied" if not permitted else "released" if "none" in effects else "held"
    return state, consumed, ASKED * (state == "held"), sorted(filter(flags.get, flags))


@seeded
@given(st.lists(REPORTS, min_size=1, max_size=30), st.booleans(), st.booleans(), st.randoms())
def test_order_repetition_and_timing_of_observations_change_nothing(
    reports, permitted, next_day, random
):
    state, consumed, reserved, flags = by_the_table(reports, permitted)
    deliveries = reports + random.choices(reports, k=len(reports))
    for eagerness in (0, 0.2, 1):
        ledger = Ledger(ASKED * permitted, period=Period(Every.DAY, "UTC"))
        ledger.authorize("a", ASKED)
        ledger.now += DAY * next_day
        random.shuffle(deliveries)
        for effect, amount, by in deliveries:
            ledger.accept("a", effect, amount, by=by)
            if random.random() < eagerness:
                ledger.settle("a")
        operation = ledger.settle("a")

        assert (operation.state, operation.consumed) == (state, consumed)
        assert (operation.reserved, list(operation.flags)) == (reserved, flags)
        above_hold = max(0, consumed - ASKED * permitted)
        assert ledger.totals == ((above_hold, 0) if next_day else (consumed, reserved))
        assert operation.pending_since_ms is None


def test_accepting_an_observation_moves_no_money():
    ledger = Ledger()
    ledger.authorize("a", 100)

    ledger.accept("a", "none")

    assert (ledger.totals, ledger.head.revision) == ((0, 100), 2)


def test_a_repeated_observation_or_settlement_takes_no_revision():
    ledger = Ledger()
    ledger.spend("a", 100, 70)
    ledger.now += 1

    ledger.observe("a", "occurred", 70)
    ledger.settle("a", "never-decided")

    assert ledger.head.revision == 3


def test_a_stated_amount_replaces_the_one_assumed_even_if_it_is_zero():
    ledger = Ledger()
    ledger.spend("a", 100)
    assert ledger.totals == (100, 0)

    ledger.observe("a", "occurred", 0)
    assert ledger.totals == (0, 0)


@pytest.mark.parametrize("status", [Status.FROZEN, Status.CLOSED])
def test_real_spend_is_counted_past_the_limit_whatever_the_status(status):
    ledger = Ledger(100)
    ledger.authorize("a", 100)
    ledger.change(status=status)

    assert ledger.observe("a", "occurred", 250).flags == ("overrun",)
    assert (ledger.totals, ledger.head.own.available) == ((250, 0), 0)


@pytest.mark.parametrize("settle_every", [1, 7, 1000])
def test_no_number_of_observations_overfills_an_item_or_gets_a_higher_amount_refused(settle_every):
    ledger, largest = Ledger(), 0
    ledger.authorize("a", 100)
    for number in range(150):
        effect = ("occurred", "unknown", "none")[number % 3]
        amount = number if effect == "occurred" else None
        evidence = {"text": f"{number:x<1000}"}
        operation = ledger.accept("a", effect, amount, by="👁" * 128, evidence=evidence)
        largest = max(largest, items.size_bytes(items.operation_item("b", operation)))
        if number % settle_every == 0:
            ledger.settle("a")

    assert ledger.settle("a").consumed == 147
    assert ledger.observe("a", "occurred", MAX_AMOUNT).consumed == MAX_AMOUNT
    assert len(ledger.operations["a"].observations) == KEPT_OBSERVATIONS
    assert largest < 40_000


def test_a_settlement_of_many_full_operations_fits_one_journal_item_and_leaves_the_rest():
    ledger, keys = Ledger(), [f"op{number}" for number in range(24)]
    for key in keys:
        ledger.authorize(key, 1)
        for amount in range(KEPT_OBSERVATIONS):
            ledger.accept(key, "occurred", amount, by="👁" * 128, evidence={"x": "y" * 1000})

    while any(ledger.operations[key].pending_since_ms for key in keys):
        before = len(ledger.entries)
        ledger.settle(*keys)
        assert 0 < sum(map(len, ledger.entries[before:])) < 200_000

    assert ledger.totals == (24 * 15, 0)


def test_a_total_stops_below_two_to_the_53_and_is_flagged():
    ledger, keys = Ledger(), [f"op{number}" for number in range(10)]
    for key in keys:
        ledger.authorize(key, 1)
    flags = [ledger.observe(key, "occurred", MAX_AMOUNT).flags for key in keys]

    assert flags == [("overrun",)] * 9 + [("overrun", "saturated")]
    assert ledger.journal[-1]["totals"]["consumed"] == MAX_TOTAL
    assert ledger.authorize("more", 1).decision.consumed == MAX_TOTAL
    ledger.refund("op0", MAX_AMOUNT)
    assert ledger.journal[-1]["totals"]["consumed"] == 9 * MAX_AMOUNT


def test_only_the_first_claim_wins_and_it_wins_again():
    ledger = Ledger()
    ledger.authorize("a", 10)
    won = ledger.claim("a", "mine")

    assert ledger.claim("a", "theirs").code == "already_claimed"
    assert ledger.claim("a", "mine") == won


@pytest.mark.parametrize(
    ("options", "released"),
    [
        ({}, False),
        ({"claim_key": "theirs"}, False),
        ({"claim_key": "mine"}, True),
        ({"by_admin": True}, True),
    ],
)
def test_after_a_claim_only_the_claimant_or_an_admin_reports_none(options, released):
    ledger = Ledger()
    ledger.authorize("a", 10)
    ledger.claim("a", "mine")

    ledger.observe("a", "none", **options)

    assert ledger.totals == (0, 0 if released else 10)


def test_anyone_can_report_that_claimed_work_occurred():
    ledger = Ledger()
    ledger.authorize("a", 10)
    ledger.claim("a", "mine")

    assert ledger.observe("a", "occurred").consumed == 10


@pytest.mark.parametrize("effect", ["none", "occurred"])
def test_a_permit_with_an_accepted_outcome_cannot_be_claimed(effect):
    ledger = Ledger()
    ledger.authorize("a", 10)
    ledger.accept("a", effect)

    assert ledger.claim("a", "mine").code == "not_open"


def test_a_denial_cannot_be_claimed():
    ledger = Ledger(0)
    ledger.authorize("a", 10)

    assert ledger.claim("a", "mine").code == "not_open"


@pytest.mark.parametrize(("effect", "amount"), [("none", None), ("occurred", 0), ("occurred", 99)])
@pytest.mark.parametrize(
    ("reporter", "accepted"),
    [
        ({"by": "eye"}, False),
        ({"by": "tool", "claim_key": "the copy that lost"}, False),
        ({"by": "eye", "claim_key": "mine"}, True),
        ({"by": "tool"}, True),
        ({"by": "ann", "by_admin": True}, True),
    ],
)
def test_only_the_claimant_or_an_admin_can_make_it_count_for_less(
    effect, amount, reporter, accepted
):
    ledger = Ledger()
    ledger.authorize("a", 100)
    ledger.claim("a", "mine", by="tool")

    result = ledger.observe("a", effect, amount, **reporter)

    assert getattr(result, "code", None) == (None if accepted else "already_claimed")
    assert sum(ledger.totals) == ((amount or 0) if accepted else 100)


def test_anyone_can_raise_what_a_claimed_operation_counts_as():
    ledger = Ledger()
    ledger.authorize("a", 100)
    ledger.claim("a", "mine")
    ledger.observe("a", "occurred", 30, by="tool")

    assert ledger.observe("a", "occurred", 29).code == "already_claimed"
    assert [ledger.observe("a", "occurred", n).consumed for n in (35, 120)] == [35, 120]
