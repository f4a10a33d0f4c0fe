"""The demo's story of an agent in a loop, whose LLM calls go through the proxy."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING

from earmark.units import format_amount

if TYPE_CHECKING:
    from earmark.local import Stack
    from earmark.local.server import HttpRequest, HttpResponse

_LIMIT = "1 USD"
_MOST_CALLS = 50
_PROVIDER_KEY = "sk-known-only-to-the-gateway"
_MODEL = "wordy"
_PRICES = {_MODEL: {"input_mtok": 2, "output_mtok": 20}}


class Wordy:
    """An LLM provider that always writes as much as it may. It notes each call's key."""

    def __init__(self) -> None:
        self.keys: list[str] = []

    def __call__(self, request: HttpRequest) -> HttpResponse:
        from earmark.local.server import HttpResponse

        self.keys.append(request.headers["authorization"].removeprefix("Bearer "))
        asked = json.loads(request.body)
        cap = asked.get("max_completion_tokens") or asked.get("max_tokens") or 1_000_000
        answer = {
            "model": _MODEL,
            "choices": [{"message": {"content": "Let me try again."}, "finish_reason": "length"}],
            "usage": {"prompt_tokens": 20, "completion_tokens": cap},
        }
        return HttpResponse(200, json.dumps(answer).encode())


def story(stack: Stack, say: Callable[[str], None]) -> bool:
    """Needs a stack that serves the gateway."""
    import httpx2

    from earmark import Client
    from earmark.local.server import Server

    provider = Wordy()
    with Server() as server, Client(stack.url, stack.admin_key) as admin:
        server.start(provider)
        admin.create_budget("coding", _LIMIT)
        admin.put_llm_upstream(
            _MODEL, "demo", url=server.url, credential=_PROVIDER_KEY, prices=_PRICES
        )
        secret = admin.create_key("coder", "agent", "coding").secret
        say(f"An agent has a budget of {_LIMIT}, and only the proxy's base URL and an Earmark key.")
        say("It loops, sets no output cap, and its model writes as much as it may.")
        url = f"{stack.gateway_url}/llm/{_MODEL}/chat/completions"
        asked = {"model": _MODEL, "messages": [{"role": "user", "content": "Fix the build."}]}
        caps: list[int] = []
        try:
            with httpx2.Client(
                headers={"Authorization": f"Bearer {secret}"}, trust_env=False, timeout=30
            ) as http:
                while (answer := http.post(url, json=asked)).is_success and len(caps) < _MOST_CALLS:
                    caps.append(answer.json()["usage"]["completion_tokens"])
        finally:
            server.shutdown()
        stack.settled()
        budget = admin.budget("coding")

    code = answer.json().get("error", {}).get("code")
    say(f"The proxy caps its answers at {'; '.join(f'{cap:,}' for cap in caps)} tokens.")
    say(
        f"Then it is refused: {answer.status_code} {code}. "
        f"Calls that reached the provider: {len(provider.keys)}."
    )
    consumed, held = (format_amount(n, budget.unit) for n in (budget.consumed, budget.reserved))
    say(f"The budget shows {consumed} consumed and {held} held.")
    return (
        code == "over_limit"
        and provider.keys == [_PROVIDER_KEY] * len(caps)
        and 0 < budget.consumed <= budget.limit
        and budget.reserved == 0
    )
