"""The most that a request can cost, for any output cap."""

import math
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal

from earmark.definitions import MAX_AMOUNT
from earmark.metering.bounds import InputBound
from earmark.metering.formats.base import Format, names
from earmark.metering.models import Model, Site
from earmark.metering.needs import Json, Needs

ACTION = "generate"
_LONGEST_RESOURCE = 256
# These stop working, and billing, when the connection closes. Bedrock, Groq, Google and Mistral are
# among those that do not (OpenRouter's docs: "Stream cancellation"), and OpenRouter routes to them.
# OpenAI says the same of calls that are not streamed (its guide "Background mode").
_STOP_ON_HANG_UP = names(
    "openai azure anthropic fireworks novita together cohere avian x-ai cloudflare deepseek"
)
_NO_INPUT = InputBound(0, 0, 0)


@dataclass(eq=False)
class Quote:
    """One request's worst case in `unit`: `base`, plus `per_token` for each token of output.

    Without a `format` the endpoint's usage is not read, and the call counts as its hold.
    """

    site: Site
    model: Model
    format: Format | None
    content: bytes
    arguments_digest: str
    unit: str
    ceiling: int | None
    at: datetime
    body: Json = field(default_factory=dict)
    needs: Needs = field(default_factory=Needs)
    input: InputBound = _NO_INPUT
    base: Decimal = Decimal(0)
    per_token: Decimal = Decimal(0)
    # Where Earmark may write an output cap. Empty if it may not, or has no reason to.
    cap_path: tuple[str, ...] = ()
    # The most that the call writes if it is sent as it is. None if that is not known.
    most_output: int | None = 0
    is_signed: bool = False

    @property
    def resource(self) -> str:
        name = f"{self.model.provider}/{self.model.name}" if self.format else self.model.name
        return f"llm:{name}"[:_LONGEST_RESOURCE]

    @property
    def worst_case(self) -> int | None:
        """The hold for the request as it is. None if it must be given a cap."""
        return None if self.most_output is None else self.hold(self.most_output)

    @property
    def reads_on(self) -> bool:
        """Whether to read on to the usage when the caller hangs up.

        That is so if the provider goes on working, or if no estimate could come near the input.
        """
        needs = self.needs
        uses_tools = needs.unbounded or needs.searches or needs.other_tool_uses
        goes_on = needs.in_background or self.model.provider not in _STOP_ON_HANG_UP
        return bool(goes_on or uses_tools or self.input.is_window)

    def hold(self, cap: int) -> int:
        """The worst case if the model writes at most `cap` tokens."""
        return min(max(1, math.ceil(self.base + self.per_token * cap)), MAX_AMOUNT)

    def cap_within(self, amount: int) -> int:
        """The largest output cap that `amount` pays for."""
        return max(0, int((amount - self.base) // self.per_token)) if self.per_token else 0

    def advice(self, room: int, *terms: int | None) -> str:
        """A sentence for a denial if a lower cap would fit `room` and these terms, or nothing."""
        cap = self.cap_within(min(most for most in (room, *terms) if most is not None))
        if cap <= self.needs.thinking_budget or cap >= (self.most_output or math.inf):
            return ""
        return f" The call would fit with an output cap of at most {cap:,} tokens."
