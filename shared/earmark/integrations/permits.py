"""The permit that a caller brings to a paid tool: finding it, checking it and claiming it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NoReturn

from earmark.client import errors
from earmark.client.amounts import format_amount, parse_amount
from earmark.client.base import new_key
from earmark.client.clients import AsyncClient, Client
from earmark.client.steps import CancellationPoint, Steps, Uninterrupted, attempt
from earmark.client.tools import PERMIT_META, TOOL_ACTION, tool_digest, tool_resource
from earmark.definitions import Code, Effect, State
from earmark.integrations.holds import GuardHold
from earmark.integrations.runs import Arguments, Labelling, ToolPrice, ToolRun, labels_of, price_of
from earmark.wire.answers import Operation


class PermitRefused(errors.EarmarkError):
    """This call did not run the tool. `code` is stable, and the message is for people."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code

    def __str__(self) -> str:
        return str(self.args[1])


@dataclass(frozen=True)
class PresentedPermit:
    """A permit for this tool and these arguments, as it was when the call arrived."""

    hold: GuardHold
    operation: Operation

    def claim(self, price: ToolPrice, labels: Labelling, arguments: Arguments) -> Steps[ToolRun]:
        """Wins the permit's one run, if it has the labels and holds the price."""
        try:
            text, needed = price_of(price, arguments), labels_of(labels, arguments)
        except Exception as error:
            yield from self.abandon(error)
            raise
        for name, value in needed.items():
            if self.operation.labels.get(name) != value:
                yield from self.refuse(
                    "wrong_labels", f"This call needs a permit with the label {name}={value!r}."
                )
        held, unit = self.operation.amount, self.operation.unit
        try:
            amount = parse_amount(text, unit, round_up=True)
            covered = amount <= held
        except errors.AmountError:
            covered = False
        if not covered:
            yield from self.refuse(
                "price_not_covered",
                f"This call costs {text} and its permit is for {format_amount(held, unit)}. "
                "Authorize the full price.",
            )
        with _as_refusal():
            yield from self.hold.take(lambda: _send_claim(self.hold))
        return ToolRun(self.hold, unit, held, amount)

    def refuse(self, code: str, cause: str) -> Steps[NoReturn]:
        """Frees the permit, which names a call that can never be served, and raises."""
        yield from self._release(refused=code)
        raise PermitRefused(code, f"{cause} The tool did not run, and this call cost nothing.")

    def abandon(self, error: BaseException) -> Steps[None]:
        """Frees the permit, because `error` ended the call before its claim."""
        return self._release(error=type(error).__name__)

    def _release(self, **evidence: str) -> Steps[None]:
        # What another run has claimed or reported is not ours to deny.
        operation = self.operation
        if operation.state is State.HELD and not (operation.claimed or operation.observations):
            yield from self.hold.report(Effect.NONE, None, **evidence)


def find_permit(
    observer: Client | AsyncClient, meta: object, tool: str, arguments: Arguments
) -> Steps[PresentedPermit]:
    """The permit that `meta` names. One for another call, or not yet approved, is left alone."""
    named = meta.get(PERMIT_META) if isinstance(meta, Mapping) else None
    if not isinstance(named, Mapping) or not {"budget", "operationKey"} <= named.keys():
        raise PermitRefused(
            "no_permit",
            f"{tool} is a paid tool, and the call's _meta names no permit. It did not run, and no "
            "money moved. Send the _meta that Earmark's authorize_tool returns.",
        )
    hold = GuardHold(observer, named["budget"], named["operationKey"], new_key())
    with _as_refusal():
        # Even a cancelled call reads its permit, since it may free only one that is its own.
        operation: Operation = yield Uninterrupted(
            lambda: observer.operation(hold.budget, hold.operation_key)
        )
        digest = tool_digest(arguments)
    if (operation.action, operation.resource) != (TOOL_ACTION, tool_resource(tool)):
        code, other = "wrong_tool", f"another tool than {tool}"
    elif operation.arguments_digest != digest:
        code, other = "wrong_arguments", "other arguments"
    elif operation.approval and operation.approval.status == "awaiting":
        # This comes before any check that could release the request.
        raise PermitRefused(
            Code.AWAITING_APPROVAL,
            "The permit awaits a person's approval. The tool did not run, and the request is "
            "unchanged. Call again once it is approved.",
        )
    else:
        return PresentedPermit(hold, operation)
    raise PermitRefused(
        code,
        f"The permit is for {other}. The tool did not run, and the permit is unchanged. "
        "Authorize exactly the call that you make.",
    )


def resume(run: ToolRun) -> Steps[None]:
    """Checks that a run which was paused may go on. Part of its work may have been done."""
    # Earmark answers the winner of a claim again for as long as the permit is open.
    with _as_refusal():
        yield from attempt(lambda: Uninterrupted(lambda: _send_claim(run.hold)), run.raised)
    yield from attempt(CancellationPoint, run.raised)


def _send_claim(hold: GuardHold) -> object:
    return hold.client.claim(hold.budget, hold.operation_key, claim_key=hold.claim_key)


@contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except errors.Unauthenticated:
        # The fault is in the tool's own key, and not in the caller's permit.
        raise
    except (errors.Refused, errors.InvalidInput) as error:
        code = error.code if isinstance(error, errors.Refused) else Code.INVALID_REQUEST
        raise PermitRefused(code, f"This call did not run the tool. {error}") from error
