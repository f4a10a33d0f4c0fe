"""Makes docs/console.png from example data: python -m tests.console.screenshot"""

import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from random import Random

from earmark import AwaitingApproval, Client, Denied, Limit
from earmark.definitions import Effect, Every
from earmark.ledger import observations, rules, terms
from earmark.ledger.budget import Terms
from earmark.ledger.commands import Authorize, Settle
from earmark.ledger.operation import Request
from earmark.ledger.periods import Period
from earmark.local import Stack
from earmark.store.commit import commit
from tests.api.helpers import eventually
from tests.console import chromium
from tests.console.tab import Tab

PICTURE = Path(__file__).parents[2] / "docs" / "console.png"
WINDOW = {"width": 1280, "height": 1190}
UNIT = "USD/6"
CENT = 10_000
DAY_MINUTES = 24 * 60
PROJECT = {"project": "batteries"}
CALLS = (
    ("search", "literature-agent", "tool:web-search", 40),
    ("extract", "literature-agent", "tool:pdf-extract", 120),
    ("draft", "report-agent", "llm:long-context", 350),
)


def add_research(store):
    """A month's work. It goes through the ledger's rules directly, which can date it."""
    now_ms, random = int(time.time() * 1000), Random(4)
    its_terms = Terms(UNIT, 5000 * CENT, period=Period(Every.DAY, "UTC"), max_amount=1500 * CENT)
    book = terms.create("research", its_terms, "platform-team", now_ms - 30 * DAY_MINUTES * 60_000)

    def spend(minutes_ago, key, agent, resource, cents, effect=None, cost=None, evidence=None):
        nonlocal book
        at_ms = now_ms - minutes_ago * 60_000
        request = Request(key, agent, "key_example", key, cents * CENT, UNIT, "call", resource)
        book = replace(book, operations={**book.operations, key: None})
        book = rules.apply(book, Authorize(request), at_ms)
        if effect:
            seen = observations.observation(
                "tool-host", effect, cost and cost * CENT, evidence, at_ms
            )
            book = book.with_operation(replace(book.operation(key), observations=(seen,)))
            book = rules.apply(book, Settle((key,)), at_ms)

    for day in range(29, 0, -1):
        name, agent, resource, _ = CALLS[day % len(CALLS)]
        cents = random.randint(200, 400) if day % 7 < 2 else random.randint(800, 1500)
        spend(day * DAY_MINUTES, f"{name}-{day}", agent, resource, cents, Effect.OCCURRED)
    for step in range(20):
        name, agent, resource, cents = CALLS[step % len(CALLS)]
        ago, cost = 280 - 13 * step, random.randint(cents // 2, cents)
        cost = 385 if step == 11 else cost
        spend(ago, f"{name}-{2041 + step}", agent, resource, cents, Effect.OCCURRED, cost)
        if step == 6:
            timeout = {"error": "timeout", "afterSeconds": 30}
            spend(
                ago,
                "dataset-88",
                "data-agent",
                "tool:market-data",
                600,
                Effect.UNKNOWN,
                None,
                timeout,
            )
    spend(21, "draft-2061", "report-agent", "llm:long-context", 350)
    commit(store, book)


def add_example(stack):
    add_research(stack.store)
    with Client(stack.url, stack.admin_key) as admin:
        limits = [
            Limit("project", "20 USD", per="project", every="day"),
            Limit("tools", 60, counts="calls", every="hour", resources=["tool:*"]),
        ]
        admin.change_budget("research", limits=limits)
        admin.create_budget("code-review", "20000000 tokens", every="day")
        admin.create_budget("procurement", "2500 GBP", unit="GBP", every="month")
        admin.create_budget("support", "300 USD", every="week")
        admin.create_budget("travel", "400000 JPY", unit="JPY")
        admin.delegate(
            "research", "citations", "5 USD", operation_key="citations-1", labels=PROJECT
        )
        admin.delegate("support", "refunds", "80 USD")
        admin.delegate("support", "triage", "40 USD")
        agent_key = admin.create_key("data-agent", "agent", "*")
        with Client(stack.url, agent_key.secret) as agent:
            for budget, spent, held in (
                ("code-review", "6412880 tokens", "384000 tokens"),
                ("procurement", "1840.20 GBP", "312 GBP"),
                ("research.citations", "1.35 USD", "0.40 USD"),
                ("support", "64.18 USD", "2.50 USD"),
                ("support.refunds", "52 USD", "14 USD"),
                ("support.triage", "9.74 USD", "0.25 USD"),
                ("travel", "286400 JPY", "48000 JPY"),
            ):
                permit = agent.authorize(budget, spent, action="call", resource="tool:example")
                admin.occurred(budget, permit.operation_key)
                agent.authorize(budget, held, action="call", resource="tool:example")
            agent.authorize(
                "research",
                "0.40 USD",
                action="call",
                resource="tool:web-search",
                operation_key="search-2062",
                labels=PROJECT,
            )
            with suppress(Denied):
                agent.authorize(
                    "research",
                    "14 USD",
                    action="call",
                    resource="tool:market-data",
                    operation_key="dataset-89",
                    labels=PROJECT,
                )
            admin.change_budget("procurement", approval_above="200 GBP")
            with suppress(AwaitingApproval):
                agent.authorize("procurement", "340 GBP", action="buy", resource="data:tariffs")
        admin.freeze("travel")
        stack.settled()
        today = admin.now().date()
        eventually(lambda: any(row.denied for row in admin.spend("research", today, today).items))
        return admin.create_key("platform-team", "admin", "*").secret


def main():
    with Stack() as stack, chromium.launched() as browser:
        secret = add_example(stack)
        page = browser.new_page(viewport=WINDOW, locale="en-GB", timezone_id="UTC")
        Tab(page, stack.url).sign_in(secret, "research")
        page.screenshot(path=PICTURE)
    print(f"{PICTURE}: {PICTURE.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
