"""The models of the A2A gateway's admin calls."""

import re
from datetime import datetime
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from earmark.wire.answers import Answer, Operation
from earmark.wire.requests import PageQuery, Request
from earmark.wire.values import Amount, Line, PositiveAmount, Unit

MAX_TASK_ID_CHARACTERS = 1024

_URL = r"^https?://([A-Za-z0-9._-]+|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?(/[A-Za-z0-9._~:@$&+,;=%/-]*)?$"
_LOOPBACK = r"localhost|::1|127(\.[0-9]+){3}"
_FRAMING_HEADERS = r"host|connection|transfer-encoding|te|upgrade|content-.*|accept.*|a2a-.*"


def _base_url(url: str) -> str:
    if not re.fullmatch(_URL, url):
        raise ValueError("must be like https://host/path, with no user, query or fragment")
    parts = urlsplit(url)
    if parts.port == 0 or {".", ".."} & set(parts.path.split("/")):
        raise ValueError("must have a real port, and a path without dot segments")
    if "/.well-known/" in parts.path:
        raise ValueError("must be the agent's own address, without /.well-known/agent-card.json")
    return url


def _free_header(name: str) -> str:
    if re.fullmatch(_FRAMING_HEADERS, name.lower()):
        raise ValueError("names a header that the protocol needs for itself")
    return name


BaseUrl = Annotated[str, Field(max_length=1024), AfterValidator(_base_url)]
HeaderName = Annotated[str, Field(pattern="^[A-Za-z0-9_-]{1,64}$"), AfterValidator(_free_header)]
Credential = Annotated[str, Field(max_length=8192, pattern="^[!-~]([ -~]*[!-~])?$")]


class UpstreamSettings(Request):
    """`ceiling` is held for each call, and `fallbackPrice` is per million tokens.

    `credential` goes to the upstream as a bearer token, or as it is in `credentialHeader`.
    """

    url: BaseUrl
    unit: Unit
    ceiling: PositiveAmount
    fallback_price: PositiveAmount
    provider: Line | None = None
    model: Line | None = None
    minimum: Amount = 0
    credential: Credential | None = Field(default=None, repr=False)
    credential_header: HeaderName | None = None

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if (self.provider is None) != (self.model is None):
            raise ValueError("must have both provider and model, or neither")
        if self.minimum > self.ceiling:
            raise ValueError("has a minimum above its ceiling, so every call would overrun")
        if self.credential_header and not self.credential:
            raise ValueError("has a credentialHeader without a credential")
        url = urlsplit(self.url)
        in_clear = url.scheme == "http" and not re.fullmatch(_LOOPBACK, url.hostname or "")
        if self.credential and in_clear:
            raise ValueError("has a credential, which http would expose; use an https url")
        return self


class Upstream(Answer):
    """The gateway serves it at `path`. `prices` says where a token's price comes from."""

    name: str
    path: str
    url: str
    unit: str
    ceiling: int
    fallback_price: int
    provider: str | None
    model: str | None
    minimum: int
    prices: Literal["model", "fallback"]
    has_credential: bool
    credential_header: str | None


class TraceQuery(PageQuery):
    task_id: Annotated[str, Field(min_length=1, max_length=MAX_TASK_ID_CHARACTERS)]


class StateSeen(Answer):
    state: str
    at: datetime


class TraceTurn(Answer):
    """One message and the work it bought. `tier` and `cost` are null until it pauses or ends."""

    message_id: str
    states: list[StateSeen]
    tier: str | None
    input_tokens: int
    output_tokens: int
    cost: int | None
    operation: Operation


class Trace(Answer):
    """`cost` covers every turn, also the `earlierTurns` that are too old to be listed."""

    task_id: str
    upstream: str
    budget: str
    agent: str
    state: str
    cost: int
    earlier_turns: int
    turns: list[TraceTurn]
