"""The demo's story of one agent hiring another through the gateway."""

import json
import threading
import uuid
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from earmark.client.amounts import format_amount

if TYPE_CHECKING:
    from earmark.local import Stack
    from earmark.local.server import HttpRequest, HttpResponse

CALLS = 5
_PRICE = "0.50 USD"


class Translator:
    """An A2A agent that knows nothing of Earmark. It counts its runs."""

    def __init__(self) -> None:
        self.runs: list[str] = []

    def __call__(self, request: HttpRequest) -> HttpResponse:
        from earmark.local.server import HttpResponse

        if request.method == "GET":
            return HttpResponse(200, json.dumps({"name": "translator"}).encode())
        self.runs.append(task_id := str(uuid.uuid4()))
        task = {
            "id": task_id,
            "status": {"state": "TASK_STATE_COMPLETED"},
            "artifacts": [{"artifactId": "reply", "parts": [{"text": "Bonjour"}]}],
            "metadata": {"cost": {"cost_usd": 0.31}},
        }
        answer = {"jsonrpc": "2.0", "id": json.loads(request.body)["id"], "result": {"task": task}}
        return HttpResponse(200, json.dumps(answer).encode())


def story(stack: Stack, say: Callable[[str], None]) -> bool:
    """Needs a stack that serves the gateway."""
    from earmark import Client
    from earmark.local.server import Server

    agent = Translator()
    with Server() as server, Client(stack.url, stack.admin_key) as admin:
        server.start(agent)
        try:
            admin.create_budget("hiring", _PRICE)
            admin.put_upstream("translator", server.url, ceiling=_PRICE, fallback_price="10 USD")
            secret = admin.create_key("planner", "agent", "hiring").secret
            say(f"An A2A agent is behind the gateway, which holds {_PRICE} for each call to it.")
            say(f"The caller's budget is {_PRICE}. It sends {CALLS} messages at once.")
            answers = _hire_at_once(f"{stack.gateway_url}/a2a/translator", secret)
        finally:
            server.shutdown()
        stack.settled()
        budget = admin.budget("hiring")
        turns = [t for run in agent.runs for trace in admin.traces(run) for t in trace.turns]

    codes = Counter(a["error"]["message"].partition(":")[0] for a in answers if "error" in a)
    denied = ", ".join(f"{count} {code}" for code, count in codes.items()) or "none"
    answered = CALLS - codes.total()
    say(f"Answered: {answered}. Denied: {denied}. Runs of the agent: {len(agent.runs)}.")
    for turn in turns:
        say(f"The run cost {format_amount(turn.cost or 0, budget.unit)} (tier {turn.tier}).")
    consumed, held = (format_amount(n, budget.unit) for n in (budget.consumed, budget.reserved))
    say(f"The budget shows {consumed} consumed and {held} held.")
    return (
        len(agent.runs) == 1
        and codes == {"over_limit": CALLS - 1}
        and ([turn.cost for turn in turns], budget.reserved) == ([budget.consumed], 0)
    )


def _hire_at_once(url: str, secret: str) -> list[Any]:
    import httpx2

    together = threading.Barrier(CALLS)
    headers = {"Authorization": f"Bearer {secret}", "A2A-Version": "1.0"}

    def hire(number: int) -> Any:
        message = {"messageId": f"job-{number}", "role": "ROLE_USER", "parts": [{"text": "Hello"}]}
        call = {"jsonrpc": "2.0", "id": number, "method": "SendMessage"}
        together.wait()
        return http.post(url, json=call | {"params": {"message": message}}).json()

    with (
        httpx2.Client(headers=headers, trust_env=False, timeout=30) as http,
        ThreadPoolExecutor(CALLS) as pool,
    ):
        return list(pool.map(hire, range(CALLS)))
