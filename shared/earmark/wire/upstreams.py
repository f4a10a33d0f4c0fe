"""The models of the gateway's admin calls."""

import re
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator
from pydantic.alias_generators import to_camel

from earmark.wire.answers import Answer, Operation
from earmark.wire.requests import PageQuery, RequestModel
from earmark.wire.values import Amount, Line, Name, PositiveAmount, Unit

MAX_TASK_ID_CHARACTERS = 1024

_URL = r"^https?://([A-Za-z0-9._-]+|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?(/[A-Za-z0-9._~:@$&+,;=%/-]*)?$"
_LOOPBACK = r"localhost|::1|127(\.[0-9]+){3}"
# The base URL that each provider's own SDK or manual gives, for those that have only one.
KNOWN_URLS = {
    "anthropic": "https://api.anthropic.com",
    "cerebras": "https://api.cerebras.ai/v1",
    "deepseek": "https://api.deepseek.com",
    "fireworks": "https://api.fireworks.ai/inference/v1",
    "google": "https://generativelanguage.googleapis.com/v1beta/openai",
    "groq": "https://api.groq.com/openai/v1",
    "mistral": "https://api.mistral.ai/v1",
    "openai": "https://api.openai.com/v1",
    "openrouter": "https://openrouter.ai/api/v1",
    "together": "https://api.together.xyz/v1",
    "x-ai": "https://api.x.ai/v1",
}
AWS = "aws"
_ONLY_FOR = {"a2a": ("fallback_price", "model", "minimum"), "llm": ("prices", "region")}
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
Region = Annotated[str, Field(pattern="^[a-z]{2}(-[a-z]{1,16}){1,2}-[0-9]{1,2}$")]
Dollars = Annotated[
    str,
    Field(pattern=r"^[0-9]{1,9}(\.[0-9]{1,18})?$"),
    BeforeValidator(lambda rate: f"{Decimal(str(rate)):f}" if type(rate) is float else rate),
]
# By model: its rates, or the name of a known model that costs the same.
OwnPrices = Annotated[
    dict[Line, Line | Annotated[dict[Name, Amount | Dollars], Field(max_length=32)]],
    Field(max_length=200),
]


class UpstreamSettings(RequestModel):
    """An A2A agent, or with the `kind` "llm" a provider of models.

    An agent needs `url`, `ceiling`, which is held for each call, and `fallbackPrice`, for a million
    tokens. A provider needs `provider`, and `url` unless it is well known. Its `ceiling` is held
    for work that has no bound. `credential` goes to the upstream as it is in `credentialHeader`,
    or else where a provider expects it, or as a bearer token.
    """

    kind: Literal["a2a", "llm"] = "a2a"
    url: BaseUrl | None = None
    unit: Unit
    ceiling: PositiveAmount | None = None
    fallback_price: PositiveAmount | None = None
    provider: Line | None = None
    model: Line | None = None
    minimum: Amount = 0
    prices: OwnPrices | None = None
    region: Region | None = None
    credential: Credential | None = Field(default=None, repr=False)
    credential_header: HeaderName | None = None

    @property
    def base_url(self) -> str:
        """Empty if none was given and none is known."""
        if self.url or self.kind == "a2a":
            return self.url or ""
        if self.region:
            return f"https://bedrock-runtime.{self.region}.amazonaws.com"
        return KNOWN_URLS.get(self.provider or "", "")

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        for kind, names in _ONLY_FOR.items():
            if kind != self.kind and (given := [name for name in names if getattr(self, name)]):
                raise ValueError(f"has {to_camel(given[0])}, which is only for the kind {kind}")
        if (
            fault := self._fault_of_an_agent()
            if self.kind == "a2a"
            else self._fault_of_a_provider()
        ):
            raise ValueError(fault)
        if self.credential_header and not self.credential:
            raise ValueError("has a credentialHeader without a credential")
        url = urlsplit(self.base_url)
        in_clear = url.scheme == "http" and not re.fullmatch(_LOOPBACK, url.hostname or "")
        if (self.credential or self.region) and in_clear:
            raise ValueError("has a credential, which http would expose; use an https url")
        return self

    def _fault_of_an_agent(self) -> str | None:
        if not (self.url and self.ceiling and self.fallback_price):
            return "needs url, ceiling and fallbackPrice for an A2A agent"
        if (self.provider is None) != (self.model is None):
            return "must have both provider and model, or neither"
        if self.minimum > self.ceiling:
            return "has a minimum above its ceiling, so every call would overrun"
        return None

    def _fault_of_a_provider(self) -> str | None:
        if self.provider is None:
            return "needs a provider, such as openai"
        if (self.provider == AWS) != (self.region is not None):
            return f"needs a region for the provider {AWS}, and for no other"
        if not self.base_url:
            return f"needs a url, unless the provider is {AWS} or one of {', '.join(KNOWN_URLS)}"
        if not (self.url or self.credential or self.region):
            return f"needs a credential for {self.provider}"
        return None


class Upstream(Answer):
    """An agent or a provider, which the gateway serves at `path`.

    For an agent, `prices` says where a token's price comes from. A provider's are its own.
    """

    name: str
    kind: Literal["a2a", "llm"] = "a2a"
    path: str
    url: str
    unit: str
    ceiling: int | None
    fallback_price: int | None
    provider: str | None
    model: str | None
    minimum: int
    prices: Literal["model", "fallback"] | dict[str, str | dict[str, str | int]]
    region: str | None = None
    has_credential: bool
    credential_header: str | None


class TraceQuery(PageQuery):
    """The A2A task whose story is wanted."""

    task_id: Annotated[str, Field(min_length=1, max_length=MAX_TASK_ID_CHARACTERS)]


class StateSeen(Answer):
    """A state that a task was seen in, and when."""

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
    """The story of one A2A task.

    `cost` covers every turn, also the `earlierTurns` that are too old to be listed.
    """

    task_id: str
    upstream: str
    budget: str
    agent: str
    state: str
    cost: int
    earlier_turns: int
    turns: list[TraceTurn]
