"""An agent's own tools. tests/frameworks has them inside the frameworks."""

import asyncio
import inspect
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import make_dataclass
from typing import TYPE_CHECKING, Annotated

import pytest

from earmark import AmountError, Client, Denied, Forbidden, InvalidInput
from earmark.integrations.tools import budgeted, charge, nothing_happened
from tests.integrations.helpers import BOTH, Network, effects

if TYPE_CHECKING:
    from sqlite3 import Connection


@pytest.fixture
def client(box):
    return box.client(*BOTH)


@pytest.mark.parametrize("kind", ["client", "async_client"])
def test_either_client_charges_blocking_and_async_tools_until_the_budget_is_spent(box, kind):
    client, budget, runs = getattr(box, kind)(*BOTH), box.budget("1 USD"), []

    @budgeted(client, budget, "0.40 USD")
    def search(query):
        runs.append(query)
        return f"found {query}"

    @budgeted(client, budget, "0.40 USD", name="translate")
    async def in_french(text):
        runs.append(text)
        charge("0.31 USD")
        return "chats"

    assert (search("cats"), asyncio.run(in_french("cats"))) == ("found cats", "chats")
    with pytest.raises(Denied):
        search("dogs")
    with pytest.raises(Denied):
        asyncio.run(in_french("dogs"))

    assert runs == ["cats", "cats"]
    assert [(operation.resource, operation.consumed) for operation in box.operations(budget)] == [
        ("tool:search", 400_000),
        ("tool:translate", 310_000),
        ("tool:search", 0),
        ("tool:translate", 0),
    ]


def test_a_call_waits_for_the_last_ones_report_and_is_not_denied(box):
    no_room = threading.Event()

    class Watched(Network):
        def handle_request(self, request):
            response = super().handle_request(request)
            if response.status_code in (402, 409):
                no_room.set()
            return response

    budget = box.budget("5 USD")
    client = box.enter_context(Client(box.url, box.key(*BOTH), transport=Watched()))
    search = budgeted(client, budget, "3 USD", name="search")(lambda: charge("0.01 USD"))

    with ThreadPoolExecutor(1) as pool, box.stack.schedule_off(), box.stack.stream_paused():
        search()
        second = pool.submit(search)
        assert no_room.wait(30)
    second.result()

    assert [operation.consumed for operation in box.operations(budget)] == [10_000, 10_000]


def test_a_failure_keeps_the_hold_unless_nothing_happened(box, budget, client):
    @budgeted(client, budget, "0.40 USD")
    def search(query):
        if not query:
            nothing_happened()
        raise TimeoutError

    for query in ("cats", ""):
        with pytest.raises(TimeoutError):
            search(query)

    assert list(map(effects, box.operations(budget))) == [[("unknown", None)], [("none", None)]]


def test_the_price_sees_defaults_is_rounded_up_and_may_be_zero(box, budget, client):
    @budgeted(client, budget, lambda arguments: f"0.000000{arguments['pages']} USD")
    def search(pages=4):
        pass

    search()
    search(0)
    box.admin.freeze(budget)
    with pytest.raises(Denied):
        search(0)

    assert [operation.consumed for operation in box.operations(budget)] == [1, 0, 0]


def test_the_digest_follows_the_request_and_leaves_live_objects_alone(box, budget, client):
    @budgeted(client, budget, "0.01 USD", ignore=["trace"])
    def search(query, rows, database, trace, pages=1):
        return list(rows)

    assert search("cats", iter([1]), object(), "a") == [1]
    search(trace="b", database=object(), rows=iter([2]), query="cats", pages=1)
    search(b"\xff", [float("nan")], object(), "a")

    first, same, other = (operation.arguments_digest for operation in box.operations(budget))
    assert first == same != other


def test_an_annotation_that_only_a_type_checker_can_resolve_hides_no_context(box, budget, client):
    injected = type("InjectedState", (), {"__module__": "langgraph.prebuilt"})

    @budgeted(client, budget, "0.01 USD")
    def search(query: str, state: Annotated[dict, injected], database: Connection | None = None):
        return query

    assert search("cats", {"turn": 1}) == search("cats", {"turn": 2}) == "cats"
    search("dogs", {"turn": 2})

    first, same, other = (operation.arguments_digest for operation in box.operations(budget))
    assert first == same != other


def test_a_programs_own_agents_package_is_not_taken_for_a_framework(box, budget, client):
    query = make_dataclass("Query", ["text"])
    query.__module__ = "agents.models"
    search = budgeted(client, budget, "0.01 USD", name="search")(lambda query: None)

    search(query("cats"))
    search(query("dogs"))

    assert len({operation.arguments_digest for operation in box.operations(budget)}) == 2


def test_a_call_makes_two_requests(box, budget):
    network = Network()
    client = box.enter_context(Client(box.url, box.key(*BOTH), transport=network))
    search = budgeted(client, budget, "0.01 USD", name="search")(lambda: None)
    search()
    network.paths.clear()

    search()

    assert [path.rpartition("/")[2] for path in network.paths] == ["authorizations", "observations"]


def test_the_function_looks_as_it_did(budget, client):
    async def search(query: str, *, pages: int = 1) -> list[str]:
        """Searches the web."""

    guarded = budgeted(client, budget, "1 USD")(search)

    assert inspect.iscoroutinefunction(guarded)
    assert (guarded.__name__, guarded.__doc__) == ("search", "Searches the web.")
    assert inspect.signature(guarded) == inspect.signature(search)


def test_mistakes_run_nothing_and_hold_nothing(box, budget, client):
    def search():
        pytest.fail("It ran.")

    with pytest.raises(Forbidden, match="both the agent and the observer role"):
        budgeted(box.client("agent"), budget, "1 USD")(search)()
    with pytest.raises(AmountError):
        budgeted(client, budget, "1 EUR")(search)()
    with pytest.raises(InvalidInput, match="budget id"):
        budgeted(client, "0.40 USD", budget)

    assert box.operations(budget) == []
