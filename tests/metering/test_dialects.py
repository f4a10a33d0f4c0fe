"""What compatible providers and newer SDKs send, through the official SDKs where they can."""

import json

import anthropic
import httpx2
import openai
import pytest

from earmark.metering import CallRefused, LlmCall, LlmMeter, is_free
from tests.integrations.provider import event
from tests.metering.helpers import (
    CHAT,
    CLAUDE,
    EVENTS,
    GPT,
    HELLO,
    JSON,
    MESSAGES,
    RESPONSES,
    call,
    cost,
    outcome,
    quote,
    said,
)

GEMINI = {"at": "generativelanguage.googleapis.com", "model": "gemini-2.5-flash"}
OPENROUTER = {"at": "openrouter.ai/api", "model": "openai/gpt-4o"}


def quoted_by_sdk(path, **options):
    """The quote for the very bytes that an SDK would send. Nothing leaves the process."""
    sent = []

    def keep(request):
        sent.append(request)
        return httpx2.Response(200, json={})

    with httpx2.Client(transport=httpx2.MockTransport(keep)) as http:
        settings = {"api_key": "test", "base_url": "http://127.0.0.1", "http_client": http}
        if path == MESSAGES:
            asked = {"model": CLAUDE, "messages": HELLO, "max_tokens": 500}
            create = anthropic.Anthropic(**settings).messages.create
        elif path == CHAT:
            asked = {"model": GPT, "messages": HELLO}
            create = openai.OpenAI(**settings).chat.completions.create
        else:
            asked, create = (
                {"model": GPT, "input": "Hi"},
                openai.OpenAI(**settings).responses.create,
            )
        create(**asked | options)
    return LlmMeter().quote(str(sent[0].url), sent[0].content, {}, unit="USD/6")


def after_a_tool(block):
    return said({"type": "tool_result", "tool_use_id": "t", "content": [block]})


@pytest.mark.parametrize(
    ("path", "options"),
    [
        (CHAT, {"extra_body": {"prompt_cache_isolation_key": "a", "speculation": "def f"}}),
        (CHAT, {"extra_body": {"bad_words": ["no"], "truncate_prompt_tokens": 9, "num_ctx": 9}}),
        (CHAT, {"extra_body": {"search_parameters": {"mode": "off"}, "min_completion_tokens": 1}}),
        (CHAT, {"extra_body": {"plugins": [{"id": "file-parser", "pdf": {"engine": "native"}}]}}),
        (CHAT, {"service_tier": "standard_only"}),
        (CHAT, {"messages": said({"type": "document", "document": {"data": {"a": 1}}})}),
        (RESPONSES, {"extra_body": {"multi_agent": {"enabled": False}, "modalities": ["text"]}}),
        (RESPONSES, {"input": [{"type": "agent_message", "content": "Done"}]}),
        (MESSAGES, {"messages": after_a_tool({"type": "browser_state", "tabs": []})}),
        (MESSAGES, {"extra_body": {"session_id": "s", "user": "ann"}}),
    ],
)
def test_what_costs_only_its_bytes_is_held_as_text(path, options):
    assert quoted_by_sdk(path, **options).input.total < 400


@pytest.mark.parametrize(
    ("path", "extra"),
    [
        (CHAT, {"search_parameters": {"mode": "auto"}}),
        (CHAT, {"plugins": [{"id": "file-parser", "pdf": {"engine": "mistral-ocr"}}]}),
        (CHAT, {"extra_body": {"google": {"tools": [{"google_search": {}}]}}}),
        (RESPONSES, {"multi_agent": {"enabled": True}}),
        (RESPONSES, {"modalities": ["image"]}),
        (MESSAGES, {"plugins": [{"id": "web"}]}),
    ],
)
def test_the_same_options_are_refused_where_they_start_more_work(path, extra):
    with pytest.raises(CallRefused, match="cannot be known beforehand"):
        quoted_by_sdk(path, extra_body=extra)


def test_a_call_that_only_fills_claudes_cache_keeps_its_cap_of_zero():
    quoted = quoted_by_sdk(MESSAGES, max_tokens=0)

    assert (quoted.cap_path, quoted.worst_case < 300) == ((), True)


def test_a_cap_of_minus_one_is_no_cap():
    quoted = quoted_by_sdk(CHAT, max_tokens=-1, extra_body={"best_of": 3})

    assert json.loads(LlmCall(LlmMeter(), quoted, 4096).body)[quoted.cap_path[0]] == 4096
    assert quoted.per_token == 3 * quoted_by_sdk(CHAT).per_token


def test_claudes_cap_is_held_for_each_turn_around_its_own_tools():
    search = {"type": "web_search_20250305", "name": "web_search", "max_uses": 2}

    with_searches = quoted_by_sdk(MESSAGES, tools=[search])

    assert with_searches.per_token == 3 * quoted_by_sdk(MESSAGES).per_token


def test_geminis_cached_content_and_thinking_budget_are_allowed_for():
    google = {"cached_content": "cachedContents/a", "thinking_config": {"thinking_budget": 8000}}

    quoted = quote(CHAT, **GEMINI, extra_body={"google": google})

    assert (quoted.input.total > 1_000_000, quoted.needs.thinking_budget) == (True, 8000)


