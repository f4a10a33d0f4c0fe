"""The model, tokens and response id of a call, from whatever evidence came with its cost."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class InvoiceUsage(NamedTuple):
    """What an invoice says about a call. The cached tokens are among the input tokens."""

    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    response_id: str | None = None

    @classmethod
    def of(cls, evidence: Mapping[str, Any]) -> InvoiceUsage:
        """Any observer can write any evidence, so a member of another type counts as absent."""
        counts = evidence.get("usage")
        if isinstance(counts, dict):
            # An LLM call's, which leaves out the counts that are 0.
            tokens = [counts.get(name, 0) for name in cls._fields[1:5]]
            tokens = tokens if counts.keys() & cls._fields[1:5] else [None] * 4
        else:
            # An A2A turn's.
            tokens = [evidence.get("inputTokens"), evidence.get("outputTokens"), None, None]
        read, written, from_cache, to_cache = (n if type(n) is int else None for n in tokens)
        response_id = _text(evidence.get("responseId")) or _text(evidence.get("taskId"))
        return cls(_text(evidence.get("model")), read, written, from_cache, to_cache, response_id)

    def over(self, earlier: InvoiceUsage) -> InvoiceUsage:
        """This usage, with what it does not say taken from an earlier observation's."""
        return InvoiceUsage._make(
            old if new is None else new for new, old in zip(self, earlier, strict=True)
        )


NO_USAGE = InvoiceUsage()


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None
