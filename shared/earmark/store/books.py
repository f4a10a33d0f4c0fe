"""Reading a budget with its ancestors, operations and members, most often in one round trip."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from earmark.ledger.book import Book
from earmark.ledger.budget import Budget, Member, MemberKey, ancestor_ids
from earmark.ledger.operation import Operation
from earmark.store import layout
from earmark.store.connection import Store, Transient, Unreadable
from earmark.store.formats import Codec
from earmark.store.items import BUDGETS, MEMBERS, OPERATIONS, RESTORING
from earmark.store.layout import Address, Item

Found = dict[Address, Item | None]


class BookRead:
    """What to read for a book. `likely` are members that are worth reading along with the head."""

    def __init__(
        self,
        budget_id: str,
        operation_keys: Iterable[str] = (),
        children: Iterable[str] = (),
        likely: Iterable[MemberKey] = (),
    ) -> None:
        self._heads = {name: layout.head(name) for name in (budget_id, *ancestor_ids(budget_id))}
        self._operations = {key: layout.operation(budget_id, key) for key in operation_keys}
        self._children = {name: layout.head(name) for name in children}
        self._likely = {key: layout.member(*key) for key in likely}

    @property
    def addresses(self) -> list[Address]:
        parts = self._heads, self._operations, self._children, self._likely
        return [address for part in parts for address in part.values()]

    def book(
        self,
        store: Store,
        found: Found,
        members_of: Callable[[Book], Iterable[MemberKey]] = lambda _: (),
        *,
        strict: bool = True,
    ) -> Book | None:
        """The book from what was `found`, or None if there is no such budget.

        Members that it needs and that were not among the likely take a second read. Unless
        `strict`, operations, children and members that cannot be read are left out.
        """
        heads = _values(BUDGETS, self._heads, found, strict=True)
        if not all(heads.values()):
            return None
        budgets = _with_ends(store, heads | _values(BUDGETS, self._children, found, strict))
        lineage = [budget for name in heads if (budget := budgets[name])]
        book = Book(
            lineage[0],
            tuple(lineage[1:]),
            _values(OPERATIONS, self._operations, found, strict),
            {name: budgets[name] for name in self._children if name in budgets},
        )
        needed = {key: self._likely.get(key) or layout.member(*key) for key in members_of(book)}
        if not needed:
            return book
        unread = [address for address in needed.values() if address not in found]
        members = _values(MEMBERS, needed, found | store.read(unread, partial=True), strict)
        return replace(book, members={key: found or Member(key) for key, found in members.items()})


def _values[Value, Name](
    codec: Codec[Value], addresses: Mapping[Name, Address], found: Found, strict: bool
) -> dict[Name, Value | None]:
    values = {}
    for name, address in addresses.items():
        with suppress(*(() if strict else (Transient, Unreadable))):
            if address not in found:
                raise Transient(f"DynamoDB left {address} unprocessed")
            item = found[address]
            values[name] = codec.value(item) if item and RESTORING not in item else None
    return values


def _read[Value, Name](
    store: Store, codec: Codec[Value], addresses: Mapping[Name, Address]
) -> dict[Name, Value | None]:
    return _values(codec, addresses, store.read(list(addresses.values())), strict=True)


def _with_ends(store: Store, budgets: dict[str, Budget | None]) -> dict[str, Budget | None]:
    """Gives sub-budgets of format 1 the end of the period that funded them.

    Only a top-level budget could have a period then, so the hold on that one has the answer.
    """
    unknown = [b for b in budgets.values() if b and b.grant and not b.grant.end_known]
    if not unknown:
        return budgets
    branches = {budget.id: budget.id.split(".")[:2] for budget in unknown}
    above = {name for path in branches.values() for name in (path[0], ".".join(path))}
    heads = budgets | _read(store, BUDGETS, {n: layout.head(n) for n in above - budgets.keys()})
    funding = {}
    for name, path in branches.items():
        root, branch = heads[path[0]], heads[".".join(path)]
        if root and root.terms.period and branch and branch.grant:
            funding[name] = layout.operation(root.id, branch.grant.operation_key)
    ends = {}
    for name, hold in _read(store, OPERATIONS, funding).items():
        if hold is None:
            raise Unreadable(f"The hold that funds '{name}' is missing")
        ends[name] = hold.decision.period_end_ms
    return budgets | {
        b.id: replace(b, grant=replace(b.grant, ends_at_ms=ends.get(b.id), end_known=True))
        for b in unknown
        if b.grant
    }


def read_book(store: Store, budget_id: str, operation_keys: Iterable[str] = ()) -> Book | None:
    read = BookRead(budget_id, operation_keys)
    return read.book(store, store.read(read.addresses))


def read_budgets(store: Store, budget_ids: Sequence[str]) -> dict[str, Budget | None]:
    return _with_ends(
        store, _read(store, BUDGETS, {name: layout.head(name) for name in budget_ids})
    )


def is_being_restored(store: Store, budget_id: str) -> bool:
    (item,) = store.read([layout.head(budget_id)]).values()
    return RESTORING in (item or {})


def read_operations(
    store: Store, budget_id: str, keys: Sequence[str]
) -> dict[str, Operation | None]:
    return _read(store, OPERATIONS, {key: layout.operation(budget_id, key) for key in keys})


def read_members(store: Store, keys: Sequence[MemberKey]) -> list[Member]:
    """A member exists from its first use, and until then has nothing."""
    found = _read(store, MEMBERS, {key: layout.member(*key) for key in keys})
    return [found[key] or Member(key) for key in keys]
