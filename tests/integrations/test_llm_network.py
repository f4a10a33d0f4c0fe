"""What an LLM call sends to Earmark, and what happens when that fails."""

import socket

import openai
import pytest

from earmark import Client, Retry
from tests.integrations.helpers import (
    BOTH,
    Network,
    guarded,
    text_of,
)
from tests.integrations.provider import TEXT


def through(box, network):
    client = Client(box.url, box.key(*BOTH), transport=network, retry=Retry(attempts=1))
    return box.enter_context(client)


def test_a_call_adds_two_round_trips(box, budget, provider):
    sdks = guarded(box, budget, provider.url, client=through(box, network := Network()))
    sdks.create("chat")
    network.paths.clear()

    list(sdks.create("chat", stream=True))

    assert [path.split("/")[-1] for path in network.paths] == ["authorizations", "observations"]


@pytest.mark.parametrize(("fault", "states"), [("refuse", []), ("lose_replies_to", ["released"])])
def test_without_a_permit_in_hand_nothing_is_sent(box, budget, provider, fault, states):
    client = through(box, Network(**{fault: "/authorizations"}))

    with pytest.raises(openai.APIStatusError) as refusal:
        guarded(box, budget, provider.url, retries=2, client=client).create("chat")

    assert (refusal.value.status_code, refusal.value.code) == (503, "unavailable")
    assert provider.requests == []
    assert [operation.state for operation in box.operations(budget)] == states


def test_a_failed_report_keeps_the_answer_and_the_hold(box, budget, provider, caplog):
    client = through(box, Network(refuse="/observations"))

    answer = guarded(box, budget, provider.url, client=client).create("chat")

    [operation] = box.operations(budget)
    assert (text_of("chat", answer), operation.state) == (TEXT, "held")
    assert f"occurred with amount 4000 for operation {operation.operation_key}" in caplog.text


def test_the_environments_proxy_is_used_and_the_call_is_still_counted(
    box, budget, provider, monkeypatch
):
    client = box.client(*BOTH)
    provider.will(body={"usage": {"prompt_tokens": 400, "completion_tokens": 0}})
    monkeypatch.setenv("http_proxy", provider.url)
    monkeypatch.setenv("no_proxy", "")
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        guarded(box, budget, url, client=client).create("chat")

    assert box.settled(budget).consumed == 1000
