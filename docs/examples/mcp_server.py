"""The story of paid_tool.py over MCP, with the server and its client in one process.

Needs the extra `mcp`, and `earmark dev` with its URL in EARMARK_URL and admin key in EARMARK_KEY.
"""

import asyncio

import mcp
from mcp.server import MCPServer

from earmark import AsyncClient, Client, format_amount, new_key
from earmark.integrations.mcp import PaidTools, charge

budget = f"example-{new_key()[:8]}"
with Client() as admin:
    admin.create_budget(budget, "5 USD")
    agent = AsyncClient(key=admin.create_key("researcher", "agent", budget).secret)
    observer = AsyncClient(key=admin.create_key("search-server", "observer", budget).secret)

server = MCPServer(
    "search", middleware=[PaidTools(observer, {"search": "0.40 USD"})], log_level="WARNING"
)
runs = []


@server.tool()
def search(query: str) -> str:
    runs.append(query)
    charge("0.31 USD")
    return f"Three results for {query}"


async def main():
    async with agent, observer, mcp.Client(server) as tools:
        call = ("search", {"query": "tides"})
        meta = await agent.authorize_tool(budget, "0.40 USD", *call, operation_key="1")
        await tools.call_tool(*call, meta=meta)
        print("The reply is lost, so the agent calls again.")
        retried = await tools.call_tool(*call, meta=meta)
        print(f"The retry is refused: {retried.meta['earmark/refusal']}")

        await agent.wait_until_settled(budget, "1")
        balance = await agent.budget(budget)
        print(f"Runs: {len(runs)}. Spent: {format_amount(balance.consumed, balance.unit)}.")


asyncio.run(main())
