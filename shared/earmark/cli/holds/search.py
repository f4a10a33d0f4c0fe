"""Finding holds and flagged operations, in one budget or in all that a key covers."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from functools import wraps
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from earmark.cli.common.options import label_option
from earmark.cli.common.parallel import in_parallel
from earmark.cli.common.times import Duration, Moment
from earmark.client.amounts import format_amount
from earmark.client.errors import Forbidden

if TYPE_CHECKING:
    from earmark import Client
    from earmark.wire.answers import Budget, Operation


class Found(NamedTuple):
    """An operation, and the budget in which it was found."""

    budget: str
    operation: Operation

    @property
    def name(self) -> str:
        return f"{self.budget}/{self.operation.operation_key}"

    def order(self) -> tuple[datetime, int]:
        return self.operation.decided_at, self.operation.state_revision

    def document(self) -> dict[str, Any]:
        return {"budget": self.budget, **self.operation.model_dump(mode="json")}


@dataclass(frozen=True)
class Filter:
    """The options that choose holds. One that is None admits all."""

    older_than: timedelta | None = None
    before: datetime | None = None
    agent: str | None = None
    resource: str | None = None
    labels: dict[str, str] | None = None

    def admits(self, hold: Operation) -> bool:
        wanted = "*" if self.resource is None else self.resource
        if wanted.endswith("*"):
            resource_matches = hold.resource.startswith(wanted[:-1])
        else:
            resource_matches = hold.resource == wanted
        in_time = self.before is None or hold.decided_at < self.before
        labelled = (self.labels or {}).items() <= hold.labels.items()
        return resource_matches and in_time and labelled and self.agent in (None, hold.agent)


def filter_options(command: Callable[..., None]) -> Callable[..., None]:
    """Calls the command with `only`. `holds` and `resolve` share it, so one previews the other."""

    @click.option("--older-than", type=Duration(), help="Only holds this old or older: 1h, 2 days.")
    @click.option("--before", type=Moment(), help="Only holds made before: 2030-01-31T09:00Z.")
    @click.option("--agent", metavar="NAME", help="Only this agent's holds.")
    @click.option("--resource", help="Only holds for this resource, or a prefix ending in *.")
    @label_option("Only holds with this label.")
    @wraps(command)
    def with_filter(**arguments: Any) -> None:
        only = Filter(**{each.name: arguments.pop(each.name) for each in fields(Filter)})
        command(only=only, **arguments)

    return with_filter


def holds(client: Client, budget: str | None, only: Filter) -> list[Found]:
    """Oldest first."""

    def read(name: str) -> Iterable[Operation]:
        return filter(only.admits, client.holds(name, older_than=only.older_than))

    if budget is None:
        # The holds of a past period are open, yet no longer in `reserved`.
        return _gather(read, [b.id for b in _in_scope(client) if b.reserved or b.period])
    return _gather(read, [budget])


def flagged(client: Client, budget: str | None) -> list[Found]:
    """The latest to be flagged first."""
    names = [budget] if budget is not None else [each.id for each in _in_scope(client)]
    found = _gather(lambda name: client.flagged(name), names)
    return sorted(found, key=lambda f: f.operation.flagged_at or f.operation.decided_at)[::-1]


def summary(found: Sequence[Found]) -> str:
    """How many holds these are, and how much they hold in each unit."""
    totals = Counter[str]()
    for _, hold in found:
        totals[hold.unit] += hold.reserved
    amounts = " + ".join(format_amount(total, unit) for unit, total in sorted(totals.items()))
    count = "1 hold" if len(found) == 1 else f"{len(found):,} holds"
    return f"{count} ({amounts})" if found else count


def _gather(read: Callable[[str], Iterable[Operation]], budgets: list[str]) -> list[Found]:
    lists = in_parallel(lambda name: [Found(name, each) for each in read(name)], budgets)
    found = [each for some in lists for each in some]
    return sorted(found, key=Found.order)


def _in_scope(client: Client) -> list[Budget]:
    try:
        return list(client.budgets())
    except Forbidden as refusal:
        detail = "This key's role cannot list budgets. Name a budget, or use another key."
        raise Forbidden(refusal.problem.model_copy(update={"detail": detail})) from refusal
