"""From a request to its quote."""

from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal
from typing import NamedTuple
from urllib.parse import urlsplit

from pydantic_core import from_json, to_json

from earmark.digest import digest_bytes
from earmark.metering.bounds import Dearest, bound_input, dearest_rates, unused_rates
from earmark.metering.endpoints import ProviderEndpoint, endpoint_at
from earmark.metering.formats.base import Format
from earmark.metering.formats.bedrock import service_in_headers
from earmark.metering.memory import Memory
from earmark.metering.models import Catalog, Model, OwnPrices, Site
from earmark.metering.needs import Json
from earmark.metering.quotes import Quote
from earmark.metering.refusals import CallRefused
from earmark.pricing.prices import TOKENS, Unpriced, check_unit, minute_of, units_per_dollar

MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
# That of an ARN at Bedrock.
_LONGEST_MODEL_NAME = 2048
_ONE_EACH = Dearest(Decimal(1), Decimal(1), Decimal(0), Decimal(0))
_UNKNOWN = Dearest(Decimal(0), Decimal(0), Decimal(0), Decimal(0))


class Quirks(NamedTuple):
    """What a server's rejections have shown about the things that Earmark adds to a request."""

    rejects_stream_options: bool = False
    largest_cap: int | None = None
    cap_name: str | None = None


