"""A paid tool's reply is lost and the agent retries: the tool runs once and counts once.

Needs `earmark dev`, with its URL in EARMARK_URL and its admin key in EARMARK_KEY.
"""

from earmark import Client, format_amount, new_key
from earmark.integrations.tools import PermitRefused, charge, paid

budget = f"example-{new_key()[:8]}"
admin = Client()
admin.create_budget(budget, "5 USD")
agent = Client(key=admin.create_key("researcher", "agent", budget).secret)
observer = Client(key=admin.create_key("search-tool", "observer", budget).secret)
runs = []


@paid(observer, "0.40 USD")
def search(query):
    runs.append(query)
    charge("0.31 USD")
    return f"Three results for {query}"


with admin, agent, observer:
    meta = agent.authorize_tool(budget, "0.40 USD", "search", {"query": "tides"}, operation_key="1")
    search("tides", _meta=meta)
    print("The reply is lost, so the agent calls again.")
    try:
        search("tides", _meta=meta)
    except PermitRefused as refusal:
        print(f"The retry is refused: {refusal.code}")

    agent.wait_until_settled(budget, "1")
    balance = agent.budget(budget)
    print(f"Runs: {len(runs)}. Spent: {format_amount(balance.consumed, balance.unit)}.")
