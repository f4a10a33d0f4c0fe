"""SNS and SQS, which carry alerts, as moto serves them from memory."""

import threading
from collections import defaultdict, deque

from moto.core.model_instances import reset_model_data
from moto.core.request import Request as MotoRequest
from moto.sns.models import sns_backends
from moto.sns.responses import SNSResponse
from moto.sqs.models import Message, sqs_backends
from moto.sqs.responses import SQSResponse

from earmark.local.aws import ACCOUNT, REGION
from earmark.local.server import HttpRequest, HttpResponse

SERVICES = {"sns": SNSResponse, "sqs": SQSResponse}
_turn = threading.Lock()
# As many as one call can receive.
_MOST_IN_A_QUEUE = 10
_overflow: defaultdict[str, deque[Message]] = defaultdict(deque)


def answer(service: str, request: HttpRequest) -> HttpResponse:
    # moto reads the region from this name. Nothing connects to it.
    url = f"https://{service}.{REGION}.amazonaws.com/"
    with _turn:
        status, headers, body = SERVICES[service].dispatch(
            MotoRequest.from_primitives(request.method, url, request.headers, request.body)
        )
        _forget_history()
        _keep_queues_short()
    kept = [(name, value) for name, value in headers.items() if name.lower() != "content-length"]
    return HttpResponse(int(status), body if isinstance(body, bytes) else body.encode(), kept)


def _forget_history() -> None:
    """moto keeps every message that it has passed on, for tests to look at."""
    reset_model_data()
    for topic in sns_backends[ACCOUNT][REGION].topics.values():
        topic.sent_notifications.clear()
    for queue in sqs_backends[ACCOUNT][REGION].queues.values():
        queue.deleted_messages.clear()


def _keep_queues_short() -> None:
    """moto goes through all of a queue for each message, so all but its first few wait outside."""
    for name, queue in sqs_backends[ACCOUNT][REGION].queues.items():
        inside, outside = queue._messages, _overflow[name]
        outside.extend(inside[_MOST_IN_A_QUEUE:])
        del inside[_MOST_IN_A_QUEUE:]
        while outside and len(inside) < _MOST_IN_A_QUEUE:
            inside.append(outside.popleft())
