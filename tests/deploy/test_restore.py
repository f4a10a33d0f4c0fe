"""`earmark restore` brings budgets back whole and frozen, or not at all."""

import json
import secrets
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime, timedelta

import pytest

from earmark import Client, Conflict, Denied, NotFound, Unauthenticated
from earmark.local import aws
from earmark.service import (
    authorizations,
    budgets,
    keys,
    limits,
    operations,
    settlements,
    sub_budgets,
)
from earmark.service.runtime import Service
from earmark.store import backups, layout
from earmark.store.connection import Store, Transient
from earmark.wire import endpoints
from earmark.wire.requests import (
    Authorization,
    MemberLimit,
    NewBudget,
    NewObservation,
    NewSubBudget,
)
from tests.deploy.cloudformation import run

CALL = {"action": "call", "resource": "tool:search"}


class Backup:
    """A table on the stack's engine, with one budget that has seen a bit of everything."""

    def __init__(self, stack, template, budget=None):
        client, self.budget = stack.store.client, budget or f"b{secrets.token_hex(4)}"
        tables = aws.create_tables(client, template, aws.new_stack_name())
        self.store = Store(client, tables["LedgerTable"], tables["InboxTable"])
        service = self.service = Service(self.store)
        key, self.secret = keys.issue(service, "scout", ["admin", "agent"], "*")
        self.key, each = key, [{"name": "each", "limit": 95, "per": "agent"}]
        budgets.create(service, key, NewBudget(id=self.budget, unit="GBP", limit=100, limits=each))
        for name, amount in {"spent": 30, "held": 20, "observed": 10, "denied": 99}.items():
            asked = Authorization(operation_key=name, amount=amount, unit="GBP", **CALL)
            authorizations.authorize(service, self.budget, key, asked)
        hire = NewSubBudget(operation_key="hire", name="child", limit=25)
        sub_budgets.delegate(service, self.budget, key, hire)
        for name in ("spent", "observed"):
            operations.observe(service, self.budget, name, key, NewObservation(effect="occurred"))
        settlements.settle(service, self.budget, ["spent"])

    def spend(self, budget, name, amount, cost=None):
        asked = Authorization(operation_key=name, amount=amount, unit="GBP", **CALL)
        authorizations.authorize(self.service, budget, self.key, asked)
        if cost is not None:
            seen = NewObservation(effect="occurred", amount=cost, unit="GBP")
            operations.observe(self.service, budget, name, self.key, seen)
            settlements.settle(self.service, budget, [name])

    def set_own_limit(self, amount):
        wanted = MemberLimit(member="scout", limit=amount)
        limits.set_member_limit(self.service, self.budget, "each", self.key, wanted)

    @contextmanager
    def missing_the_writes_to(self, address):
        item = self.store.read([address])[address]
        yield
        self.store.put(self.store.ledger_table, item)

    def lose(self, address):
        self.store.delete(self.store.ledger_table, address)


@pytest.fixture
def backup(stack, template):
    return Backup(stack, template)


@pytest.fixture
def admin(stack):
    with Client(stack.url, stack.admin_key) as client:
        yield client


def restore(stack, backup):
    result = run(stack, "restore", "--from", backup.store.ledger_table, "--json")
    return result.exit_code, result.stdout and json.loads(result.stdout)[0]["problem"]


def test_a_budget_comes_back_frozen_and_carries_on(stack, backup, admin):
    assert restore(stack, backup) == (0, None)
    stack.settled()

    budget = admin.budget(backup.budget)
    assert (budget.status, budget.consumed, budget.reserved) == ("frozen", 40, 45)
    assert [hold.operation_key for hold in admin.holds(budget.id)] == ["held", "hire"]
    assert {budget.id, f"{budget.id}.child"} <= {listed.id for listed in admin.budgets()}
    entries = list(admin.journal(budget.id))
    assert [e.previous for e in entries[1:]] == [e.digest for e in entries[:-1]]
    with Client(stack.url, admin.create_key("scout", "agent", budget.id).secret) as agent:
        with pytest.raises(Denied, match="frozen"):
            agent.authorize(f"{budget.id}.child", 1, **CALL)
        admin.unfreeze(budget.id)
        assert agent.authorize(budget.id, 20, operation_key="held", **CALL).replayed


def test_old_keys_and_old_alerts_stay_behind(stack, backup):
    restore(stack, backup)
    stack.settled()

    with Client(stack.url, backup.secret) as client, pytest.raises(Unauthenticated):
        client.whoami()
    assert [
        a for a in stack.alerts if (a["budget"], a["kind"]) == (backup.budget, "threshold")
    ] == []


