"""Which requests may reach a provider, and at what URL. Anything that is not listed is refused."""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from earmark.definitions import Code
from earmark.metering import is_metered
from earmark.relay.faults import refused


class Purpose(Enum):
    """What a request to a provider does, which decides whether it is charged."""

    METERED = auto()
    COUNT_TOKENS = auto()
    LIST_MODELS = auto()
    # These three are about one stored response. Reading it shows its usage.
    READ = auto()
    READ_INPUT = auto()
    DELETE = auto()


class Route(NamedTuple):
    """Where the proxy sends one call.

    `url` has no query. An Azure `deployment` decides the model, whatever the body says.
    """

    purpose: Purpose
    url: str
    response_id: str | None = None
    deployment: str | None = None


# No segment can be a dot segment, or hide a slash that would lead to another endpoint.
_WORD = r"[A-Za-z0-9][A-Za-z0-9._:-]{0,255}"
_MODEL = rf"{_WORD}(?:(?:/|%2F){_WORD})?"
# What SDKs put between their base URL and an endpoint.
_VERSION = r"(?:/api)?(?:/openai|/anthropic)?(?:/v[0-9][a-z0-9]{0,8})?"
_PREFIX = rf"{_VERSION}(?:/deployments/(?P<deployment>{_WORD}))?"
_BEDROCK = rf"/model/(?P<model>{_MODEL})"
_RESPONSE = rf"{_VERSION}/responses/(?P<response>{_WORD})"
_ROUTES = [
    (verb, re.compile(path), purpose)
    for verb, path, purpose in (
        ("POST", f"{_PREFIX}/(chat/completions|embeddings|messages)", Purpose.METERED),
        ("POST", f"{_PREFIX}/responses(/compact)?", Purpose.METERED),
        (
            "POST",
            f"{_BEDROCK}/(converse(-stream)?|invoke(-with-response-stream)?)",
            Purpose.METERED,
        ),
        (
            "POST",
            f"{_VERSION}/(messages/count_tokens|responses/input_tokens)",
            Purpose.COUNT_TOKENS,
        ),
        ("POST", f"{_BEDROCK}/count-tokens", Purpose.COUNT_TOKENS),
        ("GET", f"{_VERSION}/models(/{_MODEL})?", Purpose.LIST_MODELS),
        ("GET", _RESPONSE, Purpose.READ),
        ("POST", f"{_RESPONSE}/cancel", Purpose.READ),
        ("GET", f"{_RESPONSE}/input_items", Purpose.READ_INPUT),
        ("DELETE", _RESPONSE, Purpose.DELETE),
    )
]
# Some servers take the model, the cap or the route from the query, where no quote would see it.
_IN_A_POSTS_QUERY = {"api-version", "beta"}


def route(base_url: str, verb: str, path: str, query: str) -> Route:
    """`path` is what follows /llm/NAME, in its one spelling."""
    found = _route(base_url, verb, path) if len(path) < 1024 else None
    if found is None:
        cause = (
            f"{verb} {path[:200] or '/'} is not a call that the proxy can meter. Only chat "
            "completions, responses, messages, embeddings, Bedrock's Converse and InvokeModel, "
            "token counts and lists of models pass."
        )
        raise refused(404, "unknown_operation", cause)
    if verb == "POST" and query:
        names = {name for name, _ in parse_qsl(query.replace(";", "&"), keep_blank_values=True)}
        if unknown := names - _IN_A_POSTS_QUERY:
            cause = f"The query has {min(unknown)[:64]!r}. Send a call's options in its body."
            raise refused(400, Code.INVALID_REQUEST, cause)
    return found


@lru_cache(maxsize=256)
def _route(base_url: str, verb: str, path: str) -> Route | None:
    base_url = base_url.rstrip("/")
    for its_verb, pattern, purpose in _ROUTES:
        if verb == its_verb and (found := pattern.fullmatch(path)):
            named = found.groupdict()
            if model := named.get("model"):
                # As boto3 writes it.
                path = f"/model/{quote(unquote(model), safe='')}{path[found.end('model') :]}"
            elif base_url.endswith("/v1"):
                # Some SDKs expect the version in the base URL, and others add it.
                path = path.removeprefix("/v1") if path.startswith("/v1/") else path
            url = base_url + path
            if purpose is Purpose.METERED and not is_metered(verb, urlsplit(url).path):
                return None
            return Route(purpose, url, named.get("response"), named.get("deployment"))
    return None
