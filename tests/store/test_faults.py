"""A failing store gives the right answer or an error that means 503, and never counts twice."""

import pytest

from earmark.instant import to_datetime
from earmark.service import keys
from earmark.service.runtime import REQUEST_DEADLINE_MS, RefusalError
from earmark.store.connection import StoreError
from tests.store.helpers import (
    ALWAYS,
    COMMIT,
    PUT,
    READ,
    cancelled,
    error,
    no_connection,
    no_reply,
    unprocessed,
)

ANY_CALL = {
    "throttled": error("ThrottlingException"),
    "over capacity": error("ProvisionedThroughputExceededException"),
    "over the account's limit": error("RequestLimitExceeded"),
    "500": error("InternalServerError", 500),
    "no connection": no_connection,
    "timeout": no_reply,
}
FAULTS = {
    **{f"{call} {name}": (call, f) for call in (READ, COMMIT) for name, f in ANY_CALL.items()},
    "conflict on the head": (COMMIT, cancelled("TransactionConflict")),
    "conflict on the operation": (COMMIT, cancelled("TransactionConflict", 2)),
    "throttled in the transaction": (COMMIT, cancelled("ThrottlingError", 1)),
}
CALL_MS = 50
LASTING = [f"{READ} throttled", f"{COMMIT} timeout", "conflict on the head"]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_changes_no_answer(calls, network, fault):
    calls.create(100)

    network.before(*FAULTS[fault], times=2)
    permit = calls.authorize("a", 60)
    network.before(*FAULTS[fault], times=2)
    denial = calls.authorize("b", 60)

    assert network.injected == 4
    assert (permit.operation.permitted, permit.replayed) == (True, False)
    assert (denial.operation.decision.reason, denial.replayed) == ("over_limit", False)
    assert (calls.totals(), calls.budget().revision) == ((0, 60), 3)


@pytest.mark.parametrize("fault", LASTING)
def test_a_lasting_fault_is_no_decision_and_is_reported_in_time(calls, network, clock, fault):
    calls.create(100)
    call, fail = FAULTS[fault]
    # A leader goes on for a time, which a stopped clock would never see the end of.
    network.before(call, lambda request: clock.sleep_ms(CALL_MS) or fail(request), ALWAYS)
    started_ms = clock.ms

    with pytest.raises(StoreError):
        calls.authorize("a", 60)

    assert clock.ms - started_ms <= REQUEST_DEADLINE_MS + 2 * (CALL_MS + 1)
    network.heal()
    assert calls.budget().revision == 1
    assert calls.authorize("a", 60).operation.permitted
    assert calls.totals() == (0, 60)


def test_a_fault_that_cannot_pass_is_not_retried(calls, network):
    calls.create()
    network.before(COMMIT, error("AccessDeniedException"), ALWAYS)

    with pytest.raises(StoreError, match="AccessDenied"):
        calls.authorize("a", 60)
    assert network.injected == 1


def test_an_authorization_whose_commit_is_not_answered_is_a_first_permit(calls, network):
    calls.create(100)
    network.after(COMMIT, no_reply)

    decided = calls.authorize("a", 100)

    assert network.injected == 1
    assert (decided.operation.permitted, decided.replayed) == (True, False)
    assert (calls.totals(), calls.kinds()) == ((0, 100), ["created", "decision"])


def test_a_commit_that_lands_as_the_store_goes_down_is_replayed_later(calls, network):
    calls.create(100)
    network.after(COMMIT, lambda _: no_reply(network.before(READ, no_connection, ALWAYS)))

    with pytest.raises(StoreError):
        calls.authorize("a", 100)
    network.heal()

    assert calls.authorize("a", 100).replayed
    assert calls.totals() == (0, 100)


def test_a_timed_out_commit_that_arrives_after_its_retry_is_refused(calls, network, store):
    calls.create(100)
    delayed = []
    store.client.meta.events.register(
        f"before-parameter-build.dynamodb.{COMMIT}", lambda params, **_: delayed.append(params)
    )
    network.before(COMMIT, no_reply)
    calls.spend("a", 60)

    with pytest.raises(StoreError):
        store.transact(delayed[0]["TransactItems"])
    assert (calls.totals(), calls.operation("a").state) == ((60, 0), "consumed")


# What is done, the entry that it adds, and the totals that it leaves.
CHANGES = {
    "settlement": (lambda c: c.settle("observed"), "observation", (25, 0)),
    "refund": (lambda c: c.refund("spent", 4), "refund", (6, 20)),
    "delegation": (lambda c: c.delegate("child", 5), "decision", (10, 25)),
    "change": (lambda c: c.change(limit=7), "terms", (10, 20)),
    "close": (lambda c: c.close(), "closed", (10, 20)),
}