@pytest.mark.parametrize(
    ("lost", "cause"),
    [
        (lambda budget: layout.head(budget), "its head is missing"),
        (lambda budget: layout.head(f"{budget}.child"), "its head is missing"),
        (lambda budget: layout.journal(budget, 3), "revision 7, its journal has 6 entries"),
        (lambda budget: layout.journal(budget, 7), "revision 7, its journal has 6 entries"),
        (lambda budget: layout.operation(budget, "held"), "operation 'held'"),
        (lambda budget: layout.operation(budget, "denied"), "operation 'denied'"),
        (lambda budget: layout.member(budget, "agent", "scout"), "member 'scout' of limit 'each'"),
    ],
)
def test_a_torn_budget_is_named_and_left_out(stack, backup, admin, lost, cause):
    backup.lose(lost(backup.budget))

    status, problem = restore(stack, backup)

    assert status == 1
    assert cause in problem
    for budget in (backup.budget, f"{backup.budget}.child"):
        with pytest.raises(NotFound):
            admin.budget(budget)


def test_a_budget_in_use_is_never_overwritten(stack, backup, admin):
    before = admin.create_budget(backup.budget, "1 USD")

    assert restore(stack, backup) == (1, "not copied: the stack has a budget with this id")
    assert admin.budget(backup.budget) == before
    assert len(list(admin.journal(backup.budget))) == 1


@pytest.mark.parametrize("torn", [False, True])
def test_a_sub_budgets_commit_comes_back_only_with_its_report(stack, backup, admin, torn):
    hold = layout.operation(backup.budget, "hire" if torn else "held")
    with backup.missing_the_writes_to(hold):
        backup.spend(f"{backup.budget}.child", "dear", 5, cost=900)

    status, problem = restore(stack, backup)

    if torn:
        assert (status, "does not agree with its totals" in problem) == (1, True)
    else:
        stack.settled()
        assert admin.operation(backup.budget, "hire").reserved == 900


@pytest.mark.parametrize("torn", [False, True])
def test_members_come_back_with_their_totals_and_own_limits(stack, backup, admin, torn):
    backup.set_own_limit(97)
    member = layout.member(backup.budget, "agent", "scout")
    with backup.missing_the_writes_to(member) if torn else nullcontext():
        backup.set_own_limit(90)

    assert restore(stack, backup)[0] == int(torn)

    if not torn:
        stack.settled()
        path = {"budget_id": backup.budget, "name": "each"}
        balance = admin.call(endpoints.GET_BALANCE, path, query={"member": "scout"})
        assert (balance.limit, balance.consumed, balance.reserved) == (90, 40, 45)
        assert [own.own_limit for own in admin.items(endpoints.LIST_MEMBER_LIMITS, path)] == [90]


def interrupt(stack, backup, monkeypatch):
    copy = backups.copy

    def copy_then_fail(*arguments):
        copy(*arguments)
        raise Transient("connection lost")

    with monkeypatch.context() as patch:
        patch.setattr(backups, "copy", copy_then_fail)
        assert restore(stack, backup) == (1, "")


def test_an_interrupted_copy_shows_nothing_and_can_be_repeated(stack, backup, admin, monkeypatch):
    interrupt(stack, backup, monkeypatch)
    with pytest.raises(NotFound):
        admin.budget(f"{backup.budget}.child")
    with pytest.raises(Conflict, match="being restored"):
        admin.create_budget(backup.budget, "1 GBP")

    assert restore(stack, backup) == (0, None)
    stack.settled()
    assert admin.budget(backup.budget).consumed == 40


@pytest.mark.parametrize("earlier_has_it", [True, False])
def test_nothing_stays_of_an_interrupted_copy_from_a_later_second(
    stack, template, backup, admin, monkeypatch, earlier_has_it
):
    earlier = Backup(stack, template, backup.budget if earlier_has_it else None)
    backup.spend(backup.budget, "later", 10)
    interrupt(stack, backup, monkeypatch)

    assert restore(stack, earlier) == (0, None)

    if not earlier_has_it:
        admin.create_budget(backup.budget, "1 GBP")
    with pytest.raises(NotFound):
        admin.operation(backup.budget, "later")
    stack.settled()
    entries = list(admin.journal(backup.budget))
    assert [e.previous for e in entries[1:]] == [e.digest for e in entries[:-1]]
    stack.invoke("report", {})
    today = datetime.now(UTC).date()
    spend = admin.spend(backup.budget, today - timedelta(1), today, "agent")
    assert [row.consumed for row in spend.items] == ([40] if earlier_has_it else [])
