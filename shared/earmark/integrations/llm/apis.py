"""Which of the providers' endpoints a request is for."""

import re
from enum import Enum

import httpx2


class Api(Enum):
    """Each value is how the endpoint's path ends."""

    CHAT = "/chat/completions"
    RESPONSES = "/responses"
    MESSAGES = "/v1/messages"
    EMBEDDINGS = "/embeddings"


_READS = ("GET", "HEAD", "OPTIONS", "DELETE")
_FREE_POSTS = re.compile(
    r"/(messages/count_tokens|responses/input_tokens|moderations|cancel|oauth/token"
    r"|v1/files|v1/conversations(/[^/]+(/items)?)?)$"
)


def api_of(path: str) -> Api | None:
    """None for an endpoint whose usage is not read."""
    return next((api for api in Api if path.endswith(api.value)), None)


def is_free(request: httpx2.Request) -> bool:
    if request.method in _READS:
        # An upgrade opens a realtime session.
        return "upgrade" not in request.headers
    return _FREE_POSTS.search(request.url.path) is not None


def maker_of(api: Api | None) -> str:
    """The provider whose format this is."""
    return "anthropic" if api is Api.MESSAGES else "openai"
