"""The most tokens that a model writes in one answer, which genai-prices does not record."""

from earmark.pricing.prices import Price

# By genai-prices' model id, as LiteLLM's model table lists them. A model that is missing here is
# held at its context window, which is safe and only holds more.
_MODELS_BY_CAP = {
    4_096: "gpt-3.5-turbo gpt-3.5-turbo-1106 gpt-4-turbo gpt-4o-2024-05-13 ft:gpt-3.5-turbo-",
    16_384: "gpt-4o gpt-4o-mini ft:gpt-4o ft:gpt-4o-mini gpt-5.3",
    32_768: "gpt-4.1 gpt-4.1-mini gpt-4.1-nano",
    100_000: "o1 o1-pro o3 o3-mini o3-pro o4-mini",
    128_000: """
        gpt-5 gpt-5-mini gpt-5-nano gpt-5.1 gpt-5.1-codex-mini gpt-5.2 gpt-5.2-pro gpt-5.3-codex
        gpt-5.4 gpt-5.4-mini gpt-5.4-nano gpt-5.4-pro gpt-5.5 gpt-5.5-pro gpt-5.6-luna gpt-5.6-sol
        gpt-5.6-terra gpt-6-astra gpt-6-luna gpt-6-sol gpt-6.1-sol gpt-6.1-terra gpt-6.2-astra
        gpt-6.2-sol gpt-6.3-astra gpt-chat-latest
    """,
    272_000: "gpt-5-pro",
}
OUTPUT_CAPS = {model: cap for cap, models in _MODELS_BY_CAP.items() for model in models.split()}


def output_cap(price: Price) -> int | None:
    return OUTPUT_CAPS.get(price.model.id, price.model.context_window)
