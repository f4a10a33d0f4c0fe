"""Members are items of their own, written in the head's transaction."""

from dataclasses import replace

import pytest

from earmark.ledger import rules
from earmark.ledger.commands import Authorize, Settle
from earmark.ledger.limits import OWN, Totals
from earmark.service import authorizations
from earmark.service.commits import leader
from earmark.store import inbox, items, layout
from earmark.store.books import read_book
from earmark.store.commit import BrokenInvariant, commit
from earmark.store.connection import Transient
from tests.store.helpers import AGENT, ALWAYS, COMMIT, READ

ACME = {"customer": "acme"}
EACH = {"name": "each", "limit": 50, "per": "customer"}
EIGHT = [{"name": f"l{n}", "limit": 100, "per": f"label{n}"} for n in range(8)]


def eight_labels(value):
    return {f"label{n}": value for n in range(8)}


def showing(store, stale):
    def torn(answer):
        found = answer["Responses"][store.ledger_table]
        found[:] = [stale if item["pk"] == stale["pk"] else item for item in found]

    return torn


def command(service, key, amount, labels=None, tentative=False):
    request = authorizations.request_for(
        service, AGENT, key, amount, "GBP", "call", "x", None, labels
    )
    return Authorize(request, tentative)


@pytest.mark.parametrize("pers", [[limit["per"] for limit in EIGHT], ["agent", "request"] * 4])
def test_eight_limits_take_two_round_trips_also_in_a_new_process(calls, other, network, pers):
    other.create(limits=[limit | {"per": per} for limit, per in zip(EIGHT, pers, strict=True)])

    for key in "ab":
        network.calls.clear()
        assert calls.authorize(key, 1, labels=eight_labels(key)).operation.permitted
        assert network.calls == [READ, COMMIT]


def test_a_limit_that_this_process_has_not_heard_of_binds_at_once(calls, other):
    other.create()
    calls.authorize("a", 51, labels=ACME)
    other.change(limits=[EACH])

    assert calls.authorize("b", 51, labels=ACME).operation.decision.limit_name == "each"


def test_a_budget_without_limits_reads_no_member_and_writes_items_of_one_unit(calls, network):
    calls.create(period={"every": "day"})
    sent = []
    network.before(READ, sent.append)
    network.before(COMMIT, sent.append)

    calls.authorize("0123456789abcdef" * 2, 10)

    read, written = sent
    assert sum(len(table["Keys"]) for table in read["RequestItems"].values()) == 3
    assert [items.size_bytes(a["Put"]["Item"]) < 1024 for a in written["TransactItems"]] == [
        True
    ] * 3


def test_no_decision_rests_on_a_member_that_is_older_than_the_head(calls, store, network):
    calls.create(limits=[EACH])
    calls.authorize("a", 50, labels=ACME)
    address = layout.member("b", "customer", "acme")
    stale = store.read([address])[address]
    calls.observe("a", "none")
    calls.settle("a")

    network.after(READ, showing(store, stale))

    assert calls.authorize("b", 50, labels=ACME).operation.permitted
    assert network.injected == 1


def test_settlements_and_groups_too_large_for_one_transaction_go_in_parts(calls, service, clock):
    calls.create(limits=EIGHT)
    keys = [f"op{number}" for number in range(24)]
    for key in keys:
        asked = command(service, key, 1, eight_labels(key))
        inbox.post(service.store, inbox.new_ticket("b", 0, clock.ms + 9000, key, asked), clock.ms)

    assert len(leader.lead(service, "b", 1000)) == 24
    for key in keys:
        calls.observe(key, "occurred")

    assert (calls.settle(*keys), calls.totals()) == ({}, (24, 0))


def test_a_negative_total_is_never_committed(calls, store, clock):
    calls.create()
    calls.authorize("a", 10)
    calls.observe("a", "none")
    book = read_book(store, "b", ["a"])
    damaged = replace(book, budget=replace(book.budget, totals={OWN: Totals(reserved=9)}))

    with pytest.raises(BrokenInvariant, match="negative"):
        commit(store, rules.apply(damaged, Settle(("a",)), clock.ms))
    assert calls.totals() == (0, 10)


def test_a_settlement_whose_read_saw_half_of_a_commit_reads_again(calls, store, network):
    calls.create()
    (before_the_hold,) = store.read([layout.head("b")]).values()
    calls.authorize("a", 10)
    calls.observe("a", "none")
    network.after(READ, showing(store, before_the_hold))

    assert (calls.settle("a"), calls.totals(), network.injected) == ({}, (0, 0), 1)


def test_a_report_that_the_index_does_not_show_yet_denies_nothing(calls, other, service, network):
    calls.create(100)
    calls.authorize("a", 100)
    calls.observe("a", "occurred", 1)
    network.after("Query", lambda answer: answer["Items"].clear(), ALWAYS)
    network.after(READ, lambda _: None, times=8)
    network.after(READ, lambda _: other.settle("a"))

    assert authorizations.decide_after_reports(service, "b", command(service, "b", 99))[0].permitted


def test_a_permits_ticket_outlasts_its_commit(calls, service, store, clock, network):
    """Or its caller could find it gone, read its own hold without its permit, and hear no_room."""
    calls.create()
    ticket = inbox.new_ticket("b", 0, clock.ms + 9000, "n", command(service, "a", 1, None, True))
    inbox.post(store, ticket, clock.ms)
    seen = []
    network.after(COMMIT, lambda _: seen.extend(store.read([], [ticket.address]).values()))

    leader.lead(service, "b", 1000)

    assert [item is not None for item in seen] == [True]
    assert store.read([], [ticket.address]) == {ticket.address: None}


def test_a_hold_that_has_been_reported_on_denies_nothing(calls, other, service, network):
    calls.create(100)
    calls.authorize("a", 100)
    calls.observe("a", "occurred", 1)
    # Longer than an index may lag, so it is the report that keeps the request waiting.
    network.after(READ, lambda _: None, times=20)
    network.after(READ, lambda _: other.settle("a"))

    decided = authorizations.decide_after_reports(service, "b", command(service, "b", 99))

    assert (decided.operation.permitted, network.injected) == (True, 21)
    assert calls.kinds().count("decision") == 2


def test_a_stalled_stream_gives_no_denial_but_an_open_hold_does(calls, service):
    calls.create(100)
    calls.authorize("a", 100)
    assert not authorizations.decide_after_reports(service, "b", command(service, "b", 1))[
        0
    ].permitted
    calls.observe("a", "none")

    with pytest.raises(Transient, match="not being settled"):
        authorizations.decide_after_reports(service, "b", command(service, "c", 1))
    assert calls.kinds().count("decision") == 2
