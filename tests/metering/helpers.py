"""Requests and answers for the metering. Nothing is sent to these URLs. Amounts are in USD/6."""

import json

from earmark.metering import LlmCall, LlmMeter
from tests.integrations import provider

GPT, CLAUDE = "gpt-4o", "claude-haiku-4-5"
HELLO = [{"role": "user", "content": "Say hello"}]
CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"
EMBEDDINGS = "/v1/embeddings"
NOVA = "/model/us.amazon.nova-pro-v1%3A0"
CONVERSE = f"{NOVA}/converse"
BODIES = {
    CHAT: {"model": GPT, "messages": HELLO, "max_tokens": 500, "service_tier": "default"},
    RESPONSES: {"model": GPT, "input": "Hi", "max_output_tokens": 500, "service_tier": "default"},
    MESSAGES: {"model": CLAUDE, "messages": HELLO, "max_tokens": 500},
    EMBEDDINGS: {"model": "text-embedding-3-small", "input": "Hi"},
    CONVERSE: {"messages": [{"role": "user", "content": [{"text": "Hi"}]}]},
}
CEILING = 500_000
JSON = {"content-type": "application/json"}
EVENTS = {"content-type": "text/event-stream"}
FRAMES = {"content-type": "application/vnd.amazon.eventstream"}


def body(path, **changes):
    merged = BODIES.get(path, {}) | changes
    return json.dumps({name: value for name, value in merged.items() if value is not ...}).encode()


def quote(path, ceiling=None, meter=None, at="127.0.0.1", unit="USD/6", headers=(), **changes):
    """A change to `...` leaves that member out."""
    url, content = f"https://{at}{path}", body(path, **changes)
    return (meter or LlmMeter()).quote(url, content, dict(headers), unit=unit, ceiling=ceiling)


def call(path, cap=None, meter=None, **asked):
    meter = meter or LlmMeter()
    return LlmCall(meter, quote(path, CEILING, meter, **asked), cap)


def outcome(path, asked=None, meter=None, **changes):
    """Of the loopback provider's usual answer, with `changes`."""
    made = call(path, meter=meter, **asked or {})
    answer = provider.FORMATS[path]({"model": made.quote.model.name}, changes)
    return made.answered(200, JSON, json.dumps(answer).encode())


def cost(path, asked=None, meter=None, **changes):
    return outcome(path, asked, meter, **changes).amount


def said(*parts):
    return [{"role": "user", "content": list(parts)}]
