"""Choosing which holds may be resolved, reporting on them, and waiting until they settle."""

import time
from collections import defaultdict
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import click

from earmark.cli.common.failures import Exit, document, explain, refusal
from earmark.cli.common.output import note, print_json
from earmark.cli.common.parallel import call_for_each, in_parallel
from earmark.cli.holds.listing import is_awaiting, note_sub_budgets, print_holds
from earmark.cli.holds.search import Found, summary
from earmark.cli.resolve.costs import Sharing, sharing_for
from earmark.client.amounts import format_amount, parse_amount
from earmark.client.errors import EarmarkError, NotSettled, OutcomeUnknown
from earmark.definitions import Code, Effect, State

if TYPE_CHECKING:
    from earmark import Client
    from earmark.wire.answers import Operation

# Waiting ends once this long has passed with no hold settled.
PATIENCE_S = 30.0
# Above this many holds in a budget, listing them is cheaper than reading each.
_READ_ONE_BY_ONE = 20


class Resolution:
    """One run of `earmark resolve`. `each` and `total` are amounts as they were typed."""

    def __init__(
        self,
        client: Client,
        effect: Effect,
        reason: str,
        claimed_too: bool,
        each: str | None,
        total: str | None,
    ) -> None:
        self.client, self.effect, self.reason = client, effect, reason
        self.spares_claimed = effect is Effect.NONE and not claimed_too
        self.each, self.total = each, total
        self.sharing: Sharing | None = None
        # By the hold's name. A hold that is not here cost what was held.
        self.costs: dict[str, int] = {}
        self.skipped: dict[str, list[Found]] = defaultdict(list)

    def named(self, budget: str, keys: tuple[str, ...]) -> list[Found]:
        """Refuses them all if any cannot be resolved as asked: the list may be the wrong one."""
        read = in_parallel(lambda key: self.client.operation(budget, key), dict.fromkeys(keys))
        found = [Found(budget, operation) for operation in read]
        self._work_out_costs(found, None)
        for each in found:
            if (obstacle := self._obstacle(each.operation)) and not self._is_done(each):
                raise refusal(
                    409,
                    Code.NOT_OPEN,
                    f"Operation '{each.operation.operation_key}' is {obstacle}. Nothing was "
                    "changed. Leave it out, or look with `earmark operation`.",
                )
        return self._open_among(found)

    def picked(self, found: list[Found], selection: str) -> list[Found]:
        """Those that can be resolved. `selection` is a digest of the options that picked them."""
        if holds := self._open_among(found):
            self._work_out_costs(holds, selection)
        return holds

    def preview(self, holds: list[Found], as_json: bool) -> None:
        if as_json:
            print_json(self._document(wouldResolve=list(map(self._brief, holds))))
        else:
            print_holds(holds, self.client.now(), costs=self.costs)
        self._note_skipped()
        note(f"Would resolve {self._outcome(holds)}. Nothing was changed.")

    def carry_out(self, holds: list[Found], as_json: bool) -> Exit:
        reported: list[Found] = []
        failure = None
        try:
            self._note_sharing(holds)
            self._report(holds, reported)
            _wait_until_settled(self.client, reported)
        except EarmarkError as error:
            failure = error
        except KeyboardInterrupt:
            failure = OutcomeUnknown("It was interrupted.")
        reported.sort(key=Found.order)
        if as_json:
            resolved = list(map(self._brief, reported))
            print_json(self._document(resolved=resolved, error=failure and document(failure)))
        elif reported:
            click.echo(f"Resolved {self._outcome(reported)}.")
        elif not holds:
            click.echo("There was nothing to resolve.")
        self._note_skipped()
        if failure is None:
            return Exit.OK
        code = explain(failure)
        note(f"{len(reported):,} of {len(holds):,} reports are stored. It is safe to run it again.")
        return code

    def cost_in_words(self, holds: list[Found]) -> str:
        """The end of a sentence about these holds, if their cost was given."""
        if not (holds and self.costs):
            return ""
        unit = holds[0].operation.unit
        if self.sharing is None:
            cost = format_amount(self.costs[holds[0].name], unit)
            return f", for {cost}" if len(holds) == 1 else f", for {cost} each"
        part, total = sum(self.costs[hold.name] for hold in holds), self.sharing.total
        whole = "in all" if part == total else f"of the total of {format_amount(total, unit)}"
        return f", for {format_amount(part, unit)} {whole}"

    def _open_among(self, found: list[Found]) -> list[Found]:
        holds = []
        for each in found:
            if obstacle := self._obstacle(each.operation):
                self.skipped[obstacle].append(each)
            else:
                holds.append(each)
        return holds

    def _work_out_costs(self, holds: list[Found], selection: str | None) -> None:
        if self.total is not None:
            self.sharing = sharing_for(holds, self.total, selection)
            self.costs = {hold.name: self.sharing.share(hold) for hold in holds}
        elif self.each is not None:
            self.costs = {hold.name: parse_amount(self.each, hold.operation.unit) for hold in holds}

    def _note_sharing(self, holds: list[Found]) -> None:
        """Leaves the sharing on every picked hold before any settles, for a repeat to find."""
        if self.sharing and self.sharing.selection:
            evidence = self.sharing.evidence()

            def send(hold: Found) -> None:
                self.client.unknown(hold.budget, hold.operation.operation_key, evidence=evidence)

            call_for_each(send, [hold for hold in holds if not Sharing.noted_on(hold)])

    def _report(self, holds: list[Found], reported: list[Found]) -> None:
        def send(hold: Found) -> None:
            key, cost = hold.operation.operation_key, self.costs.get(hold.name)
            evidence = {"reason": self.reason}
            self.client.observe(hold.budget, key, self.effect, cost, evidence=evidence)
            reported.append(hold)

        call_for_each(send, holds)

    def _obstacle(self, operation: Operation) -> str | None:
        if operation.state is not State.HELD:
            return f"already {operation.state}"
        if operation.sub_budget:
            return "the hold of a sub-budget, which `earmark budgets close` ends"
        if _effects(operation):
            return "already reported on"
        if is_awaiting(operation):
            return "awaiting approval and not a permit (`earmark reject` frees it)"
        if operation.claimed and self.spares_claimed:
            return "claimed, so the work was started (--include-claimed frees it even so)"
        return None

    def _is_done(self, hold: Found) -> bool:
        operation = hold.operation
        amounts = [seen.amount for seen in operation.observations if seen.amount is not None]
        same_cost = self.costs.get(hold.name) in (None, max(amounts, default=operation.amount))
        return _effects(operation) == {self.effect} and same_cost

    def _outcome(self, holds: list[Found]) -> str:
        return f"{summary(holds)} as {self.effect}{self.cost_in_words(holds)}"

    def _document(self, **members: object) -> dict[str, object]:
        skipped = [
            self._brief(hold) | {"why": why, "cost": None}
            for why, holds in self.skipped.items()
            for hold in holds
        ]
        return {"effect": self.effect, **members, "skipped": skipped}

    def _brief(self, hold: Found) -> dict[str, Any]:
        budget, held = hold
        return {
            "budget": budget,
            "operationKey": held.operation_key,
            "amount": held.amount,
            "cost": self.costs.get(hold.name),
            "unit": held.unit,
        }

    def _note_skipped(self) -> None:
        for why, holds in self.skipped.items():
            note(f"Left {len(holds):,} alone: {why}.")
            note_sub_budgets(holds)


