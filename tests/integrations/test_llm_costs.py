"""Holds and bills, worked out by hand from the providers' prices. Amounts are in USD/6."""

import json
import random

import httpx2
import pytest
from anthropic.types.message_create_params import MessageCreateParamsBase
from openai.types.chat.completion_create_params import CompletionCreateParamsBase
from openai.types.responses.response_create_params import ResponseCreateParamsBase

from earmark.integrations.llm.apis import Api, api_of, is_free
from earmark.integrations.llm.events import Tap
from earmark.integrations.llm.inspection import PLAIN_FIELDS
from earmark.integrations.llm.output_caps import OUTPUT_CAPS
from earmark.integrations.llm.quotes import Quoter, Refusal
from earmark.integrations.llm.usage import bill
from earmark.pricing.prices import Unpriced, find_price, find_provider, own_price
from tests.integrations import provider as formats
from tests.integrations.helpers import CLAUDE, GPT, HELLO

CHAT, RESPONSES, MESSAGES = Api.CHAT, Api.RESPONSES, Api.MESSAGES
BODIES = {
    CHAT: {"model": GPT, "messages": HELLO, "max_tokens": 500, "service_tier": "default"},
    RESPONSES: {"model": GPT, "input": "Hi", "max_output_tokens": 500, "service_tier": "default"},
    MESSAGES: {"model": CLAUDE, "messages": HELLO, "max_tokens": 500},
}
WRITERS = {CHAT: formats.chat, RESPONSES: formats.responses, MESSAGES: formats.messages}
CEILING = 500_000


def quote(api, ceiling=None, prices=None, at="http://127.0.0.1", **changes):
    """Only builds the request: nothing is sent."""
    request = httpx2.Request("POST", at + api.value, json=BODIES[api] | changes)
    return Quoter(ceiling, None, prices or {}).quote(request, api, "USD/6")


def most_read(api, **changes):
    return len(json.dumps(BODIES[api] | changes, separators=(",", ":"))) + 64


def cost(api, asked=None, prices=None, **changes):
    quoted = quote(api, CEILING, prices, **asked or {})
    return bill(quoted, WRITERS[api](BODIES[api] | (asked or {}), changes)).amount


def said(*parts):
    return [{"role": "user", "content": list(parts)}]


@pytest.mark.parametrize(
    ("api", "changes", "input_rate", "output"),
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
        (RESPONSES, {"max_output_tokens": None, "model": "gpt-5"}, 1.25, 128_000 * 10),
        (MESSAGES, {}, 1, 500 * 5),
        (MESSAGES, {"cache_control": {"type": "ephemeral"}}, 1.25, 500 * 5),
        (MESSAGES, {"cache_control": {"type": "ephemeral", "ttl": "1h"}}, 2, 500 * 5),
        (MESSAGES, {"model": "claude-sonnet-4-5", "system": "x" * 200_000}, 6, 500 * 22.5),
    ],
)
def test_the_hold_is_the_worst_case(api, changes, input_rate, output):
    assert 0 <= quote(api, **changes).hold - most_read(api, **changes) * input_rate - output < 1


def test_the_hold_covers_any_usage_within_the_requests_bounds():
    chance = random.Random(7)
    checked = 0
    for model in find_provider("anthropic").models:
        changes = {"model": model.id, "system": "x" * chance.choice([10, 150_000, 300_000])}
        changes["cache_control"] = {"type": "ephemeral", "ttl": "1h"}
        if not model.is_match(model.id):
            continue
        quoted, read = quote(MESSAGES, **changes), most_read(MESSAGES, **changes)
        for written in (0, read, chance.randrange(read)):
            usage = {
                "input_tokens": read - written,
                "cache_creation_input_tokens": written,
                "cache_creation": {"ephemeral_1h_input_tokens": written},
                "output_tokens": 500,
            }
            assert 0 < bill(quoted, {"usage": usage}).amount <= quoted.hold
            checked += 1
    assert checked > 50


