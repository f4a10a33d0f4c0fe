"""What a finished call cost, from the usage in the provider's answer."""

from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from earmark.integrations.llm.apis import Api, maker_of
from earmark.integrations.llm.inspection import Json
from earmark.integrations.llm.quotes import Quote
from earmark.pricing.prices import Context, Price, Unpriced, find_price, find_provider

_FLAVORS = {
    Api.CHAT: "chat",
    Api.RESPONSES: "responses",
    Api.MESSAGES: "default",
    Api.EMBEDDINGS: "embeddings",
}
_SEARCHES = {"web_search_call": "web_searches", "file_search_call": "storage_searches"}
# Calls in a response that cost only their tokens.
_FREE_CALLS = ("function", "custom_tool", "local_shell", "apply_patch", "computer", "mcp", "tool_")
# A model may lack these rates, and such usage would then count as text or as nothing.
_OWN_RATES = {
    "web_searches": "web_searches_kcount",
    "storage_searches": "storage_searches_kcount",
    "input_audio_tokens": "input_audio_mtok",
    "output_audio_tokens": "output_audio_mtok",
}
_LONGEST_ID = 100


class Bill(NamedTuple):
    amount: int
    evidence: Json


def bill(quote: Quote, answer: Json | None) -> Bill | None:
    """None if the answer has no usage that makes sense."""
    if answer is None or quote.api is None or quote.price is None:
        return None
    try:
        return _bill(quote, quote.api, quote.price, answer)
    except (ArithmeticError, AttributeError, KeyError, TypeError, ValueError):
        return None


def _bill(quote: Quote, api: Api, asked: Price, answer: Json) -> Bill:
    served = asked if quote.price_is_own else _price_of(answer, asked)
    counts = _counts(api, asked, answer)
    has_fees = quote.has_fees
    if api is Api.RESPONSES:
        calls = [item["type"] for item in answer.get("output") or ()]
        counts.update(_SEARCHES[kind] for kind in calls if kind in _SEARCHES)
        has_fees |= any(
            kind.endswith("_call") and kind not in _SEARCHES and not kind.startswith(_FREE_CALLS)
            for kind in calls
        )
    if not counts:
        raise ValueError("no call is served for no tokens")
    has_fees |= any(counts[name] and not served.has_rate(r) for name, r in _OWN_RATES.items())

    # Anthropic's totals leave out compaction and other models, which only the iterations show.
    steps = answer["usage"].get("iterations") or ()
    parts = [(served, counts)]
    if any(step["type"] != "message" for step in steps):
        parts = [(_price_of(step, asked), _counts(api, asked, {"usage": step})) for step in steps]
        parts.append((served, Counter(web_searches=counts["web_searches"])))
    context = _context(quote, api, served, answer)
    amount = sum(price.cost(part, quote.unit, context, quote.at) for price, part in parts)

    evidence: Json = {"model": served.model.id[:_LONGEST_ID], "usage": dict(counts)}
    if isinstance(answer.get("id"), str):
        evidence["responseId"] = answer["id"][:_LONGEST_ID]
    if has_fees:
        evidence["unpricedFees"] = True
        amount = max(amount, quote.ceiling or quote.hold)
    return Bill(amount, evidence)


def _counts(api: Api, price: Price, answer: Json) -> Counter[str]:
    """Providers that copy OpenAI's format report cached tokens in ways of their own."""
    provider, flavor = price.provider, _FLAVORS[api]
    if api is Api.MESSAGES or all(e.api_flavor != flavor for e in provider.extractors or ()):
        provider = find_provider(maker_of(api))
    _, usage = provider.extract_usage(answer, api_flavor=flavor)
    return Counter({name: count for name, count in vars(usage).items() if count})


def _price_of(answer: Json, asked: Price) -> Price:
    """An alias or a fallback can be served by another model than the one asked for."""
    if isinstance(model := answer.get("model"), str):
        with suppress(Unpriced):
            return find_price(asked.provider.id, model)
    return asked


def _context(quote: Quote, api: Api, price: Price, answer: Json) -> Context:
    name, source = ("speed", answer["usage"]) if api is Api.MESSAGES else ("service_tier", answer)
    served = str(source.get(name))
    if served in ("default", "standard") or price.has_variant({name: served}):
        return {name: served}
    return quote.context
