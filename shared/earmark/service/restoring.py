"""Bringing budgets back from a backup, which DynamoDB does not keep consistent across items."""

import json
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from earmark.digest import digest_bytes
from earmark.ledger import rules
from earmark.ledger.book import Book
from earmark.ledger.commands import ChangeTerms
from earmark.ledger.state import Budget, parent_id
from earmark.service.runtime import Service, accepted
from earmark.store import backups, items
from earmark.store.backups import Kind, Owned
from earmark.store.books import read_budgets
from earmark.store.commit import ABSENT
from earmark.vocabulary import Status


class Outcome(NamedTuple):
    """A top-level budget, which is restored together with its sub-budgets or not at all."""

    budget: str
    problem: str | None


@dataclass
class _Found:
    """What a backup holds of one budget."""

    head: Budget | None = None
    entries: int = 0
    last_entry: tuple[int, str | None] = (0, None)
    # By operation key: the revision, reserved and consumed of its latest entry, and of its item.
    journalled: dict[str, tuple[int, int, int]] = field(default_factory=dict)
    stored: dict[str, tuple[int, int]] = field(default_factory=dict)
    funded: set[str] = field(default_factory=set)

    def add(self, owned: Owned) -> None:
        if owned.kind is Kind.HEAD:
            self.head = items.BUDGETS.value(owned.item)
        elif owned.kind is Kind.OPERATION:
            operation = items.OPERATIONS.value(owned.item)
            self.stored[operation.key] = operation.reserved, operation.consumed
            if operation.sub_budget and operation.permitted:
                self.funded.add(operation.sub_budget)
        else:
            for revision, entry in items.journal_entries(owned.item).items():
                self._add_entry(revision, entry)

    def _add_entry(self, revision: int, text: bytes) -> None:
        self.entries += 1
        self.last_entry = max(self.last_entry, (revision, digest_bytes(text)))
        entry = json.loads(text)
        if entry["kind"] == "decision":
            held = entry["consumption"]["requested"] if entry["decision"] == "permit" else 0
            counted = revision, held, 0
        elif "operation" in entry:
            counted = revision, entry["operation"]["reserved"], entry["operation"]["consumed"]
        else:
            return
        key = entry["operationKey"]
        self.journalled[key] = max(counted, self.journalled.get(key, counted))

    def disagreement(self) -> str | None:
        head = self.head
        if head is None:
            return "its head is missing"
        if (head.revision, head.chain) != self.last_entry or self.entries != head.revision:
            return (
                f"its head is at revision {head.revision}, its journal has {self.entries} entries"
            )
        journalled = {key: counted[1:] for key, counted in self.journalled.items()}
        if differing := journalled.items() ^ self.stored.items():
            return f"operation '{min(differing)[0]}' is not as its journal says"
        return None


def restore(service: Service, table: str) -> list[Outcome]:
    """Copies from `table`, which must not change meanwhile. Safe to repeat after a failure."""
    store = service.store
    found: dict[str, _Found] = defaultdict(_Found)
    for owned in backups.budget_items(store, table):
        found[owned.budget_id].add(owned)
    problems = _problems(found)
    roots = sorted({_root(budget_id) for budget_id in found})
    for root, existing in service.retry(lambda: read_budgets(store, roots)).items():
        if existing:
            problems[root] = "not copied: the stack has a budget with this id"

    def wanted(owned: Owned) -> bool:
        is_top = owned.kind is Kind.HEAD and owned.budget_id == _root(owned.budget_id)
        return not is_top and _root(owned.budget_id) not in problems

    copied = [budget_id for budget_id in found if _root(budget_id) not in problems]
    backups.copy(store, filter(wanted, backups.budget_items(store, table)), copied)
    for root in roots:
        if root not in problems and (head := found[root].head):
            _open_frozen(service, head, table)
    return [Outcome(root, problems.get(root)) for root in roots]


def _root(budget_id: str) -> str:
    return budget_id.partition(".")[0]


def _problems(found: dict[str, _Found]) -> dict[str, str]:
    funded = {child for budget in found.values() for child in budget.funded}
    problems: dict[str, str] = {}
    for budget_id in sorted(funded | found.keys()):
        cause = found.get(budget_id, _Found()).disagreement()
        if not cause and parent_id(budget_id) and budget_id not in funded:
            cause = "the hold that funds it is missing"
        if cause:
            problem = f"not copied: the backup caught '{budget_id}' in mid-commit; {cause}"
            problems.setdefault(_root(budget_id), problem)
    return problems


def _open_frozen(service: Service, head: Budget, table: str) -> None:
    """Nothing under a top-level head can be used until it exists, so it is written last."""
    store, book = service.store, Book(head)
    if head.terms.status is Status.ACTIVE:
        frozen = replace(head.terms, status=Status.FROZEN)
        freeze = ChangeTerms(service.nonce(), f"restore:{table}", frozen, head.terms_version)
        book = accepted(rules.apply(book, freeze, service.clock.now_ms()))
    written = [items.head_item(book.budget), *([items.journal_item(book)] if book.entries else [])]
    store.transact(
        [{"Put": {"TableName": store.ledger_table, "Item": item, **ABSENT}} for item in written]
    )