def _effects(operation: Operation) -> set[Effect]:
    return {seen.effect for seen in operation.observations} - {Effect.UNKNOWN}


def still_held(client: Client, holds: list[Found]) -> list[Found]:
    """Those that are held now, read afresh. It never adds one."""
    revisions: dict[str, dict[str, int]] = defaultdict(dict)
    for budget, hold in holds:
        revisions[budget][hold.operation_key] = hold.state_revision

    def read(budget: str) -> list[Found]:
        wanted, last = revisions[budget], max(revisions[budget].values())
        if len(wanted) <= _READ_ONE_BY_ONE:
            fresh = [client.operation(budget, key) for key in wanted]
        else:
            listed = client.holds(budget)
            fresh = list(takewhile(lambda each: each.state_revision <= last, listed))
        return [
            Found(budget, o) for o in fresh if o.operation_key in wanted and o.state is State.HELD
        ]

    return [hold for some in in_parallel(read, revisions) for hold in some]


def _wait_until_settled(client: Client, holds: list[Found]) -> None:
    last_progress, pause = time.monotonic(), 0.025
    while holds:
        time.sleep(pause)
        before, holds, pause = len(holds), still_held(client, holds), min(pause * 2, 1.0)
        if len(holds) < before:
            last_progress = time.monotonic()
        elif time.monotonic() - last_progress > PATIENCE_S:
            raise NotSettled(holds[0].operation)
