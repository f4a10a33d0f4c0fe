"""Holds, worked out from the providers' prices."""

import json
import random
from datetime import UTC, datetime

import pytest
from anthropic.types.beta.message_create_params import MessageCreateParamsBase
from genai_prices import Usage
from openai.types.chat.completion_create_params import CompletionCreateParamsBase
from openai.types.responses.response_create_params import ResponseCreateParamsBase

from earmark.metering import CallRefused, LlmCall, LlmMeter, is_free, is_metered
from earmark.metering.formats import options
from earmark.metering.model_limits import OUTPUT_LIMITS
from earmark.pricing.prices import Price, Unpriced, dollars_for, find_price, find_provider
from tests.metering.helpers import (
    CEILING,
    CHAT,
    CONVERSE,
    EMBEDDINGS,
    GPT,
    JSON,
    MESSAGES,
    NOVA,
    RESPONSES,
    body,
    outcome,
    quote,
    said,
)

PIXELS = "A" * 400_000
PDF = {"type": "input_file", "file_data": f"data:application/pdf;base64,{PIXELS}"}
TWELVE_HOURS = {"prompt_cache_options": {"ttl": "12h"}}


@pytest.mark.parametrize(
    ("path", "changes", "input_rate", "output"),
    [
        (CHAT, {}, 2.5, 500 * 10),
        (CHAT, {"n": 3}, 2.5, 3 * 500 * 10),
        (CHAT, {"max_completion_tokens": 900}, 2.5, 900 * 10),
        (CHAT, {"max_tokens": None}, 2.5, 16_384 * 10),
        (CHAT, {"max_tokens": None, "model": "gpt-4"}, 30, 8192 * 60),
        (CHAT, {"prediction": {"content": "x" * 86}}, 2.5, 600 * 10),
        (CHAT, {"service_tier": "priority"}, 4.25, 500 * 17),
        (CHAT, {"service_tier": None}, 4.25, 500 * 17),
        (CHAT, {"model": "gpt-5.6-terra"}, 2.5, 500 * 12),
        (RESPONSES, {"model": "gpt-6.2-sol", **TWELVE_HOURS}, 4, 500 * 10),
        (RESPONSES, {"max_output_tokens": None, "model": "gpt-5"}, 1.25, 128_000 * 10),
        (MESSAGES, {}, 1, 500 * 5),
        (MESSAGES, {"cache_control": {"type": "ephemeral"}}, 1.25, 500 * 5),
        (MESSAGES, {"cache_control": {"type": "ephemeral", "ttl": "1h"}}, 2, 500 * 5),
        (MESSAGES, {"system": [{"type": "text", "cache_control": {"ttl": "1h"}}]}, 2, 500 * 5),
        (MESSAGES, {"model": "claude-sonnet-4-5", "system": "x" * 200_000}, 6, 500 * 22.5),
        (MESSAGES, {"model": "claude-sonnet-4-6"}, 3.3, 500 * 16.5),
        (MESSAGES, {"model": "claude-sonnet-4-6", "inference_geo": "global"}, 3, 500 * 15),
        (MESSAGES, {"fallbacks": [{"model": "claude-opus-4-5"}]}, 1 + 5, 500 * (5 + 25)),
        (EMBEDDINGS, {"input": ["x" * 5000] * 9}, 0.02, 0),
    ],
)
def test_the_hold_is_the_worst_case(path, changes, input_rate, output):
    most_read = len(body(path, **changes)) + 64

    assert 0 <= quote(path, **changes).worst_case - most_read * input_rate - output < 1


def test_the_hold_covers_any_usage_within_the_requests_bounds():
    chance, meter, checked = random.Random(7), LlmMeter(), 0
    for model in find_provider("anthropic").models:
        changes = {"model": model.id, "system": "x" * chance.choice([10, 150_000, 300_000])}
        changes["cache_control"] = {"type": "ephemeral", "ttl": "1h"}
        if not model.is_match(model.id):
            continue
        quoted = quote(MESSAGES, meter=meter, **changes)
        read = len(quoted.content) + 64
        for written in (0, read, chance.randrange(read)):
            usage = {
                "input_tokens": read - written,
                "cache_creation_input_tokens": written,
                "cache_creation": {"ephemeral_1h_input_tokens": written},
                "output_tokens": 500,
            }
            answer = json.dumps({"usage": usage}).encode()
            assert (
                0 < LlmCall(meter, quoted).answered(200, JSON, answer).amount <= quoted.worst_case
            )
            checked += 1
    assert checked > 50


