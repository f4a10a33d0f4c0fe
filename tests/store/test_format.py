"""Stored items outlive the release that wrote them. The `.jsonl` files are never written again."""

from pathlib import Path

import pytest

from earmark.ledger.commands import Close
from earmark.service import budgets, keys, limits, operations, sweeps
from earmark.service.commits import leader
from earmark.service.runtime import RefusalError
from earmark.store import inbox, layout, listings
from earmark.store.connection import Unreadable
from earmark.wire.requests import OperationsQuery, PageQuery
from tests.store.helpers import ADMIN, HOUR, put_items

SECRET_IN_FIXTURE = "format-1-agent"


@pytest.fixture
def format_1(store):
    put_items(store, Path(__file__).with_name("format_1.jsonl"))


@pytest.mark.usefixtures("format_1")
def test_items_of_format_1_read_as_they_were_written(calls, service):
    budget, spent = calls.budget(), calls.operation("spent")

    assert (budget.terms.limit, *calls.totals()) == (1000, 110, 390)
    assert (budget.terms.period.time_zone, budget.terms.max_amount) == ("Asia/Tokyo", 500)
    assert (budget.terms.allowed_resources, budget.terms.alert_at) == (("tool:*",), (50,))
    assert (spent.consumed, spent.refunded, spent.flags) == (110, 10, ("overrun",))
    assert spent.observations[0].evidence == {"invoice": "№ 7"}
    assert calls.operation("denied").decision.reason == "over_max_amount"
    assert calls.kinds() == ["created", "decision", "observation", "refund", *["decision"] * 4]
    assert [found.id for found in budgets.page(service, "*", None, 9)[0]] == ["b", "b.child"]
    holds, _ = operations.page(service, "b", OperationsQuery())
    assert [hold.key for hold in holds] == ["claimed", "pending", "child"]
    assert keys.Authenticator(service).key_for(SECRET_IN_FIXTURE).name == "bot"


@pytest.mark.usefixtures("format_1")
def test_work_begun_in_format_1_can_be_finished(calls, service, clock):
    assert calls.authorize("claimed", 50).replayed
    assert calls.refund("spent", 10)[1] is False

    calls.observe("claimed", "none", claim_key="mine")
    calls.close("b.child")
    sweeps.sweep(service, 3600, clock.ms + HOUR)

    assert calls.totals() == (140, 0)


@pytest.fixture
def format_1_periods(store, clock):
    """An hourly budget, whose second hour began with sub-budgets and permits of its first open."""
    put_items(store, Path(__file__).with_name("format_1_periods.jsonl"))
    clock.ms += HOUR + 6 * 60_000


@pytest.mark.usefixtures("format_1_periods")
def test_sub_budgets_and_permits_of_format_1_end_with_their_period(calls, service, clock):
    (listed,), _ = budgets.page(service, "b.old", "b.old", 9)
    assert listed.ends_at_ms == calls.budget("b.old").ends_at_ms == clock.ms - 6 * 60_000

    with pytest.raises(RefusalError, match="lapsed"):
        calls.claim("stale", "mine", on="b.old.below")
    with pytest.raises(RefusalError, match="lapsed"):
        calls.authorize("claimed", 100)
    for budget_id in ("b.old.below", "b.old"):
        assert calls.authorize("more", 1, on=budget_id).operation.decision.reason == "expired"


@pytest.mark.usefixtures("format_1_periods")
def test_the_sweep_finds_and_closes_sub_budgets_of_format_1(calls, service, store, clock):
    for _ in range(2):
        assert sweeps.sweep(service, 3600, clock.ms + HOUR).errors == []

    assert {calls.budget(name).terms.status for name in ("b.old", "b.old.below")} == {"closed"}
    assert calls.operation("old").reserved == 20
    assert not any(hold.sub_budget for hold in listings.all_holds(store, service.retry))
    assert "old" in [hold.key for hold in operations.page(service, "b", OperationsQuery())[0]]


@pytest.mark.usefixtures("format_1_periods")
def test_late_spend_on_operations_of_format_1_is_paid_for(calls):
    for key, amount, consumed in [("free", 100, 110), ("late", 80, 160), ("claimed", 100, 160)]:
        calls.observe(key, "occurred", amount)
        calls.settle(key)
        assert calls.totals() == (consumed, 0)


@pytest.mark.usefixtures("format_1_periods")
def test_claims_freezes_flags_and_alerts_of_format_1_follow_todays_rules(calls, service):
    with pytest.raises(RefusalError, match="has been claimed"):
        calls.observe("claimed", "occurred", 0)
    with pytest.raises(RefusalError, match="frozen"):
        calls.claim("a", "mine", on="shut")
    assert calls.operation("denied").decision.exceeded[:4] == ("amount", 1000, 0, 0)
    assert operations.page(service, "b", OperationsQuery(state="flagged"))[0] == []
    assert calls.budget().own.totals.alerted is None


