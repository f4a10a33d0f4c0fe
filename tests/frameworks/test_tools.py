"""`@budgeted` beneath each framework's decorator, on tools that take its context.

Annotations are text here, as in many programs, so each framework has to resolve them through the
guard.
"""

from __future__ import annotations

import asyncio
from contextvars import copy_context
from typing import Annotated

import agents
import pydantic_ai
import pytest
import strands
from langchain.agents import create_agent
from langchain.tools import InjectedState, InjectedToolCallId, ToolRuntime
from langchain.tools import tool as langchain_tool
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import ToolException
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import interrupt
from openai import AsyncOpenAI
from strands.models.openai import OpenAIModel

from earmark import Denied, labels
from earmark.client.tools import tool_digest
from earmark.integrations.tools import budgeted, charge
from tests.frameworks.scripts import will_call_search

BOTH = ("agent", "observer")
QUESTION = "When is high tide?"


def openai_agents(guard, work, is_async, wait):
    def search(context: agents.RunContextWrapper[None], query: str) -> str:
        """Searches the web."""
        return work(query, context)

    async def async_search(context: agents.RunContextWrapper[None], query: str) -> str:
        """Searches the web."""
        return work(query, context)

    tool = agents.function_tool(guard(async_search if is_async else search), name_override="search")
    agent = agents.Agent(name="researcher", model="gpt-4o", tools=[tool])
    # The default provider keeps one client, with the URL of the first test's server.
    config = agents.RunConfig(model_provider=agents.OpenAIProvider(openai_client=AsyncOpenAI()))
    return lambda: wait(agents.Runner.run(agent, QUESTION, run_config=config))


def pydantic(guard, work, is_async, wait):
    def search(context: pydantic_ai.RunContext[None], query: str) -> str:
        """Searches the web."""
        return work(query, context)

    async def async_search(context: pydantic_ai.RunContext[None], query: str) -> str:
        """Searches the web."""
        return work(query, context)

    tool = pydantic_ai.Tool(guard(async_search if is_async else search), name="search")
    return lambda: pydantic_ai.Agent("openai-chat:gpt-4o", tools=[tool]).run_sync(QUESTION)


def langchain(guard, work, is_async, wait):
    def search(
        query: str,
        runtime: ToolRuntime,
        config: RunnableConfig,
        call_id: Annotated[str, InjectedToolCallId],
    ) -> str:
        """Searches the web."""
        return work(query, runtime, config, call_id)

    async def async_search(
        query: str, runtime: ToolRuntime, state: Annotated[dict, InjectedState]
    ) -> str:
        """Searches the web."""
        return work(query, runtime, state)

    tool = langchain_tool("search")(guard(async_search if is_async else search))
    agent, question = create_agent(ChatOpenAI(model="gpt-4o"), [tool]), {"messages": [QUESTION]}
    return lambda: wait(agent.ainvoke(question)) if is_async else agent.invoke(question)


def strands_agents(guard, work, is_async, wait):
    def search(query: str, tool_context: strands.ToolContext) -> str:
        """Searches the web."""
        return work(query, tool_context)

    async def async_search(query: str, tool_context: strands.ToolContext, agent) -> str:
        """Searches the web."""
        return work(query, tool_context, agent)

    tool = strands.tool(name="search", context=True)(guard(async_search if is_async else search))
    model = OpenAIModel(model_id="gpt-4o")
    return lambda: strands.Agent(model, tools=[tool], callback_handler=None)(QUESTION)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("framework", "api"),
    [
        (openai_agents, "responses"),
        (pydantic, "chat"),
        (langchain, "chat"),
        (strands_agents, "streamed chat"),
    ],
)
def test_a_tool_looks_the_same_is_charged_and_stops_at_the_limit(
    box, provider, framework, api, is_async
):
    budget, runs = box.budget("0.50 USD"), []
    guard = budgeted(box.client(*BOTH), budget, "0.40 USD", name="search")

    # The SDK's own connections work on one event loop only.
    runner = box.enter_context(asyncio.Runner())

    def wait(coroutine):
        return runner.run(coroutine, context=copy_context())

    def work(query, *contexts):
        runs.append((query, all(contexts)))
        charge("0.31 USD")
        return "At noon"

    def tools_offered(ask):
        provider.scripts.clear()
        will_call_search(provider, api)
        with labels(customer="acme"):
            ask()
        return provider.requests[-1]["tools"]

    unguarded = tools_offered(framework(lambda tool: tool, lambda *_: "Free", is_async, wait))
    ask = framework(guard, work, is_async, wait)
    assert tools_offered(ask) == unguarded
    assert "At noon" in str(provider.requests[-1])
    try:
        tools_offered(ask)
    except Denied:
        assert framework in (pydantic, langchain)
    else:
        assert framework in (openai_agents, strands_agents)

    assert runs == [("tides", True)]
    operations = box.operations(budget)
    assert [(each.state, each.consumed) for each in operations] == [
        ("consumed", 310_000),
        ("denied", 0),
    ]
    assert {each.arguments_digest for each in operations} == {tool_digest({"query": "tides"})}
    assert [each.labels for each in operations] == [{"customer": "acme"}] * 2


def counted(box, budget):
    return [(each.state, each.consumed) for each in box.operations(budget)]


@pytest.mark.parametrize(
    ("error", "counts_as"),
    [
        (pydantic_ai.ModelRetry("Name a port."), ("consumed", 310_000)),
        (pydantic_ai.exceptions.ToolFailed("No such port."), ("consumed", 310_000)),
        (pydantic_ai.CallDeferred(), ("consumed", 310_000)),
        (pydantic_ai.ApprovalRequired(), ("consumed", 310_000)),
        (ToolException("No such port."), ("consumed", 310_000)),
        (pydantic_ai.UserError("A fault."), ("held", 0)),
    ],
    ids=repr,
)
def test_an_exception_that_steers_the_framework_counts_as_a_return(box, error, counts_as):
    budget = box.budget("1 USD")

    @budgeted(box.client(*BOTH), budget, "0.40 USD")
    def search():
        charge("0.31 USD")
        raise error

    with pytest.raises(type(error)):
        search()

    assert counted(box, budget) == [counts_as]


def test_a_langgraph_interrupt_leaves_no_hold(box, provider):
    budget = box.budget("1 USD")
    will_call_search(provider, "chat")

    @budgeted(box.client(*BOTH), budget, "0.40 USD")
    def search(query: str) -> str:
        """Searches the web."""
        return interrupt("Which port?")

    agent = create_agent(ChatOpenAI(model="gpt-4o"), [search], checkpointer=InMemorySaver())
    paused = agent.invoke({"messages": [QUESTION]}, {"configurable": {"thread_id": "1"}})

    assert paused["__interrupt__"][0].value == "Which port?"
    assert counted(box, budget) == [("consumed", 400_000)]


def test_a_strands_interrupt_leaves_no_hold(box, provider):
    budget = box.budget("1 USD")
    will_call_search(provider, "streamed chat")
    guard = budgeted(box.client(*BOTH), budget, "0.40 USD")

    paused = strands_agents(guard, lambda _, context: context.interrupt("port"), False, None)()

    assert paused.stop_reason == "interrupt"
    assert counted(box, budget) == [("consumed", 400_000)]


@pytest.mark.parametrize("decorator", [agents.function_tool, langchain_tool, strands.tool])
def test_decorators_in_the_wrong_order_are_refused(box, decorator):
    def search(query: str) -> str:
        """Searches the web."""

    with pytest.raises(TypeError, match="beneath the framework's decorator"):
        budgeted(box.client(*BOTH), "research", "1 USD")(decorator(search))
