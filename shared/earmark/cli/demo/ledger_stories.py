"""The race and the lost reply. Each story returns whether the limit held."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Barrier, Thread
from typing import TYPE_CHECKING

import httpx2

from earmark.client.clients import Client
from earmark.client.errors import Denied
from earmark.definitions import Reason
from earmark.wire.answers import Budget, Permit

if TYPE_CHECKING:
    from earmark.local import Stack

Say = Callable[[str], None]

RACE, LOST_REPLY = "race", "lost-reply"
LIMIT, SPENT, PRICE = 50_000, 30_000, 12_000
RACERS = 5


def race(stack: Stack, say: Say) -> bool:
    with _cast(stack, RACE, PRICE) as (agent, _):
        say(f"The limit is {agent.budget(RACE).limit:,} pence: room for one call of {PRICE:,}.")
        say(f"{RACERS} calls arrive together.")
        together = Barrier(RACERS)

        def arrive(number: int) -> Permit | Denied:
            together.wait()
            return _ask(agent, RACE, f"call-{number}", PRICE)

        with ThreadPoolExecutor(RACERS) as threads:
            answers = list(threads.map(arrive, range(1, RACERS + 1)))
        for answer in answers:
            say(f"  {answer.operation_key}: {_verdict(answer)}")
        permits = sum(isinstance(answer, Permit) for answer in answers)
        budget = agent.budget(RACE)
    say(f"{permits} permitted and {RACERS - permits} denied. {_balance(budget)}")
    return permits == 1 and (budget.consumed, budget.reserved) == (0, PRICE)


def lost_reply(stack: Stack, say: Say) -> bool:
    name = LOST_REPLY
    with _cast(stack, name, LIMIT) as (agent, observer):
        agent.authorize(name, SPENT, action="call", resource="tool:search", operation_key="earlier")
        observer.occurred(name, "earlier")
        observer.wait_until_settled(name, "earlier")
        start = agent.budget(name)
        say(f"The limit is {start.limit:,} pence and {start.consumed:,} are consumed.")

        first = _ask(agent, name, "order-1", PRICE)
        say(f"A call for {PRICE:,} is {_verdict(first)}.")
        if not (trouble := _call_a_tool_that_hangs_up()):
            return False
        say(f"The tool takes the call, and its reply is lost ({type(trouble).__name__}).")
        say(f"  {_balance(after_loss := agent.budget(name))}")

        retry = _ask(agent, name, "order-1", PRICE)
        say(f"A retry of that call is {_verdict(retry)}.")
        say(f"  {_balance(after_retry := agent.budget(name))}")

        other = _ask(agent, name, "order-2", PRICE)
        would_make = after_retry.consumed + after_retry.reserved + PRICE
        say(f"A different call for {PRICE:,} would make {would_make:,}, and is {_verdict(other)}.")
        say(f"  {_balance(end := agent.budget(name))}")
    return (
        isinstance(first, Permit)
        and isinstance(retry, Permit)
        and retry.replayed
        and isinstance(other, Denied)
        and other.reason == Reason.OVER_LIMIT
        and all((b.consumed, b.reserved) == (SPENT, PRICE) for b in (after_loss, after_retry, end))
    )


@contextmanager
def _cast(stack: Stack, budget: str, limit: int) -> Iterator[tuple[Client, Client]]:
    """An agent and an observer for a new budget in pence."""
    with Client(stack.url, stack.admin_key) as admin:
        admin.create_budget(budget, limit, unit="GBP")
        agent_key = admin.create_key("shopper", "agent", budget)
        observer_key = admin.create_key("till", "observer", budget)
    with (
        Client(stack.url, agent_key.secret) as agent,
        Client(stack.url, observer_key.secret) as observer,
    ):
        yield agent, observer


def _ask(agent: Client, budget: str, key: str, amount: int) -> Permit | Denied:
    try:
        return agent.authorize(
            budget, amount, action="call", resource="tool:search", operation_key=key
        )
    except Denied as denied:
        return denied


def _verdict(answer: Permit | Denied) -> str:
    if isinstance(answer, Denied):
        return f"denied ({answer.reason})"
    return "permitted, as the same purchase" if answer.replayed else "permitted"


def _balance(budget: Budget) -> str:
    total = budget.consumed + budget.reserved
    return (
        f"{budget.consumed:,} consumed + {budget.reserved:,} held = {total:,} of {budget.limit:,}."
    )


class _HangsUp(BaseHTTPRequestHandler):
    """A tool that takes each call and closes the connection without an answer."""

    def do_POST(self) -> None:
        self.close_connection = True


def _call_a_tool_that_hangs_up() -> httpx2.TransportError | None:
    with HTTPServer(("127.0.0.1", 0), _HangsUp) as tool:
        Thread(target=tool.handle_request, daemon=True).start()
        try:
            httpx2.post(f"http://127.0.0.1:{tool.server_port}/search", trust_env=False)
        except httpx2.TransportError as error:
            return error
    return None
