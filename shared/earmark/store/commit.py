"""The one way to change a budget: a transaction, conditional on the `stateRevision` read."""

from collections.abc import Sequence
from typing import Any

from earmark.ledger import invariants
from earmark.ledger.book import Book
from earmark.ledger.operation import Operation
from earmark.store import approvals, items, layout, own_limits
from earmark.store.connection import Store, StoreError, Transient, WriteConflict
from earmark.store.formats import number
from earmark.store.layout import Address, Item
from earmark.store.reminders import Reminder

MAX_ACTIONS = 100
# The head and the journal.
LEAST_PLACES = 2
# A little under DynamoDB's 400 KB an item and 4 MB a transaction, which count more than values.
_MAX_ITEM_BYTES = 390_000
_MAX_TRANSACTION_BYTES = 3_800_000

# An item, and when it may be written.
Put = tuple[Item, dict[str, Any]]
# What is done to each item, all or nothing.
Transaction = dict[Address, dict[str, Any]]

ABSENT: dict[str, Any] = {"ConditionExpression": "attribute_not_exists(pk)"}


class Cancelled(WriteConflict):
    """Nothing was written, because of the items at `culprits`."""

    def __init__(self, message: str, culprits: set[Address]) -> None:
        super().__init__(message)
        self.culprits = culprits


class NotCommittable(StoreError):
    """Nothing was sent, and these same changes never can be."""


class TooLarge(NotCommittable):
    """The changes do not fit in one transaction."""


class BrokenInvariant(NotCommittable, Transient):
    """The book cannot be right. A read that saw half of a commit passes, and a bug does not."""


def places(book: Book) -> int:
    """The most places in a transaction that the book's changes take."""
    budget = book.budget
    # A new budget has an entry in the directory, and an older sub-budget may report to its parent.
    more = (book.due_ms is not None) + (budget.grant is not None or budget.revision == 1)
    return LEAST_PLACES + more + book.items_changed + sum(map(places, book.opened))


def commit(store: Store, book: Book) -> None:
    """Write all that `book` has gained since it was read, or nothing."""
    send(store, transaction(store, book))


def transaction(
    store: Store, book: Book, parent_hold: tuple[str, Operation] | None = None
) -> Transaction:
    """What commits `book`. `parent_hold` carries a sub-budget's report."""
    if violation := next(invariants.violations(book), None):
        raise BrokenInvariant(f"In '{book.budget.id}', {violation}")
    puts = _puts(book) if book.entries else []
    if parent_hold:
        puts.append(operation_put(*parent_hold))
    sizes = [items.size_bytes(item) for item, _ in puts]
    if max(sizes, default=0) > _MAX_ITEM_BYTES or sum(sizes) > _MAX_TRANSACTION_BYTES:
        raise TooLarge(f"A commit of {sum(sizes)} bytes to '{book.budget.id}' does not fit")
    actions = dict(zip((Address.of(item) for item, _ in puts), _actions(store, puts), strict=True))
    for key in sorted(book.approvals_changed):
        if not book.operation(key).awaiting:
            listed = layout.approval(book.budget.id, key)
            actions[listed] = {"Delete": {"Key": listed.key, "TableName": store.ledger_table}}
    return actions


def send(store: Store, transaction: Transaction) -> None:
    try:
        store.transact(list(transaction.values()))
    except WriteConflict as error:
        addresses = list(transaction)
        raise Cancelled(str(error), {addresses[at] for at in error.positions}) from error


def write_operation(store: Store, budget_id: str, operation: Operation) -> None:
    """Store an accepted observation or claim. These move no money and take no revision."""
    put_all(store, [operation_put(budget_id, operation)])


def put_all(store: Store, puts: Sequence[Put]) -> None:
    """All or nothing. One item needs no transaction."""
    if len(puts) > 1:
        store.transact(_actions(store, puts))
    elif puts:
        ((item, condition),) = puts
        store.put(store.ledger_table, item, **condition)


def _actions(store: Store, puts: Sequence[Put]) -> list[dict[str, Any]]:
    return [{"Put": {"TableName": store.ledger_table, "Item": i, **when}} for i, when in puts]


def _puts(book: Book) -> list[Put]:
    budget = book.budget
    read_revision = budget.revision - len(book.entries)
    puts = [
        (items.head_item(budget), head_condition(read_revision)),
        (items.journal_item(book), {}),
        *(operation_put(budget.id, book.operation(key)) for key in book.changed),
    ]
    for member in (book.members[key] for key in book.changed_members):
        puts.append((items.member_item(member), member_condition(member.version)))
    puts += [(own_limits.item(budget.id, own), {}) for own in book.own_limits_set]
    for key in sorted(book.approvals_changed):
        puts += [(item, {}) for item in approvals.items_for(budget.id, book.operation(key))]
    if book.due_ms is not None:
        puts.append((Reminder(book.due_ms, budget.id, budget.revision).item, {}))
    if read_revision == 0:
        puts.append((items.LISTED.item(Address(layout.BUDGET_DIRECTORY, budget.id)), {}))
    return puts + [put for child in book.opened for put in _puts(child)]


def operation_put(budget_id: str, operation: Operation) -> Put:
    return items.operation_item(budget_id, operation), operation_condition(operation.version)


def head_condition(read_revision: int) -> dict[str, Any]:
    return _unchanged("stateRevision", read_revision)


def operation_condition(read_version: int) -> dict[str, Any]:
    return _unchanged("version", read_version)


def member_condition(read_version: int) -> dict[str, Any]:
    return _unchanged("version", read_version)


def _unchanged(attribute: str, read: int) -> dict[str, Any]:
    if read == 0:
        return ABSENT
    return {
        "ConditionExpression": f"{attribute} = :read",
        "ExpressionAttributeValues": {":read": number(read)},
    }