def test_items_of_format_2_read_as_they_were_written_and_carry_on(calls, service, store, clock):
    put_items(store, Path(__file__).with_name("format_2.jsonl"))
    clock.ms += HOUR

    def acme():
        balance = limits.get(service, "b", "each", "acme", ADMIN).balance
        return balance.amount, balance.totals.consumed, balance.totals.reserved

    assert (calls.totals(), acme()) == ((110, 180), (300, 70, 180))
    assert calls.operation("denied").decision.exceeded[:4] == ("amount", 300, 70, 50)
    assert calls.operation("pending").decision.would_deny_by == ("rate",)
    assert calls.budget("shut").terms.frozen
    assert keys.Authenticator(service).key_for("format-2-agent").labels == {"customer": "acme"}
    (own,) = limits.members_with_own_limits(service, "b", "each", PageQuery())[0].values()
    assert (own.member, own.amount, len(calls.kinds())) == ("acme", 300, 11)

    calls.observe("claimed", "none")
    clock.ms += HOUR
    assert sweeps.sweep(service, 3600, clock.ms + HOUR).errors == []

    assert (calls.totals(), acme()) == ((140, 0), (300, 0, 0))


def rewrite(store, address, **attributes):
    store.put(store.ledger_table, store.read([address])[address] | attributes)


@pytest.mark.parametrize("damage", [{"format": {"N": "99"}}, {"doc": {"S": "{}"}}])
@pytest.mark.parametrize(
    "address", [layout.head("b"), layout.head("b.c"), layout.operation("b.c", "a")]
)
def test_an_item_of_a_later_format_or_a_damaged_one_gives_no_permit_and_is_kept(
    calls, store, address, damage
):
    calls.create()
    calls.delegate("c", 100)
    calls.authorize("a", 10, on="b.c")
    rewrite(store, address, **damage)
    before = store.client.scan(TableName=store.ledger_table)["Items"]

    with pytest.raises(Unreadable):
        calls.authorize("a", 10, on="b.c")
    assert store.client.scan(TableName=store.ledger_table)["Items"] == before


def test_journal_items_and_keys_of_a_later_format_are_refused(calls, service, store):
    calls.create()
    key, secret = keys.issue(service, "bot", ["agent"], "*")
    for address in (layout.journal("b", 1), layout.key(key.id)):
        rewrite(store, address, format={"N": "99"})

    with pytest.raises(Unreadable):
        calls.kinds()
    with pytest.raises(Unreadable):
        keys.Authenticator(service).key_for(secret)


def test_a_damaged_operation_holds_up_no_other_settlement(calls, store):
    calls.create()
    for key in "abc":
        calls.authorize(key, 10)
        calls.observe(key, "occurred")
    rewrite(store, layout.operation("b", "b"), doc={"S": "{"})

    assert list(calls.settle("a", "b", "c")) == [("b", "b")]
    assert calls.totals() == (20, 10)


def test_every_item_carries_its_format(calls, store):
    calls.create()
    calls.delegate("c", 100)

    items = store.client.scan(TableName=store.ledger_table)["Items"]
    formats = {(item["pk"]["S"].split("#")[0], item["format"]["N"]) for item in items}
    # A release that knows only format 1 would misread all that is 2 here, and refuses it.
    assert formats == {
        *((kind, "2") for kind in ("BUDGET", "OP", "JOURNAL", "KEY")),
        *((kind, "1") for kind in ("BUDGETS", "KEYS")),
    }


@pytest.mark.parametrize(
    ("address", "after"),
    [
        (layout.head("b"), "{"),
        (layout.head("b"), '"terms":{'),
        (layout.operation("b", "a"), '"request":{'),
        (layout.operation("b", "a"), '"observations":[{'),
    ],
)
def test_an_item_with_an_unknown_member_is_refused_and_never_rewritten(
    calls, store, address, after
):
    calls.create()
    calls.authorize("a", 10)
    calls.observe("a", "occurred")
    document = store.read([address])[address]["doc"]["S"]
    assert after in document
    rewrite(store, address, doc={"S": document.replace(after, after + '"new":1,', 1)})
    before = store.client.scan(TableName=store.ledger_table)["Items"]

    assert [type(error) for error in calls.settle("a").values()] == [Unreadable]
    assert store.client.scan(TableName=store.ledger_table)["Items"] == before


def test_an_item_with_an_unknown_attribute_is_refused(calls, store):
    calls.create()
    rewrite(store, layout.head("b"), allowance={"N": "7"})

    with pytest.raises(Unreadable, match="allowance"):
        calls.authorize("a", 10)


@pytest.mark.parametrize(
    ("change", "served"),
    [
        ({"format": {"N": "1"}}, True),
        ({"format": {"N": "99"}}, False),
        ({"doc": {"S": '{"kind":"close","by":"ann","unless":"busy"}'}}, False),
    ],
)
def test_a_ticket_is_served_only_if_it_is_fully_understood(
    calls, service, store, clock, change, served
):
    calls.create()
    ticket = inbox.new_ticket("b", 0, clock.ms + 1000, "n", Close("ann"))
    inbox.post(store, ticket, clock.ms)
    store.put(store.inbox_table, store.read([], [ticket.address])[ticket.address] | change)

    leader.lead(service, "b", 1000)

    assert (calls.budget().terms.status == "closed") is served
    assert (store.read([], [ticket.address])[ticket.address] is None) is served
