"""What answers count as. The usual answer has 600 fresh, 400 cached and 200 written tokens."""

import json

import pytest

from earmark.digest import canonical
from earmark.metering import LlmMeter
from tests.integrations.provider import CHAT_USAGE, MESSAGES_USAGE, RESPONSES_USAGE
from tests.metering.helpers import (
    CEILING,
    CHAT,
    CLAUDE,
    CONVERSE,
    GPT,
    JSON,
    MESSAGES,
    NOVA,
    RESPONSES,
    call,
    cost,
    outcome,
)

PLAIN = {"prompt_tokens": 1000, "completion_tokens": 200}


def answered(made, answer, status=200, headers=JSON):
    content = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
    return made.answered(status, headers, content)


def test_the_users_prices_and_names_win_over_the_answers_model():
    meter = LlmMeter(prices={"ours": {"input_mtok": "1", "output_mtok": 2}, "gpt-4o-mini": GPT})

    assert cost(CHAT, {"model": "ours"}, meter, model=GPT) == 1000 + 200 * 2
    assert cost(CHAT, {"model": "gpt-4o-mini"}, meter) == 4000


def test_the_bill_follows_the_model_and_tier_that_served_the_call():
    priority = 600 * 4.25 + 400 * 2.125 + 200 * 17

    assert cost(CHAT, model="gpt-4o-mini-2024-07-18") == 90 + 30 + 120
    assert cost(CHAT, model="not-in-the-tables") == 4000
    assert cost(CHAT, service_tier="priority") == priority
    assert cost(CHAT, {"at": "x.openai.azure.com"}, service_tier="priority") == priority
    assert cost(CHAT, {"service_tier": "priority"}, service_tier="default") == 4000
    assert cost(MESSAGES, {"speed": "fast"}, usage=MESSAGES_USAGE | {"speed": "standard"}) == 1640
    assert cost(MESSAGES, {"speed": "fast"}, usage=MESSAGES_USAGE | {"speed": "fast"}) == CEILING


def test_a_region_adds_a_tenth_to_tokens_and_nothing_to_searches():
    in_the_us = {"inference_geo": "us", "server_tool_use": {"web_search_requests": 1}}
    europe = {"at": "eu.api.openai.com"}

    assert cost(MESSAGES, usage=MESSAGES_USAGE | in_the_us) == 1804 + 10_000
    assert cost(CHAT, europe | {"model": "gpt-5.5"}) == (3000 + 200 + 6000) * 11 // 10
    assert cost(CHAT, europe) == 4000


def test_cache_writes_are_billed_by_their_lifetime():
    written = {"ephemeral_5m_input_tokens": 100, "ephemeral_1h_input_tokens": 200}
    claude = MESSAGES_USAGE | {"cache_creation_input_tokens": 300, "cache_creation": written}
    details = {"cache_write_tokens": 1000, "cache_write_tokens_details": {"ttl_12h_tokens": 400}}
    gpt = RESPONSES_USAGE | {"input_tokens_details": details}

    assert cost(MESSAGES, usage=claude) == 1640 + 125 + 400
    assert cost(RESPONSES, {"model": "gpt-6.2-sol"}, usage=gpt) == 600 * 2.5 + 400 * 4 + 2000


@pytest.mark.parametrize(
    ("changes", "amount"),
    [
        ({"usage": PLAIN | {"total_tokens": 1700}}, 2500 + 7000),
        ({"usage": PLAIN | {"completion_tokens_details": {"reasoning_tokens": 500}}}, 2500 + 7000),
        ({"usage": PLAIN | {"completion_tokens_details": {"reasoning_tokens": 50}}}, 2500 + 2000),
        ({"usage": PLAIN | {"prompt_cache_hit_tokens": 400}}, 4000),
        ({"usage": None, "x_vendor": {"usage": CHAT_USAGE}}, 4000),
        ({"usage": PLAIN | {"cost": 0.0123}}, 12_300),
        ({"usage": PLAIN | {"cost": {"total_cost": 0.0123}}}, 12_300),
        ({"usage": PLAIN | {"cost_in_usd_ticks": 123_000_000}}, 12_300),
        ({"usage": PLAIN | {"cost": 0, "is_byok": False}}, 0),
        ({"usage": PLAIN | {"cost": 0}}, 4500),
        ({"usage": PLAIN | {"cost": -1}}, 4500),
        ({"usage": PLAIN | {"cost": 0, "is_byok": True}}, 4500),
    ],
)
def test_the_dialects_of_usage(changes, amount):
    assert cost(CHAT, **changes) == amount


def test_with_the_customers_own_key_both_the_fee_and_the_upstream_cost_count():
    stated = {"cost": 0.001, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.02}}

    assert cost(CHAT, usage=PLAIN | stated) == 21_000


def test_tools_are_billed_by_what_they_did():
    def ran(*output, tool="web_search", **changes):
        return outcome(RESPONSES, {"tools": [{"type": tool}]}, output=list(output), **changes)

    search, page = (
        {"type": "web_search_call", "action": {"type": t}} for t in ("search", "open_page")
    )
    drawn = {"type": "image_generation_call"}
    image_usage = {"image_gen": {"input_tokens": 100, "output_tokens": 1000}}
    code = {"tools": [{"type": "code_execution_20260120"}]}

    assert ran(search, page, search, search | {"status": "failed"}).amount == 4000 + 20_000
    assert ran({"type": "file_search_call"}, tool="file_search").amount == 4000 + 2500
    assert ran({"type": "code_interpreter_call"}, tool="code_interpreter").amount == 4000 + 30_000
    assert ran(drawn, tool="image_generation", tool_usage=image_usage).amount == 4000 + 41_000
    assert ran(tool="image_generation").amount == 4000
    assert (cost(MESSAGES, code), cost(MESSAGES, code, container={"id": "c"})) == (1640, 5840)
    unpriced = ran(drawn, tool="image_generation")
    assert (unpriced.amount, unpriced.evidence["unpricedFees"]) == (CEILING, True)