def test_the_instructions_that_a_provider_adds_for_tools_are_held_too():
    tools = [{"name": "bash", "type": "bash_20250124"}]

    assert quote(MESSAGES, tools=tools).hold - quote(MESSAGES).hold > 3000


IMAGE = {"type": "image", "source": {"type": "file", "file_id": "file_1"}}


@pytest.mark.parametrize(
    ("api", "changes", "cause"),
    [
        (CHAT, {"messages": said({"type": "image_url", "image_url": {}})}, "a file input"),
        (CHAT, {"messages": said({"type": "file", "file": {}})}, "a file input"),
        (CHAT, {"messages": [{"role": "assistant", "audio": {"id": "a"}}]}, "stored context"),
        (CHAT, {"web_search_options": {}}, "web_search_options"),
        (CHAT, {"model": "gpt-4o-search-preview"}, "a model that searches"),
        (CHAT, {"modalities": ["text", "audio"]}, "not text"),
        (CHAT, {"service_tier": "ultrafast"}, "no known price"),
        (CHAT, {"model": "gpt-5.5-cyber", "max_tokens": None}, "limit is not known"),
        (CHAT, {"added_next_year": 0}, "added_next_year"),
        (RESPONSES, {"previous_response_id": "resp_0"}, "stored context"),
        (RESPONSES, {"conversation": "conv_0"}, "stored context"),
        (RESPONSES, {"prompt": {"id": "pmpt_0"}}, "stored context"),
        (RESPONSES, {"input": [{"id": "msg_0"}]}, "item_reference"),
        (RESPONSES, {"input": [{"type": "reasoning", "id": "rs_0"}]}, "stored context"),
        (RESPONSES, {"input": said({"type": "input_file", "file_id": "f"})}, "a file input"),
        (
            RESPONSES,
            {"input": [{"type": "function_call_output", "output": [{"type": "input_image"}]}]},
            "a file input",
        ),
        (RESPONSES, {"tools": [{"type": "web_search"}]}, "web_search"),
        (RESPONSES, {"background": True}, "background"),
        (RESPONSES, {"reasoning": {"mode": "pro"}}, "several times"),
        (MESSAGES, {"messages": said(IMAGE)}, "a file input"),
        (MESSAGES, {"messages": said({"type": "tool_result", "content": [IMAGE]})}, "a file"),
        (MESSAGES, {"messages": said({**IMAGE, "type": "document"})}, "a file input"),
        (MESSAGES, {"messages": said({"type": "container_upload"})}, "container_upload"),
        (MESSAGES, {"tools": [{"type": "web_search_20250305"}]}, "web_search"),
        (MESSAGES, {"mcp_servers": [{"type": "url"}]}, "mcp_servers"),
        (MESSAGES, {"speed": "fast"}, "no known price"),
    ],
)
def test_what_cannot_be_bounded_needs_a_ceiling(api, changes, cause):
    with pytest.raises(Refusal, match=cause):
        quote(api, **changes)

    assert quote(api, "0.50 USD", **changes).hold == CEILING


def test_an_agents_own_tools_and_their_results_need_no_ceiling():
    schema = {"type": "object", "properties": {"image": {"type": "file"}}}
    call = {"type": "tool_use", "id": "1", "name": "f", "input": {"type": "image"}}
    result = {"type": "tool_result", "content": [{"type": "text", "text": "ok"}]}
    items = [
        {"type": "reasoning", "id": "rs_1", "encrypted_content": "abc"},
        {"type": "function_call", "arguments": "{}"},
        {"type": "function_call_output", "output": "ok"},
    ]
    function = {"type": "function", "parameters": schema}

    quotes = [
        quote(CHAT, tools=[function], messages=[{"role": "assistant", "content": None}]),
        quote(RESPONSES, tools=[function], input=items, background=False, conversation=None),
        quote(MESSAGES, tools=[{"input_schema": schema}], messages=said(call, result)),
    ]

    assert all(0 < each.hold < 10_000 for each in quotes)


def test_a_ceiling_never_lowers_what_is_known():
    assert quote(RESPONSES, 1, conversation="conv_0").hold > 500 * 10


