"""What an upstream's work costs, from its own report or from counted tokens."""

from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from typing import Any, NamedTuple

from earmark.definitions import MAX_AMOUNT
from earmark.pricing.prices import Price, Unpriced, check_unit, find_price, in_units

_MILLION = 10**6
_LONGEST_NAME = 256


class Tier(StrEnum):
    """How an A2A turn's cost was found, from the most exact way to the least."""

    SELF_REPORTED = "self_reported"
    PROVIDER_TOKENIZER = "provider_tokenizer"
    GENERIC = "generic"


class ReportedCost(NamedTuple):
    """What an agent says that a turn cost, in its `metadata.cost`."""

    provider: str | None
    model: str | None
    tokens: tuple[int, int] | None
    dollars: Decimal | None

    @classmethod
    def parse(cls, cost: Any) -> ReportedCost | None:
        """None unless there is a figure and every figure is sound."""
        if not isinstance(cost, dict):
            return None
        figures = [cost.get(name) for name in ("input_tokens", "output_tokens", "cost_usd")]
        *counts, dollars = figures
        if not all(figure is None or _is_quantity(figure) for figure in figures):
            return None
        if any(count is not None and count % 1 for count in counts):
            return None
        # One count without the other would price half of the work at nothing.
        tokens = None if None in counts else (int(counts[0] or 0), int(counts[1] or 0))
        if tokens is None and dollars is None:
            return None
        exact = None if dollars is None else Decimal(str(dollars))
        return cls(_name(cost.get("provider")), _name(cost.get("model")), tokens, exact)


def _is_quantity(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value <= MAX_AMOUNT


def _name(value: object) -> str | None:
    usable = isinstance(value, str) and len(value) <= _LONGEST_NAME and "://" not in value
    return str(value) if usable else None


@dataclass(frozen=True)
class Tariff:
    """How an A2A upstream's turns are priced.

    `fallback_price` is per million tokens. It and `minimum` are in `unit`.
    """

    unit: str
    fallback_price: int
    minimum: int = 0
    provider: str | None = None
    model: str | None = None

    @property
    def takes_model_prices(self) -> bool:
        try:
            check_unit(self.unit)
        except Unpriced:
            return False
        return True

    def counted(self, input_tokens: int, output_tokens: int) -> int:
        return self._tokens(self._price(self.provider, self.model), input_tokens, output_tokens)

    def reported(self, report: ReportedCost) -> int | None:
        """None if the report cannot be put in this unit."""
        # An agent whose price table lacks its model reports real tokens at zero dollars.
        if report.dollars is not None and (report.dollars or not any(report.tokens or ())):
            with suppress(Unpriced):
                return in_units(report.dollars, self.unit)
        if report.tokens is None:
            return None
        price = self._price(report.provider or self.provider, report.model)
        return self._tokens(price or self._price(self.provider, self.model), *report.tokens)

    def charge(self, cost: int) -> int:
        return min(max(cost, self.minimum), MAX_AMOUNT)

    def _price(self, provider: str | None, model: str | None) -> Price | None:
        if provider and model and self.takes_model_prices:
            with suppress(Unpriced):
                return find_price(provider, model)
        return None

    def _tokens(self, price: Price | None, input_tokens: int, output_tokens: int) -> int:
        if price:
            with suppress(Unpriced):
                usage = {"input_tokens": input_tokens, "output_tokens": output_tokens}
                return price.cost(usage, self.unit)
        return -(-(input_tokens + output_tokens) * self.fallback_price // _MILLION)