def test_iterations_are_billed_by_their_own_models_and_declined_ones_not_at_all():
    other = {"model": "claude-opus-4-5", "input_tokens": 100, "output_tokens": 10}
    helped = [
        {"type": "message", **MESSAGES_USAGE},
        {"type": "compaction", "input_tokens": 5000, "output_tokens": 100},
        {"type": "advisor_message", **other},
    ]
    declined = {"type": "message", "model": CLAUDE, "input_tokens": 100, "output_tokens": 0}
    fallback = {"type": "fallback_message", **other}

    def billed(*steps, **changes):
        return cost(MESSAGES, usage=MESSAGES_USAGE | {"iterations": steps}, **changes)

    assert billed(*helped) == 1640 + 5500 + 750
    assert billed(declined, fallback, model=other["model"]) == 750
    assert billed(declined | {"output_tokens": 20}, fallback, model=other["model"]) == 200 + 750
    assert cost(MESSAGES, stop_reason="refusal", usage=MESSAGES_USAGE | {"output_tokens": 0}) == 0
    assert cost(MESSAGES, stop_reason="refusal") == 1640


def test_bedrock_counts_its_cache_and_tiers():
    usage = {"inputTokens": 600, "cacheReadInputTokens": 400, "outputTokens": 200}
    standard = 600 * 0.8 + 400 * 0.2 + 200 * 3.2
    llama = call("/model/us.meta.llama3-3-70b-instruct-v1%3A0/invoke", prompt="Hi")
    counted = {
        "x-amzn-bedrock-input-token-count": "900",
        "x-amzn-bedrock-output-token-count": "100",
    }

    assert answered(call(CONVERSE), {"usage": usage}).amount == standard
    priority = {"usage": usage, "serviceTier": {"type": "priority"}}
    assert answered(call(CONVERSE), priority).amount == standard * 1.75
    flex = {"x-amzn-bedrock-service-tier": "flex"}
    assert answered(call(f"{NOVA}/invoke"), {"usage": usage}, 200, flex).amount == standard / 2
    assert answered(llama, {"generation": "Hello"}, 200, counted).amount == 720


@pytest.mark.parametrize(
    "usage",
    [
        None,
        {},
        "many",
        {"prompt_tokens": 0, "completion_tokens": 0},
        {"prompt_tokens": 5},
        {"prompt_tokens": -5, "completion_tokens": 1},
        {"prompt_tokens": "5", "completion_tokens": 1},
        {"prompt_tokens": 10**20, "completion_tokens": 1},
        CHAT_USAGE | {"prompt_tokens": 10},
    ],
)
def test_usage_that_makes_no_sense_keeps_the_hold_open(usage):
    found = outcome(CHAT, usage=usage)

    assert (found.effect, found.amount, found.evidence["responseId"]) == (
        "unknown",
        None,
        "chatcmpl-1",
    )


SERVER_ERROR = {"error": {"type": "server_error", "message": "Your prompt: secret"}}


@pytest.mark.parametrize(
    ("path", "status", "answer", "effect"),
    [
        *((CHAT, status, b"", "none") for status in (307, 400, 401, 429, 529)),
        *((CHAT, status, SERVER_ERROR, "unknown") for status in (408, 499, 502, 504)),
        (CHAT, 500, SERVER_ERROR, "occurred"),
        (CHAT, 500, b"<html>Internal error</html>", "unknown"),
        (CHAT, 500, {"message": "Internal server error"}, "unknown"),
        (CHAT, 503, [{"error": {"code": 503, "status": "UNAVAILABLE"}}], "none"),
        (CHAT, 200, {"error": {"code": 429, "message": "Provider returned error"}}, "none"),
        (CHAT, 200, {"error": {"code": 504}}, "unknown"),
        (RESPONSES, 200, {"status": "failed", **SERVER_ERROR}, "occurred"),
        (CONVERSE, 500, {"message": "It failed."}, "occurred"),
        (CONVERSE, 503, {"message": "Try again."}, "none"),
    ],
)
def test_an_error_is_nothing_the_inputs_cost_or_an_open_hold(path, status, answer, effect):
    found = answered(call(path), answer, status)

    assert found.effect == effect
    assert 0 < found.amount < 100 if effect == "occurred" else found.amount is None
    assert "secret" not in str(found.evidence)


def test_the_evidence_fits_whatever_the_provider_sends():
    name = "m" * 300
    details = {"cached_tokens": 2**30, "cache_write_tokens": 2**30, "audio_tokens": 2**30}
    details["cache_write_tokens_details"] = {"ttl_12h_tokens": 2**30}
    usage = {"prompt_tokens": 2**39, "completion_tokens": 2**39, "prompt_tokens_details": details}
    usage["completion_tokens_details"] = {"reasoning_tokens": 2**30, "audio_tokens": 2**30}

    for response_id in ("r" * 5000, "\N{WATER WAVE}" * 500, '"\\' * 500):
        found = outcome(CHAT, {"model": name, "unit": "tokens"}, usage=usage, id=response_id)
        assert found.amount == 2**40
        assert len(canonical(found.evidence)) < 800
