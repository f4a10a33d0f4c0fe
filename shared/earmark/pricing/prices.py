"""A model's usage as a whole number of a budget's unit, from the tables in genai-prices.

The tables ship with that package, so nothing here uses the network. It takes most of a second to
import, so it is imported on first use.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal, InvalidOperation
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

TOKENS = "tokens"
_DOLLARS = re.compile(r"USD(?:/([0-9]+))?")

# Counts under genai-prices' names. Each total includes its parts: `input_tokens` includes
# `cache_read_tokens` and `cache_write_tokens`, and `output_tokens` includes reasoning.
TokenCounts = Mapping[str, int]
# What else a price depends on, such as {"service_tier": "priority"} or {"speed": "fast"}.
PriceContext = Mapping[str, str]
# Dollars by genai-prices' names: `_mtok` for a million tokens, and `_kcount` for a thousand uses.
Rates = Mapping[str, Decimal]

# The count that each of these is a part of. A part with no rate of its own has the whole's.
_WHOLES = {
    "cache_read_tokens": "input_tokens",
    "cache_write_tokens": "input_tokens",
    "cache_write_1h_tokens": "cache_write_tokens",
    "cache_write_12h_tokens": "cache_write_tokens",
    "input_audio_tokens": "input_tokens",
    "output_audio_tokens": "output_tokens",
    "output_reasoning_tokens": "output_tokens",
}
# A cache write for 12 hours costs this many times fresh input (OpenAI's pricing page, as the notes
# in genai-prices give it). The tables have no rate for it.
_TWELVE_HOUR_FACTOR, _TWELVE_HOUR_EXCEPTIONS = Decimal(2), {"gpt-6.1-terra": Decimal("2.5")}


class Unpriced(ValueError):
    """The provider, model, unit or usage cannot be turned into an amount."""


@dataclass(frozen=True, eq=False)
class Price:
    """What one model costs at one provider."""

    provider: Provider
    model: ModelInfo

    def cost(self, usage: TokenCounts, unit: str) -> int:
        """What `usage` costs now, rounded up to the unit."""
        if unit == TOKENS:
            return usage.get("input_tokens", 0) + usage.get("output_tokens", 0)
        rates = self.rates(usage.get("input_tokens", 0), {}, datetime.now(UTC))
        return in_units(dollars_for(usage, rates), unit)

    def rates(self, input_tokens: int, context: PriceContext, at: datetime) -> Rates:
        """The rates at the time `at` for a prompt of this length."""
        return _rates(self, self.step(input_tokens), tuple(context.items()), minute_of(at))

    def step(self, input_tokens: int) -> int:
        """The shortest prompt that has the same rates as one of this length."""
        return max((start + 1 for start in self._step_starts if input_tokens > start), default=0)

    @cached_property
    def _step_starts(self) -> set[int]:
        """The lengths of prompt above which some rate changes."""
        listed = self.model.prices
        prices = [each.prices for each in listed] if isinstance(listed, list) else [listed]
        prices += [variant.prices for variant in self.model.price_variants or ()]
        rates = [rate for price in prices for rate in vars(price).values()]
        return {tier.start for rate in rates for tier in getattr(rate, "tiers", ())}

    def has_variant(self, context: PriceContext) -> bool:
        """Whether the tables have rates of their own for this context."""
        return any(variant.when == context for variant in self.model.price_variants or ())


def dollars_for(usage: TokenCounts, rates: Rates) -> Decimal:
    """The exact cost of one request's tokens. Raises `Unpriced` if the counts contradict.

    genai-prices has this sum too, but checks its tables on every call, which would be a third of
    the CPU that a guarded call takes.
    """
    own_tokens = dict(usage)
    for part, whole in _WHOLES.items():
        if usage.get(part):
            own_tokens[whole] = own_tokens.get(whole, 0) - usage[part]
    # Cached audio is both cached and audio, and answers do not say how much of it there is.
    overlap = min(max(0, -own_tokens.get("input_tokens", 0)), usage.get("input_audio_tokens", 0))
    if overlap:
        own_tokens["input_tokens"] += overlap
        own_tokens["cache_read_tokens"] = own_tokens.get("cache_read_tokens", 0) - overlap
    millionths = Decimal(0)
    for name, tokens in own_tokens.items():
        if tokens < 0:
            raise Unpriced(f"The parts of {name} come to more than the whole.")
        while (rate := rates.get(name.replace("_tokens", "_mtok"))) is None and name in _WHOLES:
            name = _WHOLES[name]
        millionths += (rate or 0) * tokens
    return millionths.scaleb(-6) + rates.get("requests_kcount", Decimal(0)).scaleb(-3)


def minute_of(at: datetime) -> datetime:
    """No rate changes within a minute, so what is worked out for one can be kept."""
    return at.replace(second=0, microsecond=0)


@lru_cache(maxsize=1024)
def _rates(price: Price, step: int, context: tuple[tuple[str, str], ...], at: datetime) -> Rates:
    listed = vars(price.model.get_prices(at, dict(context)))
    rates = {name: _at_step(rate, step) for name, rate in listed.items() if rate is not None}
    if "cache_write_mtok" in rates and "gpt" in price.model.id:
        name = price.model.id.rpartition("openai.")[2]
        factor = _TWELVE_HOUR_EXCEPTIONS.get(name, _TWELVE_HOUR_FACTOR)
        rates.setdefault("cache_write_12h_mtok", rates["input_mtok"] * factor)
    return rates


def find_provider(provider: str) -> Provider:
    """The provider with this id, such as "openai", or whose API is at this URL."""
    try:
        from genai_prices.data_snapshot import get_snapshot
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "Prices need genai-prices, which comes with Earmark's extra `llm`. "
            "In a checkout: pip install '.[llm]'"
        ) from error
    id_and_url = (None, provider) if "://" in provider else (provider, None)
    try:
        return get_snapshot().find_provider(None, *id_and_url)
    except LookupError:
        raise Unpriced(f"genai-prices knows no provider {provider!r}.") from None


@lru_cache(maxsize=1024)
def find_price(provider: str, model: str, *, generates: bool = True) -> Price:
    """Raises `Unpriced` unless input has a price, and output too if the model `generates`."""
    seller = find_provider(provider)
    from genai_prices.data_snapshot import get_snapshot

    try:
        _, found = get_snapshot().find_provider_model(model, seller, None, None)
    except LookupError:
        raise Unpriced(f"genai-prices has no price for {model!r} at {seller.id}.") from None
    return _paid(Price(seller, found), generates)


def own_price(model: str, rates: Mapping[str, str | int | Decimal]) -> Price:
    """A price that the tables lack, in dollars: `{"input_mtok": "3", "output_mtok": "15"}`.

    A rate may be zero, but neither of those two may be left out.
    """
    seller = find_provider("openai")
    from genai_prices.types import ClauseEquals, ModelInfo, ModelPrice, Usage

    known = ModelPrice()
    if unknown := [name for name in rates if not hasattr(known, name)]:
        raise Unpriced(f"{unknown[0]!r} is not a rate. Use names such as input_mtok.")
    try:
        exact = {name: Decimal(str(rate)) for name, rate in rates.items()}
        price = Price(seller, ModelInfo(model, ClauseEquals(model), prices=ModelPrice(**exact)))
        price.model.get_prices(datetime.now(UTC)).calc_price(Usage())
        if not {"input_mtok", "output_mtok"} <= exact.keys():
            raise Unpriced("A rate is missing.")
    except (InvalidOperation, ValueError) as error:
        raise Unpriced(
            f"The rates of {model!r} must be dollars per million tokens, such as '2.50', and "
            "include input_mtok and output_mtok."
        ) from error
    return price


def check_unit(unit: str) -> None:
    """Raises `Unpriced` unless usage can be counted in this unit."""
    if unit != TOKENS:
        units_per_dollar(unit)


def in_units(dollars: Decimal, unit: str) -> int:
    """US dollars in `USD` (cents) or `USD/n`, rounded up."""
    return math.ceil(dollars * units_per_dollar(unit))


@lru_cache(maxsize=64)
def units_per_dollar(unit: str) -> int:
    match = _DOLLARS.fullmatch(unit)
    if not match:
        raise Unpriced(
            f"Model prices are in US dollars, and {unit} is not converted. "
            f"Use a budget in USD or in {TOKENS}."
        )
    return int(10 ** int(match[1] or 2))


def _paid(price: Price, generates: bool) -> Price:
    # In the tables, a missing or zero rate can mean free, unknown, or billed in another way.
    rates = vars(price.model.get_prices(datetime.now(UTC)))
    for side in ("input", "output") if generates else ("input",):
        if not _at_step(rates.get(f"{side}_mtok") or Decimal(0), 0):
            raise Unpriced(
                f"The price of {side} tokens for {price.model.id!r} is zero or missing, so its "
                "calls would count as free."
            )
    return price


def _at_step(rate: Any, input_tokens: int) -> Decimal:
    """A rate for a prompt of this length."""
    if isinstance(rate, Decimal):
        return rate
    steps: list[Decimal] = [tier.price for tier in rate.tiers if input_tokens > tier.start]
    return [rate.base, *steps][-1]
