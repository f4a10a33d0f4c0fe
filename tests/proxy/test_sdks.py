"""The official SDKs need only a base URL and a key, and are then held to the budget."""

import json
import os
import subprocess
from pathlib import Path

import anthropic
import botocore.auth
import openai
import pytest
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.exceptions import ClientError

from earmark.local import aws
from earmark.local.server import HttpResponse, Server
from earmark.local.template import PROJECT
from tests.api.helpers import at_once
from tests.gateway.puppet import CUT, EVENTS
from tests.gateway.serving import self_signed
from tests.proxy import provider as providers
from tests.proxy.calling import BEDROCK_CLAUDE, CHAT, CLAUDE, GPT, HI, list_price
from tests.proxy.provider import FRAMES, TEXT

MESSAGE = {"model": CLAUDE, "max_tokens": 50, "messages": HI}
CONVERSE = {"messages": [{"role": "user", "content": [{"text": "Hi"}]}]}
INVOKE = json.dumps({"anthropic_version": "bedrock-2023-05-31", "max_tokens": 50, "messages": HI})
REFUSALS = (openai.APIError, anthropic.APIError, ClientError)


def invoked(event):
    return json.loads(event["chunk"]["bytes"]).get("delta", {}).get("text")


# Each call's provider, and a function that gives the text of its answer in pieces.
CALLS = {
    "chat": (
        "openai",
        lambda c: [c.openai().chat.completions.create(**CHAT).choices[0].message.content],
    ),
    "chat, streamed": (
        "openai",
        lambda c: (
            chunk.choices[0].delta.content
            for chunk in c.openai().chat.completions.create(**CHAT, stream=True)
        ),
    ),
    "responses": (
        "openai",
        lambda c: [c.openai().responses.create(model=GPT, input="Hi").output_text],
    ),
    "responses, streamed": (
        "openai",
        lambda c: (
            getattr(event, "delta", None)
            for event in c.openai().responses.create(model=GPT, input="Hi", stream=True)
        ),
    ),
    "messages": ("anthropic", lambda c: [c.anthropic().messages.create(**MESSAGE).content[0].text]),
    "messages, streamed": (
        "anthropic",
        lambda c: (
            getattr(getattr(event, "delta", None), "text", None)
            for event in c.anthropic().beta.messages.create(**MESSAGE, stream=True)
        ),
    ),
    "converse": (
        "aws",
        lambda c: [c.bedrock("converse", **CONVERSE)["output"]["message"]["content"][0]["text"]],
    ),
    "converse, streamed": (
        "aws",
        lambda c: (
            event.get("contentBlockDelta", {}).get("delta", {}).get("text")
            for event in c.bedrock("converse_stream", **CONVERSE)["stream"]
        ),
    ),
    "invoke": (
        "aws",
        lambda c: [json.load(c.bedrock("invoke_model", body=INVOKE)["body"])["content"][0]["text"]],
    ),
    "invoke, streamed": (
        "aws",
        lambda c: map(invoked, c.bedrock("invoke_model_with_response_stream", body=INVOKE)["body"]),
    ),
}
PRICES = {
    "openai": list_price(),
    "anthropic": list_price(CLAUDE, "anthropic"),
    "aws": list_price(BEDROCK_CLAUDE, "aws"),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_is_answered_as_it_arrives_and_costs_its_list_price(join, provider, name):
    seller, call = CALLS[name]
    caller, text = join(seller), ""
    if "streamed" in name:
        provider.gate.clear()

    for piece in call(caller):
        provider.gate.set()
        text += piece or ""

    assert (text, caller.totals()) == (TEXT, (PRICES[seller], 0))


@pytest.mark.parametrize("name", CALLS)
def test_on_a_budget_of_0_the_provider_is_not_called_and_the_sdk_does_not_retry(
    join, provider, name
):
    seller, call = CALLS[name]
    caller = join(seller, limit=0)

    with pytest.raises(REFUSALS, match=r"over_limit.*Of its limit of 0\.00 USD"):
        list(call(caller))

    assert (provider.exchanges, len(caller.entries("decision"))) == ([], 1)


def test_embeddings_are_metered(join):
    caller = join()

    caller.openai().embeddings.create(model="text-embedding-3-large", input="Hi")

    assert caller.totals() == (list_price("text-embedding-3-large", written=0), 0)


def test_azures_client_sends_its_key_and_its_deployment(join, provider, http):
    caller = join("azure", prices={"prod": GPT})
    client = openai.AzureOpenAI(
        azure_endpoint=caller.url, api_key=caller.secret, api_version="2024-10-21", http_client=http
    )

    client.chat.completions.create(**CHAT | {"model": "prod"})

    (call,) = provider.calls
    assert (call.path, call.query) == (
        "/openai/deployments/prod/chat/completions",
        "api-version=2024-10-21",
    )
    assert ("api-key" in call.headers, caller.totals()[1]) == (True, 0)


def with_room_for_one(join, name):
    """The limit is one call's hold, so what the first call spends leaves too little for another."""
    seller, call = CALLS[name]
    caller = join(seller)
    list(call(caller))
    (decision,) = caller.entries("decision")
    hold = decision["consumption"]["requested"]
    caller.admin.change_budget(caller.budget, limit=PRICES[seller] + hold)
    return caller


@pytest.mark.parametrize("name", ["chat", "messages, streamed"])
def test_50_simultaneous_calls_with_room_for_one_reach_the_provider_once(join, provider, name):
    caller = with_room_for_one(join, name)
    provider.exchanges.clear()

    def attempt(_):
        try:
            return "".join(filter(None, CALLS[name][1](caller)))
        except REFUSALS as error:
            return error.status_code

    outcomes = at_once(attempt, range(50))

    assert (outcomes.count(TEXT), outcomes.count(402), len(provider.calls)) == (1, 49, 1)


@pytest.mark.parametrize("name", [name for name in CALLS if "streamed" in name])
def test_a_cut_stream_is_an_error_in_the_sdk_and_keeps_its_hold(join, provider, name):
    seller, call = CALLS[name]
    caller = join(seller)
    first = providers.converse_stream(None)[0] if seller == "aws" else b": hello\n\n"
    half = first[:20] if seller == "aws" else b'data: {"id": "'
    provider.answers(half, CUT, headers=FRAMES if seller == "aws" else EVENTS)

    with pytest.raises(REFUSALS, match="upstream_cut"):
        list(call(caller))

    consumed, reserved = caller.totals()
    assert (consumed, reserved > 0, len(provider.calls)) == (0, True, 1)


@pytest.mark.parametrize(
    "model", [BEDROCK_CLAUDE, f"arn:aws:bedrock:eu-west-1:1:inference-profile/eu.{BEDROCK_CLAUDE}"]
)
def test_bedrock_is_called_under_the_gateways_own_signature(join, provider, model):
    caller = join("aws")

    caller.bedrock("converse", modelId=model, **CONVERSE)

    (call,) = provider.calls
    signature = call.headers["authorization"]
    names = signature.partition("SignedHeaders=")[2].partition(",")[0].split(";")
    again = AWSRequest(
        "POST", provider.url + call.path, {n: call.headers[n] for n in names}, call.body
    )
    again.context["timestamp"] = call.headers["x-amz-date"]
    secret = aws.environment("", "gateway")["AWS_SECRET_ACCESS_KEY"]
    signer = botocore.auth.SigV4Auth(Credentials("gateway", secret), "bedrock", "eu-west-1")
    expected = signer.signature(
        signer.string_to_sign(again, signer.canonical_request(again)), again
    )
    assert signature.endswith(f"Signature={expected}")
    assert (call.path.count("/"), caller.secret in repr(call)) == (3, False)


def test_boto3_sends_the_key_as_its_bedrock_token_over_https(join, provider, own_gateway, tmp_path):
    certificate = self_signed(tmp_path / "gateway.pem")
    caller = join("aws", via=own_gateway(tls=certificate), credential="a-bedrock-api-key")

    caller.bedrock("converse", verify=certificate, **CONVERSE)

    assert provider.calls[0].headers["authorization"] == "Bearer a-bedrock-api-key"
    assert caller.totals() == (PRICES["aws"], 0)


@pytest.mark.needs("node")
def test_the_node_sdks_are_answered_metered_and_refused(join, provider):
    def gate(request):
        provider.gate.clear() if request.target.endswith("close") else provider.gate.set()
        return HttpResponse(200, b"")

    names = [name for name, (seller, _) in CALLS.items() if seller != "aws"]
    rich = [(name, join(CALLS[name][0]), 1) for name in names]
    poor = [(name, join(CALLS[name][0], limit=0), 1) for name in names]
    # Node writes the same request in fewer bytes or as many, so its hold fits just once too.
    tight = [(name, with_room_for_one(join, name), 50) for name in ("chat", "messages")]
    provider.exchanges.clear()
    with Server() as server:
        server.start(gate)
        scenes = [
            {"call": name, "baseURL": c.url, "apiKey": c.secret, "gate": server.url, "times": times}
            for name, c, times in rich + poor + tight
        ]
        script, modules = Path(__file__).with_name("sdks.mjs"), PROJECT / ".venv-node/node_modules"
        printed = subprocess.run(
            ["node", script, modules, json.dumps(scenes)],
            env={"PATH": os.environ["PATH"]},
            capture_output=True,
            check=True,
            timeout=120,
        )
        server.shutdown()

    *single, chats, messages = json.loads(printed.stdout)
    assert single == [[TEXT]] * len(names) + [["402 over_limit"]] * len(names)
    assert sorted(chats) == sorted(messages) == ["402 over_limit"] * 49 + [TEXT]
    assert len(provider.calls) == len(names) + 2
    assert [c.totals() for _, c, _ in rich] == [(PRICES[CALLS[name][0]], 0) for name in names]
    assert [len(c.entries("decision")) for _, c, _ in poor] == [1] * len(names)