@pytest.mark.parametrize(
    ("api", "parameters", "unbounded"),
    [
        (CHAT, CompletionCreateParamsBase, "audio web_search_options"),
        (
            RESPONSES,
            ResponseCreateParamsBase,
            "background background_options context_management conversation image prompt "
            "previous_response_id",
        ),
        # The last two travel as headers.
        (MESSAGES, MessageCreateParamsBase, "container user_profile_id workspace_id"),
    ],
)
def test_every_option_of_the_sdks_has_been_judged(api, parameters, unbounded):
    assert parameters.__annotations__.keys() - PLAIN_FIELDS[api] == set(unbounded.split())


@pytest.mark.parametrize(
    "changes", [{"n": -1}, {"max_tokens": "5"}, {"messages": "hi"}, {"model": None}, {"n": 1.5}]
)
def test_a_malformed_request_is_refused(changes):
    with pytest.raises(Refusal, match="not in the format"):
        quote(CHAT, CEILING, **changes)


def test_endpoints_are_told_apart():
    def free(method, path, **headers):
        return is_free(httpx2.Request(method, f"http://127.0.0.1{path}", headers=headers))

    assert api_of("/openai/deployments/prod/chat/completions") is CHAT
    assert api_of("/v1/threads/thread_1/messages") is None
    assert free("GET", "/v1/responses/resp_1")
    assert free("POST", "/v1/files")
    assert not free("POST", "/v1/vector_stores/vs_1/files")
    assert not free("GET", "/v1/realtime", upgrade="websocket")


def test_the_url_chooses_the_provider_and_its_way_of_reporting_usage():
    quoted = quote(CHAT, at="https://api.deepseek.com", model="deepseek-chat")
    usage = {"prompt_tokens": 1000, "completion_tokens": 10}

    assert quoted.resource == "llm:deepseek/deepseek-chat"
    assert bill(quoted, {"usage": usage}).amount > 0


def test_a_model_that_the_tables_lack_can_be_given_a_price():
    prices = {"ours": {"input_mtok": "1", "output_mtok": 2}, "prod": GPT}

    assert cost(CHAT, {"model": "ours"}, prices, model=GPT) == 1000 + 200 * 2
    assert cost(CHAT, {"model": "prod"}, prices) == 4000


def test_the_bill_follows_the_model_and_tier_that_served_the_call():
    assert cost(CHAT, model="gpt-4o-mini-2024-07-18") == 90 + 30 + 120
    assert cost(CHAT, model="not-in-the-tables") == 4000
    assert cost(CHAT, service_tier="priority") == 600 * 4.25 + 400 * 2.125 + 200 * 17
    assert cost(CHAT, {"service_tier": "priority"}, service_tier="default") == 4000


def test_cache_writes_are_billed_by_their_lifetime():
    written = {"ephemeral_5m_input_tokens": 100, "ephemeral_1h_input_tokens": 200}
    usage = formats.MESSAGES_USAGE | {"cache_creation_input_tokens": 300, "cache_creation": written}

    assert cost(MESSAGES, usage=usage) == 1640 + 125 + 400


def test_searches_are_billed_and_fees_with_no_price_count_as_the_ceiling():
    searched = formats.MESSAGES_USAGE | {"server_tool_use": {"web_search_requests": 2}}
    search, code = ({"tools": [{"type": t}]} for t in ("web_search_1", "code_execution_1"))
    audio = formats.CHAT_USAGE | {"completion_tokens_details": {"audio_tokens": 100}}

    assert cost(MESSAGES, search, usage=searched) == 1640 + 20_000
    assert cost(RESPONSES, output=[{"type": "web_search_call"}] * 2) == 4000 + 20_000
    assert cost(RESPONSES, output=[{"type": "function_call"}]) == 4000
    assert cost(RESPONSES, output=[{"type": "image_generation_call"}]) == CEILING
    assert cost(MESSAGES, code) == CEILING
    assert cost(CHAT, {"web_search_options": {}}) == CEILING
    assert cost(CHAT, usage=audio) == CEILING


