"""Each race is forced: the rival acts between one caller's read and its write."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Barrier

import pytest

from earmark.definitions import Verdict
from earmark.ledger.commands import Authorize, ChangeTerms, Refund, Review, Settle
from earmark.service import authorizations
from earmark.service.commits import leader
from earmark.service.runtime import RefusalError, Service
from earmark.store import commit, inbox, layout
from tests.store.helpers import AGENT, COMMIT, PUT, Calls, cancelled


def permits_when_five_read_before_any_writes(store, network):
    calls = Calls(Service(store))
    calls.create(100)
    all_have_read = Barrier(5, timeout=30)
    network.before(COMMIT, lambda _: all_have_read.wait(), times=5)
    with ThreadPoolExecutor(5) as pool:
        decided = pool.map(lambda key: calls.authorize(key, 100), "abcde")
        return sum(each.operation.permitted for each in decided)


def test_five_at_once_with_room_for_one_get_one_permit(store, network):
    assert permits_when_five_read_before_any_writes(store, network) == 1


def test_without_the_condition_on_the_revision_all_five_get_one(store, network, monkeypatch):
    monkeypatch.setattr(commit, "head_condition", lambda read_revision: {})

    assert permits_when_five_read_before_any_writes(store, network) == 5


def test_the_loser_of_a_race_for_one_key_gets_the_winners_decision_or_a_conflict(
    calls, other, network
):
    calls.create()
    network.before(COMMIT, lambda _: other.authorize("same", 10))
    assert calls.authorize("same", 10).replayed

    network.before(COMMIT, lambda _: other.authorize("differs", 20))
    with pytest.raises(RefusalError, match="first used for 20 GBP, not 30"):
        calls.authorize("differs", 30)
    assert calls.totals() == (0, 30)


def test_a_freeze_that_lands_first_denies_the_request(calls, other, network):
    calls.create()
    network.before(COMMIT, lambda _: other.change(status="frozen"))

    assert calls.authorize("a", 10).operation.decision.reason == "frozen"


def test_a_settlement_never_undoes_a_change_of_limit(calls, other, network):
    calls.create(1000)
    calls.authorize("a", 100)
    calls.observe("a", "occurred", 70)
    network.before(COMMIT, lambda _: other.change(limit=50))

    assert calls.settle("a") == {}

    assert (calls.budget().terms.limit, calls.totals()) == (50, (70, 0))


@pytest.mark.parametrize("first", [("none", None), ("occurred", 70)])
def test_a_settlement_never_undoes_an_observation(calls, other, network, first):
    calls.create()
    calls.authorize("a", 100)
    calls.observe("a", *first)
    network.before(COMMIT, lambda _: other.observe("a", "occurred", 90))

    assert calls.settle("a") == {}

    assert (len(calls.operation("a").observations), calls.totals()) == (2, (90, 0))


def test_a_settlement_never_undoes_a_claim(calls, other, network):
    calls.create()
    calls.authorize("a", 100)
    calls.observe("a", "unknown")
    network.before(COMMIT, lambda _: other.claim("a", "first"))
    calls.settle("a")

    with pytest.raises(RefusalError, match="another claimKey"):
        calls.claim("a", "second")


def test_an_observation_never_undoes_a_settlement(calls, other, network):
    calls.create()
    calls.authorize("a", 100)
    calls.observe("a", "occurred", 70)
    network.before(PUT, lambda _: other.settle("a"))

    calls.observe("a", "occurred", 80)
    calls.settle("a")

    assert calls.totals() == (80, 0)


def test_two_settlers_apply_an_observation_once(calls, other, network):
    calls.create()
    calls.authorize("a", 100)
    calls.observe("a", "occurred", 70)
    network.before(COMMIT, lambda _: other.settle("a"))

    assert calls.settle("a") == {}

    assert (calls.totals(), calls.budget().revision) == ((70, 0), 3)


def test_a_claim_and_a_none_never_both_get_in_first(calls, other, network):
    calls.create()
    calls.authorize("a", 10)
    calls.authorize("b", 10)

    network.before(PUT, lambda _: other.observe("a", "none"))
    with pytest.raises(RefusalError, match="no permit to claim"):
        calls.claim("a", "mine")
    network.before(PUT, lambda _: other.claim("b", "theirs"))
    with pytest.raises(RefusalError, match="has been claimed"):
        calls.observe("b", "none", claim_key="mine")


def test_two_changes_of_different_terms_both_land(calls, other, network):
    calls.create(1000)
    network.before(COMMIT, lambda _: other.change(status="frozen"))

    terms = calls.change(limit=5).terms

    assert (terms.limit, terms.status) == (5, "frozen")


def test_two_creations_of_one_budget_keep_the_first(calls, other, network):
    network.before(COMMIT, lambda _: other.create(5))

    with pytest.raises(RefusalError, match="exists with other terms"):
        calls.create(1000)
    assert calls.budget().terms.limit == 5


def test_two_refunds_under_one_key_pay_once(calls, other, network):
    calls.create()
    calls.spend("a", 100)
    network.before(COMMIT, lambda _: other.refund("a", 30))

    calls.refund("a", 30)

    assert calls.totals() == (70, 0)


def test_a_permit_that_lands_as_its_budget_closes_stays_covered_by_the_parent(
    calls, other, network
):
    calls.create()
    calls.delegate("child", 100)
    network.before(COMMIT, lambda _: other.authorize("a", 40, on="b.child"))

    calls.close("b.child")

    assert calls.totals() == (0, 40)


def test_a_parents_settlement_never_loses_a_newer_report(calls, other, network):
    calls.create()
    calls.delegate("child", 100)
    calls.authorize("a", 100, on="b.child")
    calls.observe("a", "occurred", 110, on="b.child")

    def overrun_further(_):
        other.observe("a", "occurred", 130, on="b.child")
        other.settle("a", on="b.child")

    network.after(COMMIT, lambda _: network.before(COMMIT, overrun_further))
    calls.settle("a", on="b.child")

    assert (network.injected, calls.totals()) == (2, (0, 130))


class Killed(BaseException):
    pass


def die(_):
    raise Killed


@pytest.mark.parametrize(("frozen_again", "status"), [(True, "frozen"), (False, "active")])
def test_a_dead_callers_unfreeze_cannot_land_after_a_later_freeze(
    calls, other, network, store, frozen_again, status
):
    calls.create()
    calls.change(status="frozen")
    network.before(COMMIT, cancelled("TransactionConflict"), times=3)
    network.after(PUT, die)
    with pytest.raises(Killed):
        calls.change(status="active")
    if frozen_again:
        other.change(status="frozen")

    # This caller loses three times, so it leads a group with the dead caller's command in it.
    network.before(COMMIT, cancelled("TransactionConflict"), times=3)
    calls.authorize("a", 1)

    left = store.client.scan(TableName=store.inbox_table)["Items"]
    assert [layout.Address.of(item) for item in left] == [layout.lease("b")]
    assert calls.budget().terms.status == status


def test_a_caller_that_dies_with_a_permit_leaves_its_hold(calls, network):
    calls.create()
    network.after(COMMIT, die)
    with pytest.raises(Killed):
        calls.authorize("a", 10)

    assert calls.authorize("a", 10).replayed
    assert calls.totals() == (0, 10)


def in_line(service, clock, command, nonce):
    ticket = inbox.new_ticket("b", 0, clock.ms + 9000, nonce, command)
    inbox.post(service.store, ticket, clock.ms)
    return ticket


@pytest.mark.parametrize(
    "command",
    [
        lambda calls: Refund("ann", "spent", "r", 5, "GBP", "faulty"),
        lambda calls: Review("ann", "large", Verdict.APPROVE, "fine"),
        lambda calls: ChangeTerms("n", "ann", replace(calls.budget().terms, limit=1), 0),
    ],
)
def test_a_command_whose_caller_has_given_up_cannot_land(calls, other, network, clock, command):
    calls.create(approval_above=10)
    calls.spend("spent", 10)
    with pytest.raises(RefusalError, match="awaits"):
        calls.authorize("large", 11)
    before, ticket = calls.kinds(), in_line(other.service, clock, command(calls), "n")
    network.before(COMMIT, lambda _: inbox.withdraw(other.service.store, ticket))

    assert leader.lead(calls.service, "b", 1000) == {}

    assert (network.injected, calls.kinds()) == (1, before)


def test_a_stalled_leader_cannot_permit_what_the_next_one_has_refused(calls, other, network, clock):
    calls.create(100)
    calls.authorize("held", 100)
    calls.observe("held", "none")
    request = authorizations.request_for(other.service, AGENT, "a", 1, "GBP", "call", "tool:search")
    settlement = in_line(other.service, clock, Settle(("held",)), "1")
    tentative = in_line(other.service, clock, Authorize(request, tentative=True), "2")

    def stall(_):
        clock.ms += 1000
        inbox.withdraw(other.service.store, settlement)
        assert list(leader.lead(other.service, "b", 1000)) == [tentative.address]

    network.before(COMMIT, stall)
    leader.lead(calls.service, "b", 1000)

    assert (network.injected, calls.kinds()) == (1, ["created", "decision"])
