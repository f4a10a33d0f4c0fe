"""From a URL and a model's name to the provider that serves it and its price."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from earmark.metering.endpoints import ProviderEndpoint
from earmark.metering.model_limits import output_limit
from earmark.pricing.prices import Price, Unpriced, find_price, find_provider, own_price

# By model name: its rates in dollars, or the name of a known model that costs the same.
type OwnPrices = Mapping[str, str | Mapping[str, str | int | Decimal]]

_LIMIT_NAMES = ("context_window", "max_output_tokens")
_HOSTS_THE_TABLES_LACK = [
    (re.compile(r"bedrock-(mantle|runtime)[.-].*\.(api\.aws|amazonaws\.com)$"), "aws"),
    (re.compile(r"\.api\.openai\.com$"), "openai"),
    (re.compile(r"^api\.together\.ai$"), "together"),
    (re.compile(r"\.api\.x\.ai$"), "x-ai"),
    (re.compile(r"\.openrouter\.ai$"), "openrouter"),
    (re.compile(r"^codestral\.mistral\.ai$"), "mistral"),
]
_MAKERS = {"claude": "anthropic", "gemini": "google", "gpt-": "openai"}
_OPENAI_MODELS = re.compile(r"(ft:|chat)?gpt-(?!oss)|o[1-9]|codex|computer-use|text-embedding")
# These choose among OpenRouter's routes to a model, which its hold allows for.
_ROUTE_SUFFIX = re.compile(r":(nitro|floor|exacto)$")
_FREE = {"input_mtok": 0, "output_mtok": 0}


class Site(NamedTuple):
    """Where a request goes. `provider` is None at a host that the price tables do not know."""

    provider: str | None
    host: str
    path: str
    maker: str


@dataclass(frozen=True, eq=False)
class Model:
    """A model at a provider. With `is_mapped`, the user said what it is and answers cannot."""

    name: str
    provider: str
    price: Price | None
    is_mapped: bool = False
    has_own_rates: bool = False
    window: int | None = None
    output_limit: int | None = None
    # Whether OpenAI's own servers, or Azure's copy of them, take the request.
    is_openai: bool = False

    @property
    def id(self) -> str:
        """The name in the price tables, which is the same for all of a model's aliases."""
        return self.price.model.id if self.price else self.name


class Catalog:
    """Finds models in the user's own prices and in the tables. Bad options raise `Unpriced`."""

    def __init__(self, provider: str | None, prices: OwnPrices) -> None:
        # Loads the price tables now, and not in the middle of an event loop.
        known = find_provider(provider or "openai")
        self._provider = known.id if provider else None
        self._aliases = {name: same for name, same in prices.items() if isinstance(same, str)}
        self._own = {
            name: _own_model(name, rates)
            for name, rates in prices.items()
            if not isinstance(rates, str)
        }
        self.find = lru_cache(maxsize=1024)(self._find)

    def site(self, host: str, path: str, endpoint: ProviderEndpoint | None) -> Site:
        provider = self._provider or (endpoint and endpoint.provider) or _provider_at(host, path)
        return Site(provider, host, path, endpoint.format.maker if endpoint else "")

    def _find(self, site: Site, name: str, generates: bool) -> Model:
        model = self._look_up(site, name, generates)
        # Azure serves other makers' models too, and an unknown host can be anyone's.
        is_theirs = _OPENAI_MODELS.match(model.id) and model.provider in ("openai", "azure")
        return replace(model, is_openai=site.provider == "openai" or bool(is_theirs))

    def _look_up(self, site: Site, name: str, generates: bool) -> Model:
        provider, known_as = site.provider or site.maker, self._aliases.get(name, name)
        if own := self._own.get(name) or self._own.get(known_as):
            return replace(own, name=name, provider=provider)
        if provider == "openrouter" and known_as.endswith(":free"):
            return Model(name, provider, own_price(name, _FREE))
        for seller, listed_as in _places_to_look(site, known_as):
            with suppress(Unpriced):
                price = find_price(seller, listed_as, generates=generates)
                return Model(
                    name,
                    site.provider or price.provider.id,
                    price,
                    is_mapped=name in self._aliases,
                    window=price.model.context_window,
                    output_limit=output_limit(price.model.id),
                )
        return Model(name, provider, None)


def _own_model(name: str, given: Mapping[str, str | int | Decimal]) -> Model:
    limits = [given.get(limit) for limit in _LIMIT_NAMES]
    if not all(limit is None or (type(limit) is int and limit > 0) for limit in limits):
        raise Unpriced(f"The {' and '.join(_LIMIT_NAMES)} of {name!r} must be numbers of tokens.")
    window, most_output = (None if limit is None else int(limit) for limit in limits)
    price = own_price(name, {k: rate for k, rate in given.items() if k not in _LIMIT_NAMES})
    return Model(name, "", price, True, True, window, most_output)


def _places_to_look(site: Site, name: str) -> Iterator[tuple[str, str]]:
    """The providers and names under which a model's price may be listed, best first."""
    if site.provider is None:
        # A gateway's path often names the provider behind it, as in /groq/openai/v1.
        yield from ((segment, name) for segment in site.path.split("/")[1:-1] if segment.isalpha())
        yield site.maker, name
        yield from ((maker, name) for start, maker in _MAKERS.items() if name.startswith(start))
    else:
        yield site.provider, name
    if site.provider == "aws":
        # Bedrock's OpenAI endpoints leave out the version.
        yield from (("aws", name + version) for version in ("-1:0", "-v1:0"))
    elif site.provider == "google":
        # Gemini lists its models as "models/NAME", and Vertex AI wants "google/NAME".
        yield "google", name.removeprefix("models/").removeprefix("google/")
    elif site.provider == "openrouter" and _ROUTE_SUFFIX.search(name):
        yield from _places_to_look(site, _ROUTE_SUFFIX.sub("", name))
    elif site.provider in (None, "openrouter") and "/" in name:
        maker, _, bare = name.partition("/")
        yield maker, bare


@lru_cache(maxsize=256)
def _provider_at(host: str, path: str) -> str | None:
    for pattern, provider in _HOSTS_THE_TABLES_LACK:
        if pattern.search(host):
            return provider
    try:
        return find_provider(f"https://{host}{path}").id
    except Unpriced:
        return None
