"""A provider on loopback that speaks every format. Each call reads 100 tokens and writes 20."""

import asyncio
import json
import threading
from base64 import b64encode
from contextlib import contextmanager
from itertools import count

from earmark.proxy.frames import frame
from tests.gateway.puppet import EVENTS, JSON, Puppet
from tests.gateway.serving import listening, recorded, served

READ, WRITTEN = 100, 20
WORDS = ["Hello", " there"]
TEXT = "".join(WORDS)
FRAMES = {"content-type": "application/vnd.amazon.eventstream"}
_numbers = count()


def encoded(document):
    return json.dumps(document).encode()


def sse(document):
    name = f"event: {document['type']}\n" if "type" in document else ""
    return f"{name}data: {json.dumps(document)}\n\n".encode()


def aws_event(kind, document):
    return frame({":message-type": "event", ":event-type": kind}, encoded(document))


def chat(asked, written=WRITTEN, words=WORDS):
    head = {"id": f"chatcmpl-{next(_numbers)}", "created": 1, "model": asked["model"]}
    usage = {"prompt_tokens": READ, "completion_tokens": written, "total_tokens": READ + written}
    if not asked.get("stream"):
        said = {"role": "assistant", "content": "".join(words)}
        choice = {"index": 0, "message": said, "finish_reason": "stop"}
        return head | {"object": "chat.completion", "choices": [choice], "usage": usage}
    head["object"] = "chat.completion.chunk"
    events = [head | {"choices": [{"index": 0, "delta": {"content": word}}]} for word in words]
    events[-1]["choices"][0]["finish_reason"] = "stop"
    if asked.get("stream_options", {}).get("include_usage"):
        events.append(head | {"choices": [], "usage": usage})
    return [*map(sse, events), b"data: [DONE]\n\n"]


def response(asked, **changes):
    number = next(_numbers)
    content = [{"type": "output_text", "text": TEXT, "annotations": []}]
    item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content}
    usage = {"input_tokens": READ, "output_tokens": WRITTEN, "total_tokens": READ + WRITTEN}
    done = {"id": f"resp_{number}", "object": "response", "model": asked["model"]}
    done |= {"status": "completed", "output": [item], "usage": usage} | changes
    if not asked.get("stream"):
        return done
    begun = done | {"status": "in_progress", "output": [], "usage": None}
    deltas = [{"type": "response.output_text.delta", "delta": word} for word in WORDS]
    first, last = {"type": "response.created"}, {"type": "response.completed"}
    return [sse(each) for each in (first | {"response": begun}, *deltas, last | {"response": done})]


def message_events(model):
    usage = {"input_tokens": READ, "output_tokens": 1}
    begun = {"id": "msg_1", "type": "message", "role": "assistant", "model": model, "content": []}
    block = {"type": "text", "text": ""}
    return [
        {"type": "message_start", "message": begun | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        *(
            {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": w}}
            for w in WORDS
        ),
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "end_turn"},
            "usage": {"output_tokens": WRITTEN},
        },
        {"type": "message_stop"},
    ]


def message(asked):
    events = message_events(asked.get("model", "claude-haiku-4-5"))
    if asked.get("stream"):
        return list(map(sse, events))
    usage = {"input_tokens": READ, "output_tokens": WRITTEN}
    content = [{"type": "text", "text": TEXT}]
    return events[0]["message"] | {"content": content, "stop_reason": "end_turn", "usage": usage}


def embeddings(asked):
    data = [{"object": "embedding", "index": 0, "embedding": [0.5, 0.25]}]
    usage = {"prompt_tokens": READ, "total_tokens": READ}
    return {"object": "list", "model": asked["model"], "data": data, "usage": usage}


_AWS_USAGE = {"inputTokens": READ, "outputTokens": WRITTEN, "totalTokens": READ + WRITTEN}


def converse(_):
    said = {"role": "assistant", "content": [{"text": TEXT}]}
    return {"output": {"message": said}, "stopReason": "end_turn", "usage": _AWS_USAGE}


def converse_stream(_):
    return [
        *(aws_event("contentBlockDelta", {"delta": {"text": word}}) for word in WORDS),
        aws_event("messageStop", {"stopReason": "end_turn"}),
        aws_event("metadata", {"usage": _AWS_USAGE}),
    ]


def invoke_stream(_):
    chunks = (b64encode(encoded(each)).decode() for each in message_events("claude-haiku-4-5"))
    return [aws_event("chunk", {"bytes": chunk}) for chunk in chunks]


_BY_ENDING = {
    "/chat/completions": chat,
    "/responses": response,
    "/messages": message,
    "/embeddings": embeddings,
    "/converse": converse,
    "/converse-stream": converse_stream,
    "/invoke": message,
    "/invoke-with-response-stream": invoke_stream,
    "/count_tokens": lambda _: {"input_tokens": READ},
    "": lambda _: {"object": "list", "data": [{"id": "a-model"}]},
}


class Provider(Puppet):
    """It answers as a test says, or else properly. `gate` can keep back the end of an answer."""

    def reset(self):
        super().reset()
        self.gate, self.formats, self._answer = threading.Event(), dict(_BY_ENDING), None
        self.gate.set()

    @property
    def bodies(self):
        return [json.loads(call.body) for call in self.calls]

    async def wait(self):
        while not self.gate.is_set():
            await asyncio.sleep(0.01)

    def answer_to(self, path, body):
        if self._answer:
            return self._answer
        ending = next(ending for ending in self.formats if path.endswith(ending))
        answer = self.formats[ending](json.loads(body or b"{}"))
        if isinstance(answer, dict):
            return 200, JSON, [self.wait, encoded(answer)]
        return 200, FRAMES if "/model/" in path else EVENTS, [answer[0], self.wait, *answer[1:]]


@contextmanager
def running():
    listener, url = listening()
    provider = Provider(url)
    with served(recorded(provider, provider.exchanges), listener):
        yield provider
        provider.gate.set()
