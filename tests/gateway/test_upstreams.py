"""Registering an agent, and reading a task's story."""

import json

import pytest

from earmark import Client, EarmarkError, NotFound
from earmark.local.aws import LocalAws
from tests.api.helpers import unique
from tests.gateway.agent import REPLY
from tests.gateway.hiring import code
from tests.pages import Page, in_a_shell

URL = "http://127.0.0.1:1"
PRICES = {"ceiling": "0.50 USD", "fallback_price": "10 USD"}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"provider": "openai", "model": "gpt-nothing"}, "gpt-nothing"),
        ({"provider": "nobody", "model": "gpt-4o"}, "nobody"),
        ({"provider": "openrouter", "model": "deepseek/deepseek-r1:free"}, "zero"),
        ({"model": "gpt-4o"}, "both provider and model"),
        ({"fallback_price": 0}, "fallback_price"),
        ({"minimum": "1 USD"}, "minimum above its ceiling"),
        ({"url": "file:///agent"}, "url"),
        ({"url": f"{URL}/.well-known/agent-card.json"}, "own address"),
        ({"url": "http://agent.example", "credential": "s3cret"}, "https"),
        ({"credential": "s3cret", "credential_header": "Host"}, "credential_header"),
    ],
)
def test_a_registration_that_could_go_wrong_is_refused(admin, changes, cause):
    name = unique("u")

    with pytest.raises(EarmarkError, match=cause) as refused:
        admin.put_upstream(name, **{"url": URL} | PRICES | changes)

    assert "s3cret" not in str(refused.value)
    with pytest.raises(NotFound):
        admin.upstream(name)


def test_a_credential_lives_only_in_secrets_manager_and_only_while_it_is_used(stack, admin):
    name, manager = unique("u"), LocalAws(stack.aws_endpoint).client("secretsmanager")

    def kept():
        names = [s["Name"] for s in manager.list_secrets()["SecretList"] if name in s["Name"]]
        return [manager.get_secret_value(SecretId=each)["SecretString"] for each in names]

    for credential in ("first-s3cret", "second-s3cret"):
        admin.put_upstream(name, URL, credential=credential, **PRICES)
        assert kept() == [credential]
    assert "s3cret" not in str(stack.store.client.scan(TableName=stack.store.ledger_table))
    admin.delete_upstream(name)
    assert kept() == []


def test_an_unknown_upstream_holds_nothing(hire, puppet):
    hirer = hire(puppet.url)
    hirer.url += "x"

    assert (code(hirer.send()), hirer.entries("decision")) == ("not_found", [])


def test_the_commands_manage_an_upstream(earmark):
    name, prices = unique("u"), ["--ceiling", "0.50 USD", "--fallback-price", "10 USD"]

    shown = earmark("upstreams", "put", name, URL, *prices, "--credential-env", "T", T="s3cret")
    stored = json.loads(earmark("upstreams", "show", name, "--json"))

    assert "s3cret" not in shown
    assert (stored["ceiling"], stored["unit"], stored["hasCredential"]) == (500_000, "USD/6", True)
    assert name in earmark("upstreams", "list")
    earmark("upstreams", "delete", name)
    earmark("upstreams", "show", name, exits=7)


def test_a_trace_tells_a_tasks_story_to_those_who_may_read_it(hire, agent, earmark, stack):
    hirer = hire(agent.url)
    hirer.send("SendStreamingMessage", message_id="job-1")
    hirer.totals()

    story = " ".join(earmark("trace", agent.runs[0]).split())

    for step in (
        "Turn 1: message job-1",
        "decision permit for a2a:",
        "hold 0.001 USD",
        "state submitted",
        "state working",
        "state completed",
        "cost 0.000005 USD, tier generic; counted 2 in, 3 out",
        "settlement 0.000005 USD consumed, revision 3",
    ):
        assert step in story
    for caller, traces in ((hirer, 1), (hirer.colleague(), 0)):
        with Client(stack.url, caller.secret) as client:
            assert len(list(client.traces(agent.runs[0]))) == traces
    earmark("trace", "absent", exits=7)


@pytest.mark.needs("curl")
def test_the_manuals_example_works(stack, agent):
    script = "".join(Page("gateway.md").blocks("sh")).replace("hiring", "research")

    printed = in_a_shell(
        script, stack, unique("research"), AGENT_URL=agent.url, GATEWAY_URL=stack.gateway_url
    )

    assert (REPLY in printed, len(agent.runs)) == (True, 1)
