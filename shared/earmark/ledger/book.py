"""A budget as commands see it, with the journal entries that they have added since it was read."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from earmark.digest import canonical, digest_bytes
from earmark.instant import to_text
from earmark.ledger.alerts import Alert, crossed, threshold_alert
from earmark.ledger.state import Budget, Operation
from earmark.vocabulary import MAX_TOTAL


@dataclass(frozen=True)
class Book:
    """`operations` and `children` map to None what was looked for and does not exist."""

    budget: Budget
    ancestors: tuple[Budget, ...] = ()
    operations: Mapping[str, Operation | None] = field(default_factory=dict)
    children: Mapping[str, Budget | None] = field(default_factory=dict)
    # What a commit has to write. Each entry is its RFC 8785 bytes.
    entries: tuple[bytes, ...] = ()
    changed: tuple[str, ...] = ()
    opened: tuple["Book", ...] = ()
    alerts: tuple[Alert, ...] = ()

    @property
    def lineage(self) -> tuple[Budget, ...]:
        return (self.budget, *self.ancestors)

    def operation(self, key: str) -> Operation:
        operation = self.operations[key]
        if operation is None:
            raise KeyError(key)
        return operation

    def with_operation(self, operation: Operation) -> "Book":
        return replace(
            self,
            operations={**self.operations, operation.key: operation},
            changed=tuple(dict.fromkeys((*self.changed, operation.key))),
        )

    def record(self, kind: str, budget: Budget, now_ms: int, members: dict[str, Any]) -> "Book":
        """Move the head to `budget` under the next revision. The only way that a head changes."""
        revision = self.budget.revision + 1
        entry = canonical(
            {
                **present(members),
                "budget": budget.id,
                "stateRevision": revision,
                "kind": kind,
                "at": to_text(now_ms),
                "previous": self.budget.chain,
                "totals": {
                    "limit": budget.terms.limit,
                    "consumed": shown(budget.consumed),
                    "reserved": shown(budget.reserved),
                },
            }
        )
        reached = tuple(percent for percent in crossed(budget) if percent not in budget.alerted)
        budget = replace(
            budget,
            revision=revision,
            chain=digest_bytes(entry),
            at_ms=now_ms,
            alerted=budget.alerted + reached,
        )
        return replace(
            self,
            budget=budget,
            entries=(*self.entries, entry),
            alerts=self.alerts + tuple(threshold_alert(budget, percent) for percent in reached),
        )


def shown(total: int) -> int:
    return min(total, MAX_TOTAL)


def present(members: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in members.items() if value is not None}
