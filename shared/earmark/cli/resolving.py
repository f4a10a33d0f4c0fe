"""Choosing which holds may be resolved, reporting on them, and waiting until they settle."""

import time
from collections import defaultdict
from contextlib import closing
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import click

from earmark.cli.failures import Exit, document, explain
from earmark.cli.finding import PAGE_SIZE, Found, in_parallel, summary
from earmark.cli.operations import print_holds
from earmark.cli.output import note, print_json
from earmark.client.amounts import format_amount, parse_amount
from earmark.client.errors import Conflict, EarmarkError, NotSettled, OutcomeUnknown
from earmark.vocabulary import Code, Effect, State

if TYPE_CHECKING:
    from earmark import Client
    from earmark.wire.answers import Operation

# Waiting ends once this long has passed with no hold settled.
PATIENCE_S = 30.0
# Above this many holds in a budget, listing them is cheaper than reading each.
_READ_ONE_BY_ONE = 20


class Resolution:
    def __init__(self, client: "Client", effect: Effect, reason: str, claimed_too: bool) -> None:
        self.client, self.effect, self.reason = client, effect, reason
        self.spares_claimed = effect is Effect.NONE and not claimed_too
        self.cost: int | None = None
        self.skipped: dict[str, list[Found]] = defaultdict(list)

    def named(self, budget: str, keys: tuple[str, ...], amount: str | None) -> list[Found]:
        """Refuses them all if any cannot be resolved as asked: the list may be the wrong one."""
        read = in_parallel(lambda key: self.client.operation(budget, key), dict.fromkeys(keys))
        found = [Found(budget, operation) for operation in read]
        if amount is not None:
            self.cost = parse_amount(amount, found[0].operation.unit)
        for _, operation in found:
            if (obstacle := self._obstacle(operation)) and not self._is_done(operation):
                raise _conflict(f"Operation '{operation.operation_key}' is {obstacle}.")
        return self.open_among(found)

    def open_among(self, found: list[Found]) -> list[Found]:
        holds = []
        for each in found:
            if obstacle := self._obstacle(each.operation):
                self.skipped[obstacle].append(each)
            else:
                holds.append(each)
        return holds

    def preview(self, holds: list[Found], as_json: bool) -> None:
        if as_json:
            print_json(self._document(wouldResolve=[_brief(hold) for hold in holds]))
        else:
            print_holds(holds, self.client.now())
        self._note_skipped()
        note(f"Would resolve {summary(holds)} as {self._outcome(holds)}. Nothing was changed.")

    def carry_out(self, holds: list[Found], as_json: bool) -> Exit:
        reported: list[Found] = []
        failure = None
        try:
            self._report(holds, reported)
            _wait_until_settled(self.client, reported)
        except EarmarkError as error:
            failure = error
        except KeyboardInterrupt:
            failure = OutcomeUnknown("It was interrupted.")
        reported.sort(key=Found.order)
        if as_json:
            error_document = failure and document(failure)
            print_json(self._document(resolved=list(map(_brief, reported)), error=error_document))
        elif reported:
            click.echo(f"Resolved {summary(reported)} as {self._outcome(reported)}.")
        elif not holds:
            click.echo("There was nothing to resolve.")
        self._note_skipped()
        if failure is None:
            return Exit.OK
        code = explain(failure)
        note(f"{len(reported):,} of {len(holds):,} reports are stored. It is safe to run it again.")
        return code

    def _report(self, holds: list[Found], reported: list[Found]) -> None:
        def send(hold: Found) -> None:
            key, evidence = hold.operation.operation_key, {"reason": self.reason}
            self.client.observe(hold.budget, key, self.effect, self.cost, evidence=evidence)
            reported.append(hold)

        with closing(in_parallel(send, holds)) as sent:
            for done, _ in enumerate(sent, 1):
                if done % 1000 == 0:
                    note(f"{done:,} of {len(holds):,} ...")

    def _obstacle(self, operation: "Operation") -> str | None:
        if operation.state is not State.HELD:
            return f"already {operation.state}"
        if operation.sub_budget:
            return "the hold of a sub-budget, which `earmark budgets close` ends"
        if _effects(operation):
            return "already reported on"
        if operation.claimed and self.spares_claimed:
            return "claimed, so the work was started (--include-claimed frees it even so)"
        return None

    def _is_done(self, operation: "Operation") -> bool:
        amounts = [seen.amount for seen in operation.observations if seen.amount is not None]
        same_cost = self.cost in (None, max(amounts, default=operation.amount))
        return _effects(operation) == {self.effect} and same_cost

    def _outcome(self, holds: list[Found]) -> str:
        if self.cost is None or not holds:
            return self.effect
        return f"{self.effect}, for {format_amount(self.cost, holds[0].operation.unit)}"

    def _document(self, **members: object) -> dict[str, object]:
        skipped = [
            _brief(hold) | {"why": why} for why, holds in self.skipped.items() for hold in holds
        ]
        return {"effect": self.effect, **members, "skipped": skipped}

    def _note_skipped(self) -> None:
        for why, holds in self.skipped.items():
            note(f"Left {len(holds):,} alone: {why}.")


def _effects(operation: "Operation") -> set[Effect]:
    return {seen.effect for seen in operation.observations} - {Effect.UNKNOWN}


def _brief(hold: Found) -> dict[str, Any]:
    budget, held = hold
    return {
        "budget": budget,
        "operationKey": held.operation_key,
        "amount": held.amount,
        "unit": held.unit,
    }


def _conflict(cause: str) -> EarmarkError:
    from earmark.wire.answers import Problem

    detail = f"{cause} Nothing was changed. Leave it out, or look with `earmark operation`."
    return Conflict(Problem(title="Conflict", status=409, code=Code.NOT_OPEN, detail=detail))


def still_held(client: "Client", holds: list[Found]) -> list[Found]:
    """Those that are held now, read afresh. It never adds one."""
    revisions: dict[str, dict[str, int]] = defaultdict(dict)
    for budget, hold in holds:
        revisions[budget][hold.operation_key] = hold.state_revision

    def read(budget: str) -> list[Found]:
        wanted, last = revisions[budget], max(revisions[budget].values())
        if len(wanted) <= _READ_ONE_BY_ONE:
            fresh = [client.operation(budget, key) for key in wanted]
        else:
            listed = client.holds(budget, page_size=PAGE_SIZE)
            fresh = list(takewhile(lambda each: each.state_revision <= last, listed))
        return [
            Found(budget, o) for o in fresh if o.operation_key in wanted and o.state is State.HELD
        ]

    return [hold for some in in_parallel(read, revisions) for hold in some]


def _wait_until_settled(client: "Client", holds: list[Found]) -> None:
    last_progress, pause = time.monotonic(), 0.025
    while holds:
        time.sleep(pause)
        before, holds, pause = len(holds), still_held(client, holds), min(pause * 2, 1.0)
        if len(holds) < before:
            last_progress = time.monotonic()
        elif time.monotonic() - last_progress > PATIENCE_S:
            raise NotSettled(holds[0].operation)
