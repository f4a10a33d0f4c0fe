"""Your own tests against an offline stack. Needs the extra `local`: pytest test_my_agent.py"""

import pytest

from earmark import Client, Denied


def buy_report(budget):
    """The code under test. It finds Earmark through EARMARK_URL and EARMARK_KEY."""
    with Client() as agent:
        return agent.authorize(budget, "3 USD", action="buy", resource="report").operation_key


def test_the_agent_stops_at_its_limit(earmark_sandbox):
    budget = earmark_sandbox.budget("5 USD")

    earmark_sandbox.client("observer").occurred(budget, buy_report(budget), "2.50 USD")

    assert earmark_sandbox.settled(budget).consumed == 2_500_000
    with pytest.raises(Denied):
        buy_report(budget)