class LlmMeter:
    """Quotes requests, and remembers what their answers showed. Threads can share it.

    Args:
        provider: whose prices apply, as genai-prices names it. By default each URL says.
        prices: for models that genai-prices lacks, their rates or a model that costs the same.
        cap_output: whether a request that sets no output cap may be given one.
    """

    def __init__(
        self, provider: str | None = None, prices: OwnPrices | None = None, cap_output: bool = True
    ) -> None:
        self.catalog = Catalog(provider, prices or {})
        self._cap_output = cap_output
        # By model: the most tokens that a file or a stored response takes.
        self.known_sizes: Memory[tuple[str, str], int] = Memory()
        # By host and model.
        self.quirks: Memory[tuple[str, str], Quirks] = Memory()

    def quote(
        self,
        url: str,
        content: bytes,
        headers: Mapping[str, str],
        *,
        unit: str,
        ceiling: int | None = None,
        at: datetime | None = None,
    ) -> Quote:
        """Quotes a paid request at the prices of the time `at`, or raises `CallRefused`.

        `headers` are looked up in lower case. `ceiling` is held for work that has no bound.
        """
        try:
            check_unit(unit)
        except Unpriced as error:
            raise CallRefused("unpriced", str(error)) from None
        address = urlsplit(url)
        endpoint = endpoint_at(address.path)
        api = endpoint.format if endpoint else None
        site = self.catalog.site(address.hostname or "", address.path, endpoint)
        unnamed = Model(site.host + site.path, site.provider or "", None)
        at = at or datetime.now(UTC)
        quote = Quote(site, unnamed, api, content, digest_bytes(content), unit, ceiling, at)
        # AWS's signature covers the body, so such a body is never altered.
        quote.is_signed = headers.get("authorization", "").startswith("AWS4-")
        if endpoint is None:
            quote.needs.add_unbounded(f"the endpoint {site.path[:200]}")
        else:
            try:
                self._read(quote, endpoint, headers)
            except MALFORMED as error:
                cause = f"{type(error).__name__}: {str(error)[:200]}"
                message = f"The request is not in the format of {endpoint.format.name} ({cause})."
                raise CallRefused("unreadable", message) from error
        if quote.needs.unbounded:
            if ceiling is None:
                raise CallRefused(
                    "unbounded",
                    "The cost of this call cannot be known beforehand, because it uses "
                    f"{', '.join(quote.needs.unbounded[:5])}. To allow such calls, set a "
                    "`ceiling` to hold for each.",
                )
            quote.base += ceiling
        return quote

    def quote_for_reading(
        self, url: str, model: str, *, unit: str, ceiling: int | None = None
    ) -> Quote:
        """A quote by which to cost a background response that was sent to `url` earlier."""
        content = to_json({"model": model, "max_output_tokens": 1, "background": True})
        return self.quote(url, content, {}, unit=unit, ceiling=ceiling)

    def _read(self, quote: Quote, endpoint: ProviderEndpoint, headers: Mapping[str, str]) -> None:
        api, needs = endpoint.format, quote.needs
        quote.body = body = from_json(quote.content, cache_strings="keys")
        api.inspect(body, needs)
        quote.model = model = self._model(quote.site, endpoint, body)
        if model.provider == "aws":
            needs.service |= service_in_headers(headers)
        if model.price is None and quote.unit != TOKENS:
            _allow_without_price(quote, endpoint)
        self._price(quote, api)
        if not quote.per_token or not api.generates:
            return
        quote.most_output = needs.cap or model.output_limit or model.window
        if not needs.cap and self._cap_output and not quote.is_signed:
            quote.cap_path = api.cap_path(body, model.is_openai)
        if quote.most_output is None and not quote.cap_path:
            needs.add_unbounded("no output cap, and the model's own limit is not known")
            quote.most_output = 0

    def _model(self, site: Site, endpoint: ProviderEndpoint, body: Json) -> Model:
        # An Azure deployment decides the model, whatever the body says.
        given = [endpoint.model] if endpoint.model else [endpoint.deployment, body.get("model")]
        if not (names := [name for name in given if name]) or not isinstance(names[-1], str):
            raise ValueError("it names no model")
        if len(names[-1]) > _LONGEST_MODEL_NAME:
            raise ValueError(f"a model's name has at most {_LONGEST_MODEL_NAME} characters")
        models = [self.catalog.find(site, name, endpoint.format.generates) for name in names]
        return next((model for model in models if model.price), models[0])

    def _price(self, quote: Quote, api: Format) -> None:
        needs, model = quote.needs, quote.model
        quote.input = read = bound_input(
            len(quote.content), needs, model, lambda name: self.known_sizes.get((model.id, name))
        )
        rates = self._rates(quote, api, model)
        if model.has_own_rates and not (rates.input or rates.output or rates.request):
            # The user has said that this model is free, whatever it does.
            needs.unbounded.clear()
            return
        answers = needs.choices * (needs.capped_turns + needs.compacts) if api.generates else 0
        base = rates.input * read.total + rates.request
        base += rates.output * needs.extra_output_tokens * answers
        per_token = rates.output * answers
        if quote.unit != TOKENS:
            base += (needs.search_fee or rates.search) * needs.searches + needs.container_fee
        for helper in needs.helpers:
            other = self.catalog.find(quote.site, helper.model, True)
            if other.price is None and quote.unit != TOKENS:
                needs.add_unbounded(f"the model {helper.model[:100]!r}, which has no known price")
            theirs = self._rates(quote, api, other)
            base += (theirs.input * read.total + theirs.output * (helper.cap or 0)) * helper.runs
            per_token += 0 if helper.cap else theirs.output * answers
        scale = 1 if quote.unit == TOKENS else units_per_dollar(quote.unit)
        quote.base, quote.per_token = base * scale, per_token * scale

    def _rates(self, quote: Quote, api: Format, model: Model) -> Dearest:
        needs = quote.needs
        if quote.unit == TOKENS:
            return _ONE_EACH
        if model.price is None:
            return _UNKNOWN
        rates = dearest_rates(
            quote.site,
            model,
            model.price,
            tuple(needs.service.items()),
            model.price.step(quote.input.total),
            unused_rates(needs, api),
            minute_of(quote.at),
        )
        if not rates.is_priced:
            needs.add_unbounded("a service tier or speed that has no known price")
        # Only OpenAI always charges more for audio than for text.
        has_audio = (needs.reads_audio or needs.writes_audio) and not model.has_own_rates
        listed = model.price.rates(0, {}, quote.at) if has_audio and model.is_openai else None
        if listed is not None and "input_audio_mtok" not in listed:
            needs.add_unbounded("audio, which has no known price", has_fees=True)
        return rates


def _allow_without_price(quote: Quote, endpoint: ProviderEndpoint) -> None:
    """With a ceiling, a call may go ahead if its answer will state its cost or name its model."""
    model = quote.model
    answer_tells = model.provider in ("openrouter", "azure") or endpoint.deployment
    if not answer_tells or quote.ceiling is None:
        seller = quote.site.provider or quote.site.host
        raise CallRefused(
            "unpriced",
            f"genai-prices has no price for {model.name[:200]!r} at {seller}, or only a "
            "price of zero. Upgrade genai-prices, or say in `prices` what this model or deployment "
            "costs.",
        )
    quote.needs.add_unbounded("a model that has no known price")