def test_iterations_that_the_totals_leave_out_are_billed():
    advice = {"model": "claude-opus-4-5", "input_tokens": 100, "output_tokens": 10}
    steps = [
        {"type": "message", **formats.MESSAGES_USAGE},
        {"type": "compaction", "input_tokens": 5000, "output_tokens": 100},
        {"type": "advisor_message", **advice},
    ]

    assert cost(MESSAGES, usage=formats.MESSAGES_USAGE | {"iterations": steps}) == 1640 + 5500 + 750


@pytest.mark.parametrize(
    "usage",
    [
        None,
        {},
        {"prompt_tokens": 0, "completion_tokens": 0},
        {"prompt_tokens": -5, "completion_tokens": 1},
        {"prompt_tokens": "5", "completion_tokens": 1},
        formats.CHAT_USAGE | {"prompt_tokens": 10},
    ],
)
def test_usage_that_makes_no_sense_gives_no_bill(usage):
    assert bill(quote(CHAT), {"usage": usage}) is None


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize(("api", "amount"), [(CHAT, 4000), (RESPONSES, 4000), (MESSAGES, 1640)])
def test_a_stream_reads_the_same_however_it_is_split(api, amount, newline):
    request = BODIES[api] | {"stream": True, "stream_options": {"include_usage": True}}
    words = ['"usage":{"prompt_tokens":1}', "\ndata: [DONE]\n", "overloaded é"]
    whole = b"".join(WRITERS[api](request, {}, words)).replace(b"\n", newline)
    chance = random.Random(7)

    for longest in (1, 7, 100, 300, 10_000):
        tap, passed, position = Tap(api, hide_usage=False), b"", 0
        while position < len(whole):
            size = chance.randint(1, longest)
            passed += tap.feed(whole[position : position + size])
            position += size
        assert passed + tap.rest() == whole
        assert (tap.final, tap.overloaded) == (True, False)
        assert bill(quote(api), tap.answer).amount == amount


def test_running_totals_are_passed_on_and_final_only_at_the_end():
    tap = Tap(CHAT, hide_usage=True)

    for written in (1, 200):
        usage = formats.CHAT_USAGE | {"completion_tokens": written}
        chunk = formats.event({"choices": [{"index": 0}], "usage": usage}, named=False)
        assert (tap.feed(chunk), tap.final) == (chunk, False)
    tap.feed(b"data: [DONE]\n\n")

    assert (tap.final, bill(quote(CHAT), tap.answer).amount) == (True, 4000)


def test_every_output_cap_is_for_a_model_in_the_tables():
    assert OUTPUT_CAPS.keys() <= {model.id for model in find_provider("openai").models}


@pytest.mark.parametrize(
    ("unit", "amount"), [("USD/9", 150), ("USD/6", 1), ("USD", 1), ("USD/0", 1), ("tokens", 1)]
)
def test_prices_are_exact_and_rounded_up(unit, amount):
    assert find_price("openai", "gpt-4o-mini").cost({"input_tokens": 1}, unit) == amount


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: find_price("nobody", GPT), "no provider"),
        (lambda: find_price("openai", "no-such-model"), "no price"),
        (lambda: find_price("openai", "omni-moderation-latest"), "zero or missing"),
        (lambda: find_price("openai", "text-embedding-3-small"), "output tokens"),
        (lambda: find_price("openai", GPT).cost({"input_tokens": 1}, "GBP"), "not converted"),
        (lambda: own_price("m", {"input_mtok": "0", "output_mtok": "1"}), "zero or missing"),
        (lambda: own_price("m", {"input_mtok": "-1", "output_mtok": "1"}), "must be dollars"),
        (lambda: own_price("m", {"input_mtok": "$1", "output_mtok": "1"}), "must be dollars"),
        (lambda: own_price("m", {"input": "1"}), "not a rate"),
    ],
)
def test_what_has_no_price_is_refused(call, cause):
    with pytest.raises(Unpriced, match=cause):
        call()