def image_url(**members):
    return said({"type": "image_url", "image_url": {"url": f"data:,{PIXELS}", **members}})


def converse(**block):
    return {"messages": [{"role": "user", "content": [block]}]}


IMAGE = {"type": "image", "source": {"type": "base64", "data": PIXELS}}
SEARCH = {"type": "web_search_20250305", "max_uses": 2}


@pytest.mark.parametrize(
    ("path", "changes", "tokens"),
    [
        (CHAT, {"messages": image_url()}, 1445),
        (CHAT, {"messages": image_url(), "model": "gpt-4o-mini"}, 48_169),
        (CHAT, {"messages": image_url(), "model": "gpt-5-mini"}, 12_001),
        (CHAT, {"messages": image_url(), "model": "gpt-5.5"}, 12_001),
        (CHAT, {"messages": image_url(), "model": "gpt-5.6-sol"}, 36_001),
        (CHAT, {"messages": image_url(detail="high"), "model": "gpt-5.6-sol"}, 3001),
        (MESSAGES, {"messages": said({"type": "tool_result", "content": [IMAGE] * 2})}, 2 * 4784),
        (RESPONSES, {"input": said(PDF, PDF)}, 128_000),
        (RESPONSES, {"previous_response_id": "resp_0"}, 128_000),
        (RESPONSES, {"conversation": "conv_0"}, 128_000),
        (RESPONSES, {"input": [{"id": "msg_0"}]}, 128_000),
        (RESPONSES, {"input": [{"type": "reasoning", "id": "r", "encrypted_content": "x"}]}, 0),
        (RESPONSES, {"tools": [{"type": "web_search"}], "max_tool_calls": 2}, 3072 + 2 * 128_000),
        (MESSAGES, {"tools": [SEARCH]}, 2 * 9216 + 128_000 + 200_000),
        (CONVERSE, converse(document={"format": "pdf", "source": {"bytes": "AA"}}), 300_000),
        (CONVERSE, converse(document={"format": "csv", "source": {"bytes": PIXELS}}), 401_024),
        (CONVERSE, converse(image={"source": {"bytes": PIXELS}}), 21_024),
    ],
)
def test_media_stored_context_and_capped_tools_are_bounded(path, changes, tokens):
    assert tokens <= quote(path, **changes).input.total < tokens + 600


def test_what_an_answer_showed_of_a_file_or_a_response_bounds_the_next_call():
    meter = LlmMeter()

    outcome(RESPONSES, {"input": said(PDF)}, meter)

    def read(**changes):
        return quote(RESPONSES, meter=meter, **changes).input.total

    assert 1200 < read(previous_response_id="resp_1") < 1500
    assert 1000 < read(input=said(PDF, {"type": "input_text", "text": "And?"})) < 1400
    assert read(input=said(PDF | {"detail": "high"})) == 128_000
    assert read(input=said(PDF), model="gpt-4o-mini") == 128_000


@pytest.mark.parametrize(
    "asked",
    [
        {"input": said({"type": "input_file", "file_url": "https://example.com/a.pdf"})},
        {"input": said(PDF), "truncation": "auto"},
    ],
)
def test_nothing_is_learnt_of_a_file_that_can_change_or_was_perhaps_dropped(asked):
    meter = LlmMeter()

    outcome(RESPONSES, asked, meter)

    assert quote(RESPONSES, meter=meter, input=asked["input"]).input.total == 128_000


