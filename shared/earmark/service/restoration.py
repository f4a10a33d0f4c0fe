"""Bringing budgets back from a backup: each family whole and frozen, or not at all."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from earmark.definitions import Status
from earmark.ledger import rules
from earmark.ledger.book import Book
from earmark.ledger.budget import Budget, OwnLimit
from earmark.ledger.commands import ChangeTerms
from earmark.service.backup_check import BackedUp, torn
from earmark.service.runtime import Service, accepted
from earmark.store import approvals, backups, items, layout, own_limits
from earmark.store.backups import ItemKind, Owned
from earmark.store.commit import commit
from earmark.store.layout import Address, Item
from earmark.store.reminders import Reminder

_COPIED = (ItemKind.HEAD, ItemKind.OPERATION, ItemKind.MEMBER, ItemKind.JOURNAL)


class FamilyResult(NamedTuple):
    """A top-level budget, which is restored together with its sub-budgets or not at all."""

    budget: str
    problem: str | None


def restore(service: Service, table: str) -> list[FamilyResult]:
    """Copies from `table`, which must not change meanwhile.

    After a failure it is safe to repeat, also from another backup.
    """
    store = service.store
    found: dict[str, BackedUp] = defaultdict(BackedUp)
    for owned in backups.budget_items(store, table):
        if owned.kind in _COPIED:
            found[owned.budget_id].add(owned)
    roots = sorted(set(map(_root, found)))
    problems: dict[str, str] = {}
    for budget_id, cause in torn(found).items():
        problem = f"not copied: the backup caught '{budget_id}' in mid-commit; {cause}"
        problems.setdefault(_root(budget_id), problem)

    _clear_interrupted_copies(service)
    heads = {}
    for root in roots:
        if root not in problems and (head := found[root].head):
            if service.retry(partial(backups.put_placeholder, store, root, head.revision)):
                heads[root] = head
            else:
                problems[root] = "not copied: the stack has a budget with this id"

    copied = (o for o in backups.budget_items(store, table) if _root(o.budget_id) in heads)
    backups.copy(store, (o.item for o in copied if o.kind in _COPIED and not _is_top_head(o)))
    backups.copy(store, _derived_items({n: b for n, b in found.items() if _root(n) in heads}))
    for head in heads.values():
        _open_frozen(service, head, table)
    return [FamilyResult(root, problems.get(root)) for root in roots]


def _root(budget_id: str) -> str:
    return budget_id.partition(".")[0]


def _is_top_head(owned: Owned) -> bool:
    return owned.kind is ItemKind.HEAD and owned.budget_id == _root(owned.budget_id)


def _clear_interrupted_copies(service: Service) -> None:
    """An earlier copy may have come from a later backup, and so have items that this one lacks."""
    store, begun, whole = service.store, set(), set()
    for owned in backups.budget_items(store, store.ledger_table):
        begun.add(_root(owned.budget_id))
        if _is_top_head(owned) and items.RESTORING not in owned.item:
            whole.add(owned.budget_id)
    # A scan can miss the head of a budget that is new. Under a placeholder there is surely none.
    abandoned = {
        root
        for root in begun - whole
        if service.retry(partial(backups.put_placeholder, store, root, 0))
    }
    if abandoned:
        left = backups.budget_items(store, store.ledger_table)
        backups.remove(
            store, (o.item for o in left if _root(o.budget_id) in abandoned and not _is_top_head(o))
        )
    for root in abandoned:
        service.retry(partial(backups.remove_placeholder, store, root))


def _derived_items(found: Mapping[str, BackedUp]) -> Iterator[Item]:
    for budget_id, budget in found.items():
        yield items.LISTED.item(Address(layout.BUDGET_DIRECTORY, budget_id))
        if budget.head and budget.head.grant and budget.head.terms.status is not Status.CLOSED:
            yield Reminder(0, budget_id, 0).item
        for operation in budget.awaiting:
            yield from approvals.items_for(budget_id, operation)
        for member in budget.members:
            for limit_id, amount in member.own_limits.items():
                yield own_limits.item(budget_id, OwnLimit(limit_id, member.key.value, amount))


def _open_frozen(service: Service, head: Budget, table: str) -> None:
    """Nothing under a top-level head can be used until it exists, so it is written last."""
    frozen = replace(head.terms, status=Status.FROZEN)
    freeze = ChangeTerms(service.nonce(), f"restore:{table}", frozen, head.changes.version)
    book = accepted(rules.apply(Book(head), freeze, service.clock.now_ms()))
    assert isinstance(book, Book), "A new attempt to change the terms always leaves an entry"
    commit(service.store, book)
