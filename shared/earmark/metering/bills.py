"""From usage to an amount."""

import operator
from collections.abc import Callable
from decimal import Decimal
from functools import reduce
from typing import NamedTuple

from earmark.definitions import MAX_AMOUNT
from earmark.metering.formats.base import ModelRun, Usage
from earmark.metering.models import Model
from earmark.metering.needs import Json
from earmark.metering.outcomes import named
from earmark.metering.quotes import Quote
from earmark.metering.tiers import served_tier
from earmark.pricing.prices import TOKENS, Unpriced, dollars_for, in_units


class Bill(NamedTuple):
    """What a call cost in the budget's unit, and the evidence for that."""

    amount: int
    evidence: Json


def bill(
    quote: Quote,
    usage: Usage,
    answered_by: object,
    find: Callable[[str], Model],
    may_have_fees: bool = True,
) -> Bill:
    """Raises `ValueError` if the usage makes no sense or cannot be priced.

    `answered_by` is the model that the answer names, and `find` looks up such a name. A call that
    failed before any output has no fees.
    """
    tokens = reduce(operator.add, (run.counts for run in usage.runs))
    if not tokens and usage.stated_cost is None and not usage.is_waived:
        raise ValueError("no call is served for no tokens")
    model = _serving_model(quote, answered_by, find)
    evidence = named(model=model.id) | {"usage": {**tokens, **usage.tool_counts}}
    if quote.unit == TOKENS:
        amount = tokens["input_tokens"] + tokens["output_tokens"]
    elif usage.stated_cost is not None:
        amount = in_units(usage.stated_cost, quote.unit)
        evidence["statedCost"] = True
    elif usage.is_waived:
        amount = 0
    else:
        amount = _at_list_prices(quote, usage, model, find, evidence)
        if may_have_fees and "unpricedFees" in evidence and quote.needs.unbounded:
            amount = max(amount, quote.ceiling or 0)
    return Bill(min(amount, MAX_AMOUNT), evidence)


def _serving_model(quote: Quote, name: object, find: Callable[[str], Model]) -> Model:
    """An alias or a fallback can be served by another model than the one asked for."""
    asked = quote.model
    # Bedrock's answers leave out the region, which is part of the price.
    if asked.is_mapped or asked.provider == "aws" or not isinstance(name, str):
        return asked
    served = find(name)
    # The user's rates are for the names that requests use.
    return served if served.price and not (served.is_mapped and asked.price) else asked


def _at_list_prices(
    quote: Quote, usage: Usage, model: Model, find: Callable[[str], Model], evidence: Json
) -> int:
    needs = quote.needs
    dollars = usage.estimated_fees
    is_priced = not (usage.has_unpriced_fees or needs.has_unpriced_fees)
    for run in usage.runs:
        by = find(run.model) if run.model and run.model != quote.model.name else None
        if by is None or by.price is None:
            is_priced &= by is None
            by = quote.model if run.model and quote.model.price else model
        cost, is_tier_priced = _cost_of_tokens(quote, usage, run, by, evidence)
        dollars += cost
        is_priced &= is_tier_priced
    rates = model.price.rates(0, {}, quote.at) if model.price and usage.tool_counts else {}
    for name, uses in usage.tool_counts.items():
        fee = rates.get(f"{name}_kcount", Decimal(0)) / 1000
        fee = (needs.search_fee if name == "web_searches" else None) or fee
        dollars += fee * uses
        is_priced &= fee > 0 or model.has_own_rates
    if usage.estimated_fees or needs.always_searches:
        evidence["estimate"] = True
    if not is_priced:
        evidence["unpricedFees"] = True
    return in_units(dollars, quote.unit)


def _cost_of_tokens(
    quote: Quote, usage: Usage, run: ModelRun, model: Model, evidence: Json
) -> tuple[Decimal, bool]:
    """The dollars for one model's work, and whether its tier's price is known."""
    if model.price is None:
        raise Unpriced(f"{model.name!r} has no price.")
    tier = served_tier(quote.site, model, model.price, quote.needs.service, usage.service)
    rates = tier.price.rates(run.counts["input_tokens"], tier.context, quote.at)
    if tier.context:
        evidence |= named(tier=" ".join(tier.context.values()))
    return dollars_for(run.counts, rates) * tier.factor, tier.is_priced