@pytest.mark.parametrize(
    ("path", "changes", "cause"),
    [
        (CHAT, {"web_search_options": {}}, "web_search_options"),
        (CHAT, {"model": "gpt-4o-search-preview"}, "a model that searches"),
        (CHAT, {"modalities": ["text", "audio"]}, "audio"),
        (CHAT, {"service_tier": "ultrafast"}, "no known price"),
        (CHAT, {"plugins": [{"id": "web"}]}, "the plugin 'web'"),
        (CHAT, {"added_next_year": 0}, "added_next_year"),
        (CHAT, {"messages": said({"type": "hologram"})}, "hologram"),
        (RESPONSES, {"prompt": {"id": "pmpt_0"}}, "a stored prompt"),
        (RESPONSES, {"tools": [{"type": "web_search"}]}, "no max_tool_calls"),
        (RESPONSES, {"input": [{"type": "additional_tools", "tools": [{"type": "mcp"}]}]}, "mcp"),
        (RESPONSES, {"reasoning": {"mode": "pro"}}, "several times"),
        (MESSAGES, {"tools": [{"type": "web_search_20250305"}]}, "no max_uses"),
        (MESSAGES, {"mcp_servers": [{"type": "url"}]}, "mcp_servers"),
        (MESSAGES, {"fallbacks": [{"model": "unheard-of"}]}, "unheard-of"),
        (CONVERSE, {"toolConfig": {"tools": [{"systemTool": {"name": "nova_grounding"}}]}}, "nova"),
    ],
)
def test_work_without_a_bound_needs_a_ceiling_which_is_added_to_the_rest(path, changes, cause):
    with pytest.raises(CallRefused, match=cause) as refusal:
        quote(path, **changes)

    assert refusal.value.code == "unbounded"
    assert (
        quote(path, CEILING, **changes).worst_case - quote(path, 0, **changes).worst_case == CEILING
    )


def test_an_agents_own_tools_and_other_providers_options_need_no_ceiling():
    schema = {"type": "object", "properties": {"image": {"type": "file"}}}
    use = {"type": "tool_use", "id": "1", "name": "f", "input": {"type": "image"}}
    function = {"type": "function", "parameters": schema}
    dialects = {"reasoning_format": "parsed", "provider": {"only": ["a"]}, "safe_prompt": True}

    quotes = [
        quote(
            CHAT, tools=[function], messages=[{"role": "assistant", "content": None}], **dialects
        ),
        quote(RESPONSES, tools=[function], background=True, conversation=None),
        quote(MESSAGES, tools=[{"input_schema": schema}, {"type": "bash_1"}], messages=said(use)),
    ]

    assert all(0 < each.worst_case < 10_000 for each in quotes)


@pytest.mark.parametrize(
    ("known", "parameters", "in_headers"),
    [
        (options.CHAT_OPTIONS, CompletionCreateParamsBase, set()),
        (options.RESPONSES_OPTIONS, ResponseCreateParamsBase, set()),
        (options.MESSAGES_OPTIONS, MessageCreateParamsBase, {"betas", "workspace_id"}),
    ],
)
def test_every_option_of_the_sdks_has_been_judged(known, parameters, in_headers):
    assert parameters.__annotations__.keys() - known == in_headers


@pytest.mark.parametrize(
    "changes",
    [
        {"n": -1},
        {"max_tokens": "5"},
        {"messages": "hi"},
        {"model": None},
        {"model": [1]},
        {"model": "m" * 3000},
        {"n": 1.5},
    ],
)
def test_a_malformed_request_is_refused(changes):
    with pytest.raises(CallRefused, match="not in the format"):
        quote(CHAT, CEILING, **changes)


@pytest.mark.parametrize("content", [b"", b"[]", b"null", b"\xff", b'{"a":' * 5000])
@pytest.mark.parametrize("path", [CHAT, EMBEDDINGS, CONVERSE, f"{NOVA}/invoke"])
def test_a_body_that_is_no_json_object_is_refused(path, content):
    with pytest.raises(CallRefused, match="not in the format"):
        LlmMeter().quote(f"http://127.0.0.1{path}", content, {}, unit="USD/6")


def test_endpoints_are_told_apart():
    assert is_metered("POST", "/openai/deployments/prod/chat/completions")
    assert not is_metered("POST", "/v1/threads/thread_1/messages")
    assert is_free("GET", "/v1/responses/resp_1")
    assert is_free("POST", "/v1/files")
    assert is_free("POST", f"{NOVA}/count-tokens")
    assert not is_free("POST", "/v1/vector_stores/vs_1/files")


