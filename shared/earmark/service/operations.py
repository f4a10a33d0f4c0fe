"""Reading operations, and storing the observations and claims made about them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from earmark.definitions import Code, Effect, Role, State
from earmark.ledger import observations
from earmark.ledger.limits import matches
from earmark.ledger.operation import Operation
from earmark.ledger.outcomes import Refusal, unknown_operation
from earmark.service.budgets import load_book
from earmark.service.runtime import RefusalError, Service, accepted, unknown_budget
from earmark.store import listings
from earmark.store.books import read_book, read_operations
from earmark.store.commit import Put, operation_put, put_all
from earmark.store.connection import StoreError, Transient, WriteConflict
from earmark.store.keys import Key
from earmark.wire.requests import NewObservation, OperationsQuery

# An index lags, so it can name a hold that has been settled. Format 1 indexed every flag.
_LISTS: dict[str, tuple[listings.Listing, Callable[[Operation], bool]]] = {
    "held": (listings.open_holds, lambda operation: operation.state is State.HELD),
    "flagged": (listings.flagged, lambda operation: operation.needs_attention),
    "resolved": (listings.resolved, lambda operation: operation.resolution is not None),
}
# How many operations one request reads in order to fill its page.
_MOST_EXAMINED = 1000


def get(service: Service, budget_id: str, operation_key: str) -> Operation:
    return service.retry(lambda: read(service, budget_id, operation_key))


def read(service: Service, budget_id: str, operation_key: str) -> Operation:
    """One attempt at `get`."""
    operation = read_operations(service.store, budget_id, [operation_key])[operation_key]
    return _existing(operation, operation_key)


def _existing(operation: Operation | None, operation_key: str) -> Operation:
    if operation is None:
        raise RefusalError(unknown_operation(operation_key))
    return operation


def page(
    service: Service,
    budget_id: str,
    query: OperationsQuery,
    readable: Callable[[Operation], bool] = lambda _: True,
) -> tuple[list[Operation], int | None]:
    """The `readable` operations of a list, and the cursor of the next page."""
    listing, belongs = _LISTS[query.state]
    resources = None if query.resource is None else (query.resource,)

    def is_wanted(operation: Operation) -> bool:
        request = operation.request
        asked_for = query.agent in (None, request.agent) and matches(resources, request.resource)
        return asked_for and belongs(operation) and readable(operation)

    found: list[Operation] = []
    cursor, batch, examined = query.cursor, query.limit, 0
    while True:
        keys, more = service.retry(partial(listing, service.store, budget_id, cursor, batch))
        read = load_book(service, budget_id, list(chain(*keys.values()))).operations
        for position, (cursor, of_revision) in enumerate(keys.items(), 1):
            found += [op for key in of_revision if (op := read[key]) and is_wanted(op)]
            if len(found) >= query.limit:
                return found, cursor if more or position < len(keys) else None
        examined += len(keys)
        if not (more and keys) or examined >= _MOST_EXAMINED:
            return found, cursor if more and keys else None
        batch = min(4 * batch, _MOST_EXAMINED - examined)


def observe(
    service: Service, budget_id: str, operation_key: str, observer: Key, report: NewObservation
) -> Operation:
    """Store an observation. The table's stream then brings it to settlement."""
    new = observations.observation(
        observer.name, report.effect, report.amount, report.evidence, service.clock.now_ms()
    )
    by_admin = Role.ADMIN in observer.roles
    has_reason = isinstance((report.evidence or {}).get("reason"), str)
    new = replace(new, resolves=by_admin and has_reason and new.effect is not Effect.UNKNOWN)

    def attempt() -> Operation:
        found = within_reach(observer, read(service, budget_id, operation_key))
        result = observations.accept(found, new, report.unit, report.claim_key, by_admin)
        return store(service, budget_id, found, result)

    return service.retry(attempt)


def claim(
    service: Service, budget_id: str, operation_key: str, observer: Key, claim_key: str
) -> Operation:
    new = observations.new_claim(observer.name, claim_key)
    # The operation as a write found it, if that write got no answer and so may still arrive.
    in_doubt: Operation | None = None

    def attempt() -> Operation:
        nonlocal in_doubt
        book = read_book(service.store, budget_id, [operation_key])
        if book is None:
            raise unknown_budget(budget_id)
        found = within_reach(observer, _existing(book.operations[operation_key], operation_key))
        claimed = observations.claim(book, found, new, service.clock.now_ms())
        if isinstance(claimed, Refusal) and found == in_doubt:
            # A freeze or a lapse does not stop that write, so a refusal could prove untrue.
            raise StoreError(f"A claim on '{operation_key}' may still be on its way.")
        try:
            return store(service, budget_id, found, claimed)
        except Transient as fault:
            in_doubt = in_doubt if isinstance(fault, WriteConflict) else found
            raise

    return service.retry(attempt)


def within_reach(observer: Key, operation: Operation) -> Operation:
    if not observer.reaches(operation.request.labels):
        detail = (
            "This key has labels, and acts only on operations that have them too. "
            "Nothing was changed. Use another key."
        )
        raise RefusalError(Refusal(Code.FORBIDDEN, detail))
    return operation


def store(
    service: Service,
    budget_id: str,
    found: Operation,
    result: Operation | Refusal,
    alongside: Sequence[Put] = (),
) -> Operation:
    """One attempt to write a claim or an observation, which move no money and take no revision.

    It is written with the items `alongside`, and only if the operation is still as `found`.
    """
    operation = accepted(result)
    changed = [operation_put(budget_id, operation)] if operation != found else []
    put_all(service.store, [*changed, *alongside])
    return operation
