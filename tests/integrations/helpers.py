"""The official SDKs under a budget, and a network that can lose Earmark's replies."""

import asyncio
from contextlib import asynccontextmanager

import anthropic
import httpx2
import openai

from earmark.integrations.llm import AsyncBudgetTransport, BudgetTransport

BOTH = ("agent", "observer")
HELLO = [{"role": "user", "content": "Say hello"}]
GPT, CLAUDE = "gpt-4o", "claude-haiku-4-5"
STATUS_ERRORS = (openai.APIStatusError, anthropic.APIStatusError)


class Sdks:
    """Both SDKs on one HTTP client. `create` returns what the SDK does, awaitable or not."""

    def __init__(self, http, url, retries=0):
        is_async = isinstance(http, httpx2.AsyncClient)
        options = {"api_key": "test", "http_client": http, "max_retries": retries}
        self.http = http
        self.openai = (openai.AsyncOpenAI if is_async else openai.OpenAI)(
            base_url=f"{url}/v1", **options
        )
        self.anthropic = (anthropic.AsyncAnthropic if is_async else anthropic.Anthropic)(
            base_url=url, **options
        )

    def create(self, api, **options):
        if api == "chat":
            call = {"model": GPT, "messages": HELLO, "max_completion_tokens": 500}
            return self.openai.chat.completions.create(**call | options)
        if api == "responses":
            call = {"model": GPT, "input": "Say hello", "max_output_tokens": 500}
            return self.openai.responses.create(**call | options)
        call = {"model": CLAUDE, "messages": HELLO, "max_tokens": 500}
        return self.anthropic.messages.create(**call | options)


def guarded(box, budget, url, retries=0, client=None, **options):
    transport = BudgetTransport(client or box.client(*BOTH), budget, **options)
    return Sdks(box.enter_context(httpx2.Client(transport=transport)), url, retries)


@asynccontextmanager
async def async_guarded(box, budget, url, **options):
    async with box.async_client(*BOTH) as client:
        transport = AsyncBudgetTransport(client, budget, **options)
        async with httpx2.AsyncClient(transport=transport) as http:
            yield Sdks(http, url)


def text_of(api, answer):
    if api == "chat":
        return answer.choices[0].message.content
    return answer.output_text if api == "responses" else answer.content[0].text


def text_of_events(api, events):
    if api == "chat":
        return "".join(chunk.choices[0].delta.content or "" for chunk in events)
    if api == "responses":
        return "".join(event.delta for event in events if event.type.endswith(".delta"))
    return "".join(event.delta.text for event in events if event.type == "content_block_delta")


def ask(box, budget, url, api, stream, is_async):
    """The text of one answer."""

    async def awaiting():
        async with async_guarded(box, budget, url) as sdks:
            answer = await sdks.create(api, stream=stream)
            return [event async for event in answer] if stream else answer

    if is_async:
        answer = asyncio.run(awaiting())
    else:
        answer = guarded(box, budget, url).create(api, stream=stream)
    return (text_of_events if stream else text_of)(api, answer)


def effects(operation):
    return [(seen.effect, seen.amount) for seen in operation.observations]


class Network(httpx2.HTTPTransport):
    """Between a client and Earmark. Acts on the requests whose paths end as it is told."""

    def __init__(self, lose_replies_to=None, refuse=None):
        super().__init__(verify=False)
        self.lose_replies_to = lose_replies_to
        self.refuse = refuse
        self.paths = []

    def handle_request(self, request):
        path = request.url.path
        if self.refuse and path.endswith(self.refuse):
            raise httpx2.ConnectError("refused")
        self.paths.append(path)
        response = super().handle_request(request)
        if self.lose_replies_to and path.endswith(self.lose_replies_to):
            response.close()
            raise httpx2.ReadError("lost")
        return response
