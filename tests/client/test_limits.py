"""Labels and named limits, through both clients."""

import asyncio
import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest

from earmark import AmountError, Client, Conflict, Denied, Forbidden, InvalidInput, Limit, labels
from tests.client.scene import CALL, unique
from tests.pages import DOCS, Page

PER_CUSTOMER = Limit("customer", "3 USD", per="customer")
PAGE = Page("limits.md")
EXAMPLE = DOCS / "examples" / "company.py"


@pytest.fixture
def limited(people):
    """Makes a budget of 10 USD with these limits, and returns its id."""
    return lambda *limits: people.admin.create_budget(unique("b"), "10 USD", limits=limits).id


def denial(call, *arguments, **options):
    with pytest.raises(Denied) as raised:
        call(*arguments, **options, **CALL)
    return pickle.loads(pickle.dumps(raised.value))


def test_blocks_nest_and_a_calls_own_labels_come_last(network, people, budget):
    with Client(network.url, people.secrets["agent"]) as agent:
        with labels({"cost-centre": "a", "run": "outer"}, customer=42):
            with labels(run="inner"):
                agent.authorize(budget, 1, **CALL)
                agent.check(budget, 1, labels={"run": "own"}, **CALL)
            agent.authorize_tool(budget, 1, "search")
            agent.delegate(budget, "helper", 1, labels={"team": "t"})
        agent.authorize(budget, 1, **CALL)

    outer = {"cost-centre": "a", "run": "outer", "customer": "42"}
    assert network.sent("labels") == [
        outer | {"run": "inner"},
        outer | {"run": "own"},
        outer,
        outer | {"team": "t"},
    ]


def test_each_thread_and_task_has_its_own_labels(people, budget):
    inside = Barrier(3)

    def in_a_thread(name):
        with labels(customer=name):
            inside.wait(30)
            people.agent.authorize(budget, 1, operation_key=name, **CALL)

    async def in_a_task(name):
        with labels(customer=name):
            await asyncio.sleep(0)
            await people.agent.as_async().authorize(budget, 1, operation_key=name, **CALL)

    async def tasks():
        with labels(team="t"):
            await asyncio.gather(*map(in_a_task, "xyz"))

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(in_a_thread, "abc"))
    asyncio.run(tasks())

    found = [people.admin.operation(budget, name).labels for name in "abcxyz"]
    assert found == [{"customer": n} for n in "abc"] + [{"customer": n, "team": "t"} for n in "xyz"]


def test_a_key_has_only_the_labels_that_it_is_given(connect, people, limited):
    budget = limited(PER_CUSTOMER)
    with labels(run="setup"):
        issued = people.admin.create_key("bot", "agent", budget, labels={"customer": "acme"})
    bot = connect(issued.secret)

    assert issued.labels == {"customer": "acme"}
    assert bot.authorize(budget, "1 USD", **CALL).room == 3_000_000
    with pytest.raises(Forbidden):
        bot.authorize(budget, "1 USD", labels={"customer": "globex"}, **CALL)


def test_a_denial_has_the_totals_of_the_limit_that_denied(connect, limited):
    agent, budget = connect("agent"), limited(Limit("day", "3 USD", per="customer", every="day"))
    agent.authorize(budget, "2 USD", labels={"customer": "acme"}, **CALL)
    agent.authorize(budget, "3 USD", labels={"customer": "globex"}, **CALL)

    denied = denial(agent.authorize, budget, "2 USD", labels={"customer": "acme"})

    assert (denied.limit_name, denied.member, denied.counts) == ("day", "acme", "amount")
    assert (denied.limit, denied.reserved, denied.available) == (3_000_000, 2_000_000, 1_000_000)
    assert denied.room == 1_000_000
    assert denied.resets_at == connect("admin").balance(budget, "day", "acme").resets_at
    assert "limit 'day' for 'acme'" in str(denied)
    assert "0.00 USD is spent, 2.00 USD is held" in str(denied)
    missing = denial(agent.authorize, budget, "1 USD")
    assert (missing.reason, missing.limit_name) == ("label_missing", "day")


def test_calls_are_never_shown_as_money(connect, limited):
    agent, budget = connect("agent"), limited(Limit("rate", "2 calls", counts="calls"))
    for _ in range(2):
        agent.authorize(budget, "1 USD", **CALL)

    denied = denial(agent.authorize, budget, "1 USD")

    assert (denied.counts, denied.limit, denied.reserved, denied.available) == ("calls", 2, 2, 0)
    assert "2 calls" in str(denied)
    assert "USD" not in str(denied)


def test_an_ancestors_limit_of_0_is_named(people, budget):
    child = people.agent.delegate(budget, "helper", "5 USD").budget.id
    people.admin.change_budget(budget, limit=0)

    denied = denial(people.agent.authorize, child, "1 USD")

    assert (denied.limit, denied.available, denied.room) == (0, 0, 0)
    assert f"budget '{budget}', whose limit is 0" in str(denied)