@pytest.mark.parametrize("fault", ["lost reply", "conflict", "conflict, then lost reply"])
@pytest.mark.parametrize("change", CHANGES)
def test_every_kind_of_commit_is_counted_once(calls, network, change, fault):
    act, kind, totals = CHANGES[change]
    calls.create()
    calls.spend("spent", 10)
    calls.authorize("observed", 20)
    calls.observe("observed", "occurred", 15)
    before = calls.kinds()
    network.before(COMMIT, cancelled("TransactionConflict"), "conflict" in fault)
    network.after(COMMIT, no_reply, "lost" in fault)

    act(calls)

    assert network.injected == len(fault.split(","))
    assert (calls.totals(), calls.kinds()) == (totals, [*before, kind])


def test_a_budget_whose_creation_is_not_answered_exists_once(calls, network):
    network.after(COMMIT, no_reply)

    assert calls.create().revision == 1
    assert (network.injected, calls.kinds()) == (1, ["created"])


def test_a_claim_and_an_observation_survive_lost_replies(calls, network):
    calls.create()
    calls.authorize("a", 10)

    network.after(PUT, no_reply)
    calls.claim("a", "mine")
    network.before(PUT, error("TransactionConflictException"))
    network.after(PUT, no_reply)
    calls.observe("a", "none", claim_key="mine")

    assert network.injected == 3
    assert len(calls.operation("a").observations) == 1


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(no_reply, StoreError), (error("TransactionConflictException"), RefusalError)],
)
def test_a_claim_is_refused_only_if_no_write_of_it_can_still_arrive(calls, network, fault, raised):
    calls.create()
    calls.authorize("a", 10)

    def freeze_meanwhile(request):
        calls.change(status="frozen")
        return fault(request)

    network.before(PUT, freeze_meanwhile)
    with pytest.raises(raised):
        calls.claim("a", "mine")


def test_a_delegation_that_fails_before_its_key_is_issued_yields_one_on_retry(calls, network):
    calls.create()
    network.after(COMMIT, lambda _: network.before(COMMIT, no_connection, ALWAYS))
    with pytest.raises(StoreError):
        calls.delegate("child", 100)
    network.heal()

    assert calls.delegate("child", 100).key.scope == "b.child"
    assert calls.totals() == (0, 100)


@pytest.mark.parametrize("prefix", ["OP#", "BUDGET#b.child", "BUDGET#"])
def test_an_unprocessed_key_is_not_an_absent_item(calls, network, prefix):
    calls.create()
    calls.delegate("child", 100)
    calls.authorize("a", 100, on="b.child")

    network.after(READ, unprocessed(prefix), times=5)
    assert calls.authorize("a", 100, on="b.child").replayed
    network.after(READ, unprocessed(prefix), ALWAYS)
    with pytest.raises(StoreError):
        calls.authorize("a", 100, on="b.child")


def test_an_unprocessed_key_is_not_a_wrong_secret(service, network):
    key, secret = keys.issue(service, "bot", ["agent"], "*")
    network.after(READ, unprocessed("KEY#"), times=5)

    assert keys.Authenticator(service).key_for(secret) == key
    assert network.injected == 5


def test_an_unanswered_unfreeze_is_not_made_again_after_a_later_freeze(calls, other, network):
    calls.create()
    calls.change(status="frozen")
    network.after(COMMIT, lambda _: no_reply(other.change(status="frozen")))

    calls.change(status="active")

    assert calls.budget().terms.status == "frozen"


def test_an_unfreeze_left_in_doubt_at_its_deadline_is_not_made_again(calls, other, network, clock):
    calls.create()
    calls.change(status="frozen")
    deadline_ms = clock.ms + REQUEST_DEADLINE_MS

    def freeze_again_and_stall(_):
        other.change(status="frozen")
        clock.ms = deadline_ms - 5
        # The first pause is too long for the time that is left, and the next would fit.
        pauses = iter([9, 0])
        calls.service.random.uniform = lambda low, high: next(pauses, high)
        no_reply(_)

    network.after(COMMIT, freeze_again_and_stall)

    with pytest.raises(StoreError):
        calls.change(status="active")
    assert other.budget().terms.status == "frozen"


def test_a_budget_that_does_not_exist_is_told_from_a_store_that_is_down(calls):
    with pytest.raises(RefusalError, match="no budget 'b'"):
        calls.authorize("a", 1)


def test_a_delegation_waits_for_a_sub_budget_that_shows_later_than_its_permit(calls, network):
    def without_the_child(answer):
        for found in answer["Responses"].values():
            found[:] = [item for item in found if item["pk"]["S"] != "BUDGET#b.c"]

    calls.create()
    network.after(COMMIT, no_reply)
    network.after(READ, without_the_child, times=4)

    assert calls.delegate("c", 100).budget.id == "b.c"
    assert (network.injected, calls.totals()) == (5, (0, 100))


def test_a_change_that_may_still_land_is_not_refused_because_time_ran_out(calls, network, clock):
    calls.create()
    calls.delegate("c", 100, expires_at=to_datetime(clock.ms + 1000))
    network.before(COMMIT, lambda request: clock.sleep_ms(2000) or no_reply(request))

    with pytest.raises(StoreError, match="on its way"):
        calls.change("b.c", expires_at=None)
