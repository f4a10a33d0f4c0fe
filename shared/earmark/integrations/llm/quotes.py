"""The most that a request can cost, which is what is held before it is sent."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import TypeAlias

import httpx2
from pydantic_core import from_json, to_json

from earmark.client.amounts import parse_amount
from earmark.integrations.llm.apis import Api, maker_of
from earmark.integrations.llm.inspection import Findings, Json, inspect
from earmark.integrations.llm.output_caps import output_cap
from earmark.pricing.prices import Context, Price, Unpriced, find_price, find_provider, own_price

# By model name: its rates in dollars, or the name of a known model that costs the same.
OwnPrices: TypeAlias = Mapping[str, str | Mapping[str, str | int | Decimal]]

_LONGEST_RESOURCE = 256
_CAPS = {
    Api.CHAT: ("max_completion_tokens", "max_tokens"),
    Api.RESPONSES: ("max_output_tokens",),
    Api.MESSAGES: ("max_tokens",),
}
_NO_DEARER = ("default", "flex", "scale", "standard", "standard_only", "on_demand")
_NOT_TEXT = ("audio", "image", "video")
# These search on every call, for a fee that is not in their usage.
_SEARCHING = ("search-preview", "search-api", "sonar", ":online")


class Refusal(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Quote:
    """Without a `price`, the call counts as `hold`. With `has_fees`, as at least `ceiling`."""

    resource: str
    unit: str
    hold: int
    ceiling: int | None
    api: Api | None = None
    price: Price | None = None
    price_is_own: bool = False
    context: Context = field(default_factory=dict)
    has_fees: bool = False
    streamed: bool = False
    # The body to send in place of the caller's, which did not ask for usage in its stream.
    content: bytes | None = None
    at: datetime = field(default_factory=lambda: datetime.now(UTC))


class Quoter:
    def __init__(self, ceiling: int | str | None, provider: str | None, prices: OwnPrices) -> None:
        # Loads the price tables now, and not in the middle of an event loop.
        known = find_provider(provider or "openai")
        self._provider = known.id if provider else None
        self._ceiling = ceiling
        self._aliases = {name: same for name, same in prices.items() if isinstance(same, str)}
        self._own = {
            name: own_price(name, rates)
            for name, rates in prices.items()
            if not isinstance(rates, str)
        }

    def quote(self, request: httpx2.Request, api: Api | None, unit: str) -> Quote:
        url = request.url
        ceiling = None if self._ceiling is None else _in_unit(self._ceiling, unit)
        if api is None:
            hold = _needed(ceiling, f"it is for the endpoint {url.path}")
            return Quote(_resource(url.host + url.path), unit, hold, ceiling)
        provider = self._provider or _provider_at(url.host, url.path) or maker_of(api)
        try:
            return self._for_model(request.content, api, provider, unit, ceiling)
        except Unpriced:
            raise
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise Refusal(
                "unreadable", f"The request is not in the format of {api.value} ({error!r})."
            ) from error

    def _for_model(
        self, content: bytes, api: Api, provider: str, unit: str, ceiling: int | None
    ) -> Quote:
        body = from_json(content, cache_strings="keys")
        model = body["model"]
        price = self._price(provider, model, api)
        found = inspect(api, body)
        if any(word in model.lower() for word in _SEARCHING):
            found.add("a model that searches", fees=True)
        context, possible = _service_tiers(api, body, price, found)
        written = _most_output(api, body, price, found)
        # No token is shorter than a byte. An inline file is billed by what it shows, not its size.
        read = 0 if found.has_files else len(content) + found.added_tokens
        hold = price.most(read, written, unit, possible, left_out=_unused_rates(api, content))
        if found.obstacles:
            hold = max(hold, _needed(ceiling, f"it uses {', '.join(list(found.obstacles)[:5])}"))
        streamed = bool(body.get("stream"))
        return Quote(
            _resource(f"{provider}/{model}"),
            unit,
            max(1, hold),
            ceiling,
            api,
            price,
            price_is_own=model in self._own,
            context=context,
            has_fees=found.has_fees,
            streamed=streamed,
            content=_asking_for_usage(content, body) if streamed and api is Api.CHAT else None,
        )

    def _price(self, provider: str, model: str, api: Api) -> Price:
        try:
            return self._own.get(model) or find_price(
                provider, self._aliases.get(model, model), generates=api is not Api.EMBEDDINGS
            )
        except Unpriced as error:
            raise Unpriced(
                f"{error} Upgrade genai-prices, or give the transport the model's `prices`."
            ) from None


@lru_cache(maxsize=256)
def _provider_at(host: str, path: str) -> str | None:
    try:
        return find_provider(f"https://{host}{path}").id
    except Unpriced:
        return None


@lru_cache(maxsize=256, typed=True)
def _in_unit(ceiling: int | str, unit: str) -> int:
    return parse_amount(ceiling, unit, round_up=True)


def _resource(name: str) -> str:
    return f"llm:{name}"[:_LONGEST_RESOURCE]


def _needed(ceiling: int | None, cause: str) -> int:
    if ceiling is None:
        raise Refusal(
            "unbounded",
            f"The cost of this call cannot be known beforehand, because {cause}. "
            "To allow such calls, give the transport a `ceiling` to hold for each.",
        )
    return ceiling


def _service_tiers(
    api: Api, body: Json, price: Price, found: Findings
) -> tuple[Context, list[Context]]:
    """The tier that was asked for, and those in which the call may be served."""
    name = "speed" if api is Api.MESSAGES else "service_tier"
    asked = body.get(name)
    if asked in (None, "auto"):
        # An OpenAI project's settings can make priority its default.
        return {}, [{}] if api is Api.MESSAGES else [{}, {name: "priority"}]
    if asked not in _NO_DEARER and not price.has_variant({name: asked}):
        found.add(f"the {name} {asked!r}, which has no known price", fees=True)
    return {name: asked}, [{}, {name: asked}]


def _most_output(api: Api, body: Json, price: Price, found: Findings) -> int:
    if api is Api.EMBEDDINGS:
        return 0
    caps = [_count(body, name) for name in _CAPS[api]]
    cap = max(caps) or output_cap(price)
    if cap is None:
        found.add(f"no {_CAPS[api][0]}, and the model's own limit is not known")
        return 0
    # The parts of a prediction that the model rejects are billed as output too.
    predicted = len(to_json(body["prediction"])) if body.get("prediction") else 0
    return (cap + predicted) * max(1, _count(body, "n"))


def _count(body: Json, name: str) -> int:
    count = body.get(name) or 0
    if count != int(count) or count < 0:
        raise ValueError(f"{name} must be a whole number")
    return int(count)


def _unused_rates(api: Api, content: bytes) -> tuple[str, ...]:
    # OpenAI writes to its cache unasked. Anthropic does so only where a request says.
    if api is not Api.MESSAGES:
        return (*_NOT_TEXT, "1h")
    if b'"cache_control"' not in content:
        return (*_NOT_TEXT, "cache_write")
    return _NOT_TEXT if b'"1h"' in content else (*_NOT_TEXT, "1h")


def _asking_for_usage(content: bytes, body: Json) -> bytes | None:
    if "stream_options" not in body:
        # Appending spares writing a long prompt out again.
        return content[: content.rindex(b"}")] + b',"stream_options":{"include_usage":true}}'
    options = body["stream_options"] or {}
    if options.get("include_usage"):
        return None
    return to_json({**body, "stream_options": {**options, "include_usage": True}})
