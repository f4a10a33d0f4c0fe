import pytest

from earmark.definitions import Counts, Every, Status
from earmark.ledger.commands import TimeOut
from earmark.ledger.limits import Limit
from earmark.ledger.periods import Period
from tests.ledger.helpers import DAY, HOUR, Ledger

LIMITS = (Limit("each", 900, per="agent"), Limit("calls", 9, counts=Counts.CALLS))


@pytest.fixture
def ledger():
    ledger = Ledger(approval_above=100, limits=LIMITS)
    ledger.authorize("big", 101)
    return ledger


def held(ledger):
    return ledger.totals[1], ledger.balance("each", "bot")[1], ledger.balance("calls")[1]


def test_a_large_request_is_held_and_announced_but_is_no_permit(ledger):
    assert not ledger.authorize("big", 101).permitted
    assert ledger.claim("big", "mine").code == "awaiting_approval"
    assert held(ledger) == (101, 101, 1)
    assert [alert.kind for alert in ledger.alerts] == ["awaiting_approval"]
    assert ledger.journal[-1]["decision"] == "await"
    assert ledger.authorize("small", 100).permitted


def test_every_other_rule_comes_first_and_one_who_cannot_wait_holds_nothing():
    ledger = Ledger(500, approval_above=100)

    assert ledger.reason(501) == ledger.reason(501, wait=False) == "over_limit"
    assert ledger.reason(101, wait=False) == "approval_required"
    assert ledger.totals == (0, 0)


def test_the_term_binds_each_call_below_the_budget_but_not_the_delegation():
    child = Ledger(approval_above=100).delegate("c", 500, approval_above=400)

    assert child.authorize("a", 101).awaiting
    assert child.authorize("b", 101, wait=False).decision.denied_by == "b"


@pytest.mark.parametrize(
    ("verdict", "other", "reason", "still_held"),
    [("approve", "reject", None, (101, 101, 1)), ("reject", "approve", "rejected", (0, 0, 0))],
)
def test_the_first_verdict_stands_and_the_retry_learns_it(
    ledger, verdict, other, reason, still_held
):
    ledger.review("big", verdict)
    revision = ledger.head.revision

    assert ledger.review("big", verdict, by="joe").approval.by == "ann"
    assert ledger.review("big", other).code == "already_reviewed"
    ledger.now += 2 * DAY
    retried = ledger.authorize("big", 101)
    assert (retried.permitted, retried.reason) == (reason is None, reason)
    assert (held(ledger), ledger.head.revision) == (still_held, revision)
    assert [ledger.journal[-1][name] for name in ("verdict", "by")] == [verdict, "ann"]


@pytest.mark.parametrize("agent", ["ann", "ann/helper"])
def test_nobody_reviews_their_own_request(ledger, agent):
    ledger.authorize("own", 101, agent=agent)
    ledger.authorize("namesake", 101, agent="anna")

    assert ledger.review("own", "approve").code == "forbidden"
    assert ledger.review("namesake", "approve").permitted


@pytest.mark.parametrize(
    ("stop", "code"),
    [
        (lambda root: root.change(status=Status.FROZEN), "suspended"),
        (lambda root: root.change(expires_at_ms=root.now), "lapsed"),
        (lambda root: root.close(), "budget_closed"),
    ],
)
def test_approval_checks_the_budget_and_its_ancestors_again(stop, code):
    root = Ledger(approval_above=100)
    child = root.delegate("c", 500)
    child.authorize("big", 101)
    stop(root)

    assert child.review("big", "approve").code == code
    assert child.review("big", "reject").state == "denied"


@pytest.mark.parametrize(("period", "wait_ms"), [(None, DAY), (Period(Every.HOUR, "UTC"), HOUR)])
@pytest.mark.parametrize("by_sweep", [True, False])
def test_a_day_or_the_periods_end_without_a_verdict_frees_the_hold(period, wait_ms, by_sweep):
    ledger = Ledger(approval_above=100, period=period, limits=LIMITS)
    ledger.authorize("big", 101)

    def look():
        return ledger.run(TimeOut("big"), "big") if by_sweep else ledger.authorize("big", 101)

    ledger.now += wait_ms - 1
    assert look().awaiting
    ledger.now += 1

    assert ledger.review("big", "approve").code == "lapsed"
    assert (look().reason, held(ledger)) == ("rejected", (0, 0, 0))


def test_a_request_can_be_withdrawn_and_spending_without_approval_is_flagged(ledger):
    ledger.authorize("bold", 200)
    ledger.accept("big", "none")
    assert ledger.review("big", "approve").code == "not_open"
    ledger.settle("big")

    assert ledger.observe("bold", "occurred").flags == ("unauthorized",)
    assert ledger.authorize("big", 101).code == "already_observed"
    assert (ledger.totals, ledger.balance("calls")) == ((200, 0), (0, 0))
