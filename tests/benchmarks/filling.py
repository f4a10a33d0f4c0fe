"""Fills a stack's tables quickly: the ledger's own rules and commit, many commands to a commit.

Nothing here goes through HTTP, so it is for setting a scene and never for what is being timed.
"""

import time
from dataclasses import replace
from itertools import islice

from earmark.definitions import MAX_AMOUNT, Effect, Every
from earmark.ledger import delegation, observations, rules, terms
from earmark.ledger.book import Book
from earmark.ledger.budget import Terms
from earmark.ledger.commands import Authorize, ChangeTerms, Settle
from earmark.ledger.operation import Request
from earmark.ledger.periods import Period
from earmark.store.books import read_book
from earmark.store.commit import MAX_ACTIONS, commit, put_all
from earmark.store.layout import Address

UNIT = "USD/6"
PRICE = 400_000
# A commit also writes the head and the journal item, and at first the directory entry.
_OPERATIONS_AT_ONCE = MAX_ACTIONS - 3
_CHANGES_AT_ONCE = 500


def add_budget(store, budget_id, *, holds=0, settled=0, changes=0, every=None, age_seconds=0):
    """Creates a budget whose journal has 1 + holds + 2 * settled + changes entries.

    Its operations are `settled-N` and `hold-N`, from 0, each for PRICE by the agent "filler".
    A change of terms is the cheapest entry to make, since it writes no operation.
    All of it is dated `age_seconds` ago.
    """
    now_ms = _ago_ms(age_seconds)
    period = every and Period(Every(every), "UTC")
    book = terms.create(budget_id, Terms(UNIT, MAX_AMOUNT, period=period), "filler", now_ms)
    _fill(store, book, now_ms, holds, settled, changes)


def add_approvals(store, budget_id, count):
    """Creates a budget in which the requests `hold-N`, from 0, await approval."""
    now_ms, its_terms = _ago_ms(0), Terms(UNIT, MAX_AMOUNT, approval_above=0)
    book = terms.create(budget_id, its_terms, "filler", now_ms)
    # Each is also listed and timed.
    _fill(store, book, now_ms, count, 0, 0, at_once=_OPERATIONS_AT_ONCE // 3)


def add_sub_budget(store, parent, name, *, holds=0, age_seconds=0):
    """Creates `parent.name`, with room for just its holds and one more. Its funding is `name`."""
    now_ms, child = _ago_ms(age_seconds), f"{parent}.{name}"
    its_terms = Terms(UNIT, (holds + 1) * PRICE)
    command = delegation.command_for(name, "filler", "key_filler", name, child, its_terms)
    book = replace(read_book(store, parent, [name]), children={child: None})
    commit(store, rules.apply(book, command, now_ms))
    _fill(store, read_book(store, child), now_ms, holds, 0, 0)


def add_history(store, budget_id, operations):
    """Creates a budget with that many settled operations, stored as calls one by one leave them.

    Each decision and each settlement has a commit, and so a journal item, of its own.
    """
    now_ms, batches = _ago_ms(0), _BatchedCommits(store)
    book = _committed(batches, terms.create(budget_id, Terms(UNIT, MAX_AMOUNT), "filler", now_ms))
    for key in (f"settled-{n}" for n in range(operations)):
        held = _authorized(replace(book, operations={key: None}), key, now_ms)
        book = replace(_committed(batches, held), operations=held.operations)
        book = _committed(batches, _settled(book, key, now_ms))
    batches.flush()


class _BatchedCommits:
    """Takes the store's place in `commit`, and writes many commits' items at once, unchecked."""

    def __init__(self, store):
        self._store, self._items = store, {}
        self.ledger_table, self.inbox_table = store.ledger_table, store.inbox_table

    def transact(self, actions):
        if len(self._items) + len(actions) > MAX_ACTIONS:
            self.flush()
        self._items |= {Address.of(a["Put"]["Item"]): a["Put"]["Item"] for a in actions}

    def flush(self):
        put_all(self._store, [(item, {}) for item in self._items.values()])
        self._items = {}


def _ago_ms(seconds):
    return int((time.time() - seconds) * 1000)


def _fill(store, book, now_ms, holds, settled, changes, at_once=_OPERATIONS_AT_ONCE):
    keys = [f"settled-{n}" for n in range(settled)] + [f"hold-{n}" for n in range(holds)]
    for some in _batches(keys, at_once):
        book = replace(book, operations=dict.fromkeys(some))
        for key in some:
            book = _spend(book, key, now_ms)
        book = _committed(store, book)
    for some in _batches(range(changes), _CHANGES_AT_ONCE):
        for number in some:
            lower = replace(book.budget.terms, limit=MAX_AMOUNT - number - 1)
            change = ChangeTerms(f"change-{number}", "filler", lower, book.budget.changes.version)
            book = rules.apply(book, change, now_ms)
        book = _committed(store, book)
    if book.entries:
        commit(store, book)


def add_budgets(store, prefix, count, **each):
    """Creates `prefix-0000` and so on, as `add_budget` does, and returns their ids."""
    ids = [f"{prefix}-{number:04}" for number in range(count)]
    for budget_id in ids:
        add_budget(store, budget_id, **each)
    return ids


def _spend(book, key, now_ms):
    book = _authorized(book, key, now_ms)
    return book if key.startswith("hold-") else _settled(book, key, now_ms)


def _authorized(book, key, now_ms):
    request = Request(key, "filler", "key_filler", key, PRICE, UNIT, "call", "tool:search")
    return rules.apply(book, Authorize(request), now_ms)


def _settled(book, key, now_ms):
    seen = observations.observation("till", Effect.OCCURRED, None, None, now_ms)
    book = book.with_operation(replace(book.operation(key), observations=(seen,)))
    return rules.apply(book, Settle((key,)), now_ms)


def _committed(store, book):
    commit(store, book)
    return Book(book.budget, book.ancestors)


def _batches(items, size):
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