@pytest.mark.parametrize(
    ("at", "model", "resource"),
    [
        ("api.deepseek.com", "deepseek-chat", "deepseek/deepseek-chat"),
        ("eu.api.openai.com", GPT, "openai/gpt-4o"),
        ("bedrock-mantle.us-east-1.api.aws", "openai.gpt-oss-120b", "aws/openai.gpt-oss-120b"),
        ("openrouter.ai", "anthropic/claude-haiku-4-5", "openrouter/anthropic/claude-haiku-4-5"),
        ("gateway.example/groq", "llama-3.3-70b-versatile", "groq/llama-3.3-70b-versatile"),
        ("gateway.example", "claude-haiku-4-5", "anthropic/claude-haiku-4-5"),
        ("x.openai.azure.com/openai/deployments/gpt-4o", ..., "azure/gpt-4o"),
        ("x.openai.azure.com/openai/deployments/prod", GPT, "azure/gpt-4o"),
    ],
)
def test_the_url_and_the_model_choose_the_price(at, model, resource):
    assert quote(CHAT, at=at, model=model).resource == f"llm:{resource}"


def test_a_deployment_decides_the_model_whatever_the_body_says():
    meter = LlmMeter(prices={"cheap": "gpt-4o-mini"})

    found = quote(CHAT, meter=meter, at="x.openai.azure.com/deployments/gpt-5", model="cheap")

    assert found.model.id == "gpt-5"


def test_a_model_without_a_price_needs_a_ceiling_and_an_answer_that_will_tell_its_cost():
    for at, ceiling in (("api.openai.com", CEILING), ("openrouter.ai", None)):
        with pytest.raises(CallRefused) as refusal:
            quote(CHAT, ceiling, at=at, model="unheard-of")
        assert refusal.value.code == "unpriced"

    assert quote(CHAT, CEILING, at="openrouter.ai", model="unheard-of").worst_case == CEILING
    assert quote(CHAT, at="openrouter.ai", model="some/model:free").worst_case == 1


def test_a_signed_request_is_given_no_cap():
    signed = {"authorization": "AWS4-HMAC-SHA256 Credential=testing"}

    assert quote(CONVERSE).cap_path == ("inferenceConfig", "maxTokens")
    assert quote(CONVERSE, headers=signed).cap_path == ()


def test_the_sum_over_rates_agrees_with_genai_prices_for_every_model():
    chance, now, checked = random.Random(7), datetime.now(UTC), 0
    for seller in ("openai", "anthropic", "aws", "google", "deepseek", "x-ai", "perplexity"):
        for model in (provider := find_provider(seller)).models:
            part = chance.choice([10, 40_000, 90_000])
            usage = {"input_tokens": 4 * part, "output_tokens": 3 * part}
            usage |= {"cache_read_tokens": part, "cache_write_tokens": 2 * part}
            usage |= {"cache_write_1h_tokens": part, "output_reasoning_tokens": part}
            ours = dollars_for(usage, Price(provider, model).rates(4 * part, {}, now))
            assert ours == model.get_prices(now).calc_price(Usage(**usage))["total_price"], model.id
            checked += 1
    assert checked > 300


def test_every_output_limit_is_for_a_model_in_the_tables():
    assert OUTPUT_LIMITS.keys() <= {model.id for model in find_provider("openai").models}


def own(**rates):
    return LlmMeter(prices={"m": rates})


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: LlmMeter("nobody"), "no provider"),
        (lambda: find_price("openai", "omni-moderation-latest"), "zero or missing"),
        (lambda: find_price("openai", "text-embedding-3-small"), "output tokens"),
        (lambda: find_price("openai", GPT).cost({"input_tokens": 1}, "GBP"), "not converted"),
        (lambda: own(input_mtok="1"), "include input_mtok and output_mtok"),
        (lambda: own(input_mtok="-1", output_mtok="1"), "must be dollars"),
        (lambda: own(input_mtok="$1", output_mtok="1"), "must be dollars"),
        (lambda: own(input="1"), "not a rate"),
        (lambda: own(input_mtok=1, output_mtok=1, context_window="8k"), "numbers of tokens"),
    ],
)
def test_what_has_no_price_is_refused(attempt, cause):
    with pytest.raises(Unpriced, match=cause):
        attempt()


@pytest.mark.parametrize(
    ("unit", "amount"), [("USD/9", 150), ("USD/6", 1), ("USD", 1), ("USD/0", 1), ("tokens", 1)]
)
def test_prices_are_exact_and_rounded_up(unit, amount):
    assert find_price("openai", "gpt-4o-mini").cost({"input_tokens": 1}, unit) == amount