@pytest.mark.parametrize(
    ("usual", "other"),
    [
        (GEMINI, {"model": "models/gemini-2.5-flash"}),
        (GEMINI, {"model": "google/gemini-2.5-flash"}),
        (OPENROUTER, {"model": "openai/gpt-4o:nitro"}),
        (OPENROUTER, {"at": "eu.openrouter.ai/api"}),
        ({"at": "api.x.ai", "model": "grok-4"}, {"at": "us-east-1.api.x.ai"}),
        ({"at": "api.mistral.ai", "model": "codestral-latest"}, {"at": "codestral.mistral.ai"}),
    ],
)
def test_other_spellings_of_a_model_or_a_host_have_its_price(usual, other):
    expected, found = quote(CHAT, **usual), quote(CHAT, **usual | other)

    assert (found.model.provider, found.per_token) == (expected.model.provider, expected.per_token)


def test_a_model_without_a_price_is_refused_under_the_name_of_its_host():
    with pytest.raises(CallRefused, match=r"'llama3\.2' at localhost"):
        quote(CHAT, at="localhost:11434", model="llama3.2")


@pytest.mark.parametrize("path", ["/openai/files", "/v1/uploads", "/v1/uploads/u/parts"])
def test_uploads_are_free(path):
    assert is_free("POST", path)


@pytest.mark.parametrize(("prompt", "total"), [(1400, 1600), (1000, 1600), (100, 300)])
def test_claudes_cache_counts_once_whether_a_gateways_prompt_includes_it_or_not(prompt, total):
    usage = {"prompt_tokens": prompt, "completion_tokens": 200, "total_tokens": total}

    amount = cost(CHAT, {"model": CLAUDE}, usage=usage | {"cache_read_input_tokens": 400})

    assert amount == min(prompt, 1000) + 40 + 1000


def test_the_tier_may_be_named_in_the_usage():
    usage = {"prompt_tokens": 10, "completion_tokens": 10, "service_tier": "priority"}

    assert outcome(CHAT, usage=usage).evidence["tier"] == "priority"


def streamed(path, *events):
    stream = call(path, stream=True).stream(EVENTS)
    for each in events:
        stream.feed(each if isinstance(each, bytes) else event(each, named=path != CHAT))
    stream.rest()
    return stream.outcome()


def test_zeros_at_a_streams_end_do_not_erase_the_input():
    begun = {"model": CLAUDE, "usage": {"input_tokens": 1000, "output_tokens": 1}}
    usage = {"input_tokens": 0, "cache_read_input_tokens": 0, "output_tokens": 200}

    ended = streamed(
        MESSAGES,
        {"type": "message_start", "message": begun},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
    )

    assert ended.amount == 2000


@pytest.mark.parametrize(
    "error",
    [
        {"choices": [], "x_groq": {"error": "over_capacity"}},
        {"choices": [{"delta": {}, "finish_reason": "error", "error": {"code": 429}}]},
        b'{"error": {"message": "Slow down", "code": "rate_limit_exceeded"}}\n',
    ],
)
def test_a_refusal_in_a_stream_costs_nothing_wherever_it_is_put(error):
    assert streamed(CHAT, {"choices": [{"delta": {"content": ""}}]}, error).effect == "none"


@pytest.mark.parametrize(
    ("status", "kind", "effect"),
    [
        (503, "too_many_requests_error", "none"),
        (500, "server_error", "occurred"),
        (524, "server_error", "unknown"),
    ],
)
def test_an_error_that_is_the_whole_answer_is_the_providers_own(status, kind, effect):
    error = json.dumps({"message": "Sorry", "type": kind, "code": "busy"}).encode()

    assert call(CHAT).answered(status, JSON, error).effect == effect


@pytest.mark.parametrize(
    ("status", "kind", "text", "effect"),
    [
        (500, "text/plain", b"Internal Server Error", "occurred"),
        (500, "application/json", b'{"detail": "Internal Server Error"}', "occurred"),
        (500, "text/html", b"<h1>Error</h1>", "unknown"),
        (503, "application/json", b'{"statusCode": 503, "message": "Overloaded"}', "none"),
        (503, "text/plain", b"upstream reset", "unknown"),
    ],
)
def test_a_bare_error_keeps_its_hold_only_if_it_may_be_an_intermediarys(status, kind, text, effect):
    ended = call(CHAT).answered(status, {"content-type": kind}, text)

    assert (ended.effect, (ended.amount or 0) < 100) == (effect, True)


def test_usage_before_any_output_is_not_the_last_word():
    def chunk(written, *choices):
        return {"choices": choices, "usage": {"prompt_tokens": 1000, "completion_tokens": written}}

    assert streamed(CHAT, chunk(0), chunk(100, {"finish_reason": "stop"})).amount == 3500
    assert streamed(CHAT, chunk(0), b"data: [DONE]\n\n").amount == 2500


def test_a_responses_reasoning_may_be_counted_beside_its_output():
    usage = {"input_tokens": 1000, "output_tokens": 10}

    assert (
        cost(RESPONSES, usage=usage | {"output_tokens_details": {"reasoning_tokens": 90}}) == 3500
    )
