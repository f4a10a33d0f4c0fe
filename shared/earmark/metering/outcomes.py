"""What became of a call, as the observation to report."""

import re
from dataclasses import dataclass, field
from typing import Self

from earmark.definitions import Effect
from earmark.metering.needs import Json
from earmark.metering.references import Reference, created_by

# Names and ids come from the provider. At this length all of the evidence stays within 1 KB.
_NAME = re.compile(r"[ !#-\[\]-~]{1,100}")


@dataclass
class Outcome:
    """An observation's effect, amount and evidence, and the answer that they were read from.

    The evidence has `model`, and where they apply `responseId`, `usage` (token counts), `tier`,
    `statedCost`, `estimate`, `unpricedFees`, `cutShortAt` (Earmark's cap), `status` and `error`.
    `pending` is the id of a background response that has not finished.
    """

    effect: Effect
    amount: int | None = None
    evidence: Json = field(default_factory=dict)
    answer: Json = field(default_factory=dict)
    pending: str | None = None

    @classmethod
    def unsent(cls, error: BaseException) -> Self:
        """The request never left, so nothing was billed."""
        return cls(Effect.NONE, evidence={"error": type(error).__name__})

    @classmethod
    def lost(cls, error: BaseException) -> Self:
        """The request may have arrived, and no whole answer came."""
        return cls(Effect.UNKNOWN, evidence={"error": type(error).__name__})

    @property
    def created(self) -> set[Reference]:
        """What the call has put in the provider's store."""
        return created_by(self.answer)

    @property
    def warning(self) -> str | None:
        """What to log if Earmark's cap cut the answer short."""
        if "cutShortAt" not in self.evidence:
            return None
        return (
            f"The answer of {self.evidence['model']} was cut short at "
            f"{self.evidence['cutShortAt']:,} tokens, the output cap that Earmark set to fit the "
            "budget. Set a cap on the call, or raise the limit."
        )


def named(**texts: object) -> Json:
    """Those of `texts` that are strings, each cut to a short run of plain characters."""
    found = {name: _NAME.match(text) for name, text in texts.items() if isinstance(text, str)}
    return {name: match[0] for name, match in found.items() if match}