def test_a_members_own_limit_is_set_and_cleared(connect, limited):
    admin = connect("admin")
    budget = limited(PER_CUSTOMER, Limit("rate", 5, counts="calls", per="customer"))
    member = "Müller & Söhne/EU?x=1 #2+"

    assert admin.set_member_limit(budget, "customer", member, "7 USD").own_limit == 7_000_000
    assert admin.set_member_limit(budget, "rate", 42, "1,000 calls").limit == 1000
    connect("agent").authorize(budget, "6 USD", labels={"customer": member}, **CALL)
    assert admin.balance(budget, "customer", member).available == 1_000_000
    assert [each.member for each in admin.member_limits(budget, "customer")] == [member]
    assert admin.set_member_limit(budget, "customer", member, None).limit == 3_000_000
    with pytest.raises(AmountError, match="counts calls"):
        admin.set_member_limit(budget, "rate", 42, "5 USD")


def test_any_number_of_members_get_their_own_limits_in_one_call(connect, limited):
    admin, budget = connect("admin"), limited(PER_CUSTOMER)

    admin.set_member_limits(budget, "customer", {n: f"{n} USD" for n in range(90)} | {"free": None})

    listed = {each.member: each.own_limit for each in admin.member_limits(budget, "customer")}
    assert listed == {str(n): n * 1_000_000 for n in range(90)}


@pytest.mark.parametrize("last", [{"z": "5 EUR"}, {"z": 1.5}, {"z": -1}, {"a\nb": 1}, {"7": 1}])
def test_one_bad_member_among_many_changes_nothing(connect, limited, last):
    admin, budget = connect("admin"), limited(PER_CUSTOMER)

    with pytest.raises(ValueError, match=r"[Mm]ember"):
        admin.set_member_limits(budget, "customer", dict.fromkeys(range(50), 1) | last)

    assert admin.budget(budget).state_revision == 1


def test_limits_are_read_edited_and_written_back(connect, limited):
    admin = connect("admin")
    tokyo = Limit("day", "5 USD", every="day", time_zone="Asia/Tokyo", resources=["llm:*"])
    read = admin.budget(limited(tokyo, Limit("rate", 9, counts="calls", per="agent", mode="watch")))

    changed = admin.change_budget(
        read.id, limits=[*read.limits, PER_CUSTOMER], supersedes=read.limit_digest
    )

    assert changed.limits[:2] == read.limits
    with pytest.raises(Conflict) as raised:
        admin.change_budget(read.id, limits=[], supersedes=read.limit_digest)
    assert raised.value.code == "terms_changed"
    assert admin.change_budget(read.id, limits=None).limits == []


def test_a_sub_budget_takes_limits_and_a_period_can_be_a_minute(connect, people):
    made = connect("admin").create_budget(unique("b"), "£5", unit="GBP")
    by_the_minute = [Limit("burst", "£1", every="minute")]

    child = connect("agent").delegate(made.id, "helper", 200, limits=by_the_minute).budget
    own = people.admin.create_budget(unique("b"), "5 USD", every="minute")

    assert child.limits[0].limit == 100
    for resets_at in (child.limits[0].resets_at, own.resets_at):
        assert resets_at.second == 0
        assert resets_at - people.admin.now() <= timedelta(minutes=1)


@pytest.mark.parametrize(
    ("limits", "cause"),
    [
        (PER_CUSTOMER, "list of earmark.Limit"),
        ([{"name": "a", "limit": 1}], "list of earmark.Limit"),
        ([Limit("a", "5 EUR")], "Limit 'a': '5 EUR' is not in USD"),
        ([Limit("a", "5 USD", counts="calls")], "counts calls"),
        ([Limit("a", 1, time_zone="Asia/Tokyo")], "needs a period"),
        ([Limit("a", 1, resources="tool:search")], "resources"),
        ([Limit(f"a{n}", 1) for n in range(9)], "at most 8"),
    ],
)
def test_bad_limits_are_refused_before_anything_is_sent(dead_url, limits, cause):
    with Client(dead_url, "key") as admin, pytest.raises(InvalidInput, match=cause):
        admin.create_budget("b", "5 USD", limits=limits)


@pytest.mark.parametrize(
    "bad",
    [{"customer": None}, {"customer": True}, {"Customer": "a"}, {"a": "x\ny"}, {"a": "x" * 129}],
)
def test_bad_labels_are_refused_before_anything_is_sent(dead_url, bad):
    with Client(dead_url, "key") as agent, pytest.raises(InvalidInput, match="labels"), labels(bad):
        agent.authorize("b", "1 USD", **CALL)


def test_the_company_example_and_its_page_run(stack, monkeypatch, capsys):
    monkeypatch.setenv("EARMARK_URL", stack.url)
    monkeypatch.setenv("EARMARK_KEY", stack.admin_key)
    shown, *following = PAGE.blocks("python")

    exec("\n".join([shown, *following]).replace("company", unique("company")), {})

    assert [capsys.readouterr().out] == PAGE.blocks("text")
    assert EXAMPLE.read_text(encoding="utf-8").endswith(shown)
