"""Putting a provider behind the proxy. A known provider's URL is only ever compared as text."""

import json
import re

import pytest
from openai import OpenAI

from earmark import EarmarkError, NotFound
from earmark.pricing.prices import find_provider
from earmark.wire.upstreams import KNOWN_URLS, UpstreamSettings
from tests.api.helpers import unique
from tests.pages import Page, in_a_shell
from tests.proxy.provider import TEXT

URL = "http://127.0.0.1:1"


@pytest.mark.parametrize("provider", [*KNOWN_URLS, "aws"])
def test_each_known_url_is_one_that_the_price_tables_give_to_its_provider(provider):
    region = "eu-west-1" if provider == "aws" else None
    settings = UpstreamSettings(
        kind="llm", provider=provider, unit="USD", credential="key", region=region
    )

    assert find_provider(settings.base_url).id == provider


def test_a_well_known_provider_needs_only_its_credential(earmark):
    name = unique("u")

    shown = earmark(
        "upstreams", "put", name, "--provider", "anthropic", "--credential-env", "K", K=" s3cret\n"
    )

    stored = json.loads(earmark("upstreams", "show", name, "--json"))
    assert (
        stored.items() >= {"kind": "llm", "url": KNOWN_URLS["anthropic"], "unit": "USD/6"}.items()
    )
    assert (f"/llm/{name}" in shown, "x-api-key" in shown, "s3cret" in shown) == (True, True, False)


def test_the_command_takes_prices_as_people_write_them(earmark):
    put = "upstreams", "put", unique("u"), URL, "--provider", "ours", "--json"

    stored = json.loads(
        earmark(*put, "--price", "meta/llama = $0.15 / $0.60", "--price", "prod=gpt-4o")
    )

    rates = {"input_mtok": "0.15", "output_mtok": "0.60"}
    assert stored["prices"] == {"meta/llama": rates, "prod": "gpt-4o"}
    for wrong in (["--price", "llama=0,15/0,60"], ["--price", "llama"], ["--minimum", "1 USD"]):
        earmark(*put, *wrong, exits=2)


def test_rates_can_be_numbers_and_a_model_can_have_limits(admin):
    given = {"input_mtok": 1e-05, "output_mtok": 3, "context_window": 8000}

    stored = admin.put_llm_upstream(unique("u"), "ours", url=URL, prices={"m": given})

    assert stored.prices == {"m": given | {"input_mtok": "0.00001"}}


@pytest.mark.parametrize(
    ("provider", "settings", "cause"),
    [
        ("opnai", {"url": URL}, "no provider 'opnai'"),
        ("azure", {"credential": "s3cret"}, "needs a url"),
        ("openai", {}, "needs a credential"),
        ("aws", {}, "needs a region"),
        ("aws", {"region": "a.example/x"}, "region"),
        ("aws", {"region": "eu-west-1", "url": "http://bedrock.example"}, "https"),
        ("openai", {"url": "http://llm.example", "credential": "s3cret"}, "https"),
        ("openai", {"url": URL, "unit": "EUR"}, "US dollars"),
        ("openai", {"url": URL, "prices": {"m": "gpt-nothing"}}, "no known price"),
        ("openai", {"url": URL, "prices": {"m": {"input": "1"}}}, "not a rate"),
        ("openai", {"url": URL, "prices": {"m": {"input_mtok": -1}}}, "prices"),
    ],
)
def test_a_registration_that_could_go_wrong_is_refused(admin, provider, settings, cause):
    name = unique("u")

    with pytest.raises(EarmarkError, match=cause) as refused:
        admin.put_llm_upstream(name, provider, **settings)

    assert "s3cret" not in str(refused.value)
    with pytest.raises(NotFound):
        admin.upstream(name)


@pytest.mark.needs("curl")
def test_the_manuals_example_works(stack, provider):
    script = "".join(Page("proxy.md").blocks("sh"))
    on_loopback = script.replace("upstreams put openai ", f"upstreams put openai {provider.url} ")
    assert on_loopback != script

    printed = in_a_shell(
        on_loopback.replace("drafting", "research"),
        stack,
        unique("research"),
        OPENAI_API_KEY="s3cret",
        GATEWAY_URL=stack.gateway_url,
    )

    assert (TEXT in printed, provider.calls[0].headers["authorization"]) == (True, "Bearer s3cret")


def test_the_readmes_commands_give_a_key_that_the_proxy_serves(stack, provider):
    (script,) = [block for block in Page("../README.md").blocks("sh") if "upstreams put" in block]
    name = unique("openai")
    on_loopback = script.replace("put openai ", f"put {name} {provider.url} ")

    printed = in_a_shell(
        on_loopback.replace("coding", "research"), stack, unique("coding"), OPENAI_API_KEY="s3cret"
    )

    (secret,) = re.findall(r"emk_[\w-]+", printed)
    with OpenAI(base_url=f"{stack.gateway_url}/llm/{name}", api_key=secret) as openai:
        answer = openai.chat.completions.create(
            model="gpt-4o", messages=[{"role": "user", "content": "Hello"}]
        )
    assert answer.choices[0].message.content == TEXT
