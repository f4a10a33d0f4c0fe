"""Reading all that some commands need."""

from collections.abc import Iterator, Sequence

from earmark.definitions import Per
from earmark.ledger import rules
from earmark.ledger.book import Book
from earmark.ledger.budget import MemberKey, ancestor_ids
from earmark.ledger.commands import (
    Authorize,
    Command,
    Delegate,
)
from earmark.service.runtime import Service
from earmark.store.books import BookRead, Found
from earmark.store.layout import Address

_MOST_BUDGETS_REMEMBERED = 10_000


def load(
    service: Service,
    budget_id: str,
    commands: Sequence[Command],
    *,
    inbox: Sequence[Address] = (),
    strict: bool = True,
    after: Book | None = None,
) -> tuple[Book | None, Found]:
    """The book, if there is such a budget, and whatever could be read of `inbox`.

    With `after`, the head and the members are as they will be once that book has been committed.
    """
    touched = [command.touches for command in commands]
    read = BookRead(
        budget_id,
        (key for touches in touched for key in touches.operations),
        (child for touches in touched for child in touches.sub_budgets),
        (key for command in commands for key in _likely_members(service, budget_id, command)),
    )

    def members_of(book: Book) -> Iterator[MemberKey]:
        book = book.following(after) if after else book
        return (key for command in commands for key in rules.members_needed(book, command))

    found = service.store.read(read.addresses, inbox, partial=True)
    book = read.book(service.store, found, members_of, strict=strict)
    book = book.following(after) if book and after else book
    if len(service.limits_per) >= _MOST_BUDGETS_REMEMBERED:
        service.limits_per.clear()
    for budget in book.lineage if book else ():
        service.limits_per[budget.id] = {limit.per for limit in budget.terms.limits if limit.per}
    return book, found


def _likely_members(service: Service, budget_id: str, command: Command) -> Iterator[MemberKey]:
    """Only the head says which members count, so they are guessed. A wrong guess costs a read."""
    yield from command.touches.members
    if not isinstance(command, Authorize | Delegate):
        return
    request = command.request
    # A request without labels most likely goes to a budget without members, and pays for none.
    at_first_sight = {*request.labels, *map(str, Per)} if request.labels else set()
    for name in (budget_id, *ancestor_ids(budget_id)):
        for per in sorted(service.limits_per.get(name, at_first_sight)):
            if (value := request.member(per)) is not None:
                yield MemberKey(name, per, value)
