"""One run of a guarded tool: what it says that it cost, and the report that follows."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from earmark.client.amounts import parse_amount, unit_named
from earmark.client.errors import AmountError
from earmark.client.labelling import Labels, as_text
from earmark.client.steps import Steps, attempt
from earmark.definitions import Effect
from earmark.integrations.frameworks import steers_a_framework
from earmark.integrations.holds import GuardHold

type Arguments = Mapping[str, Any]
type ToolPrice = str | Callable[[Arguments], str]
type Labelling = Labels | Callable[[Arguments], Labels] | None

_current: ContextVar[ToolRun] = ContextVar("earmark_run")


@dataclass
class ToolRun:
    """A tool at work under a hold, and what it has said about its cost. Amounts are in `unit`."""

    hold: GuardHold
    unit: str
    held: int
    price: int
    charges: list[int] = field(default_factory=list)
    nothing_happened: bool = False

    def perform(self, call: Callable[[], object]) -> Steps[Any]:
        """Runs the tool. If it returns, the caller reports with `succeeded` or `failed`."""
        token = _current.set(self)
        try:
            return (yield from attempt(call, self.raised))
        finally:
            # A coroutine whose loop was dropped is destroyed in another context.
            with suppress(ValueError):
                _current.reset(token)

    def succeeded(self) -> Steps[None]:
        if self.nothing_happened and not any(self.charges):
            return self.hold.report(Effect.NONE)
        return self.hold.report(Effect.OCCURRED, sum(self.charges) if self.charges else self.price)

    def failed(self, error: str, effect: Effect = Effect.UNKNOWN) -> Steps[None]:
        charged = sum(self.charges)
        if self.nothing_happened and not charged:
            return self.hold.report(Effect.NONE, error=error)
        # Charges so far may not be all, so they settle only once the hold no longer covers them.
        if charged > self.held:
            return self.hold.report(Effect.OCCURRED, charged, error=error)
        return self.hold.report(effect, error=error, charged=charged)

    def raised(self, error: BaseException) -> Steps[None]:
        """Cancelling and steering are routine, so neither leaves the hold open."""
        if steers_a_framework(error):
            return self.succeeded()
        # asyncio and Trio each have a class of their own for a cancellation.
        cancelled = not isinstance(
            error, Exception | KeyboardInterrupt | SystemExit | GeneratorExit
        )
        return self.failed(type(error).__name__, Effect.OCCURRED if cancelled else Effect.UNKNOWN)


def charge(amount: str) -> None:
    """Inside a guarded tool: add to what this call costs. Without it, the call costs its price."""
    run = _running("charge")
    run.charges.append(parse_amount(with_unit(amount), run.unit, round_up=True))


def nothing_happened() -> None:
    """Inside a guarded tool: this call has spent nothing and will not, even if it now raises."""
    _running("nothing_happened").nothing_happened = True


def price_of(price: ToolPrice, arguments: Arguments) -> str:
    return with_unit(price(arguments) if callable(price) else price)


def labels_of(labels: Labelling, arguments: Arguments) -> dict[str, str]:
    return as_text((labels(arguments) if callable(labels) else labels) or {})


def with_unit(amount: object) -> str:
    # The caller chooses the budget, and so would choose what a bare number means.
    if not isinstance(amount, str):
        raise AmountError(
            f"A tool's price or charge names its unit, such as '0.40 USD', and {amount!r} does not."
        )
    parse_amount(amount, unit_named(amount), round_up=True)
    return amount


def _running(function: str) -> ToolRun:
    if run := _current.get(None):
        return run
    raise RuntimeError(
        f"{function}() was called outside a paid tool, so nothing was reported. In a thread "
        "that the tool starts, run it under contextvars.copy_context()."
    )
