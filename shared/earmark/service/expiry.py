"""What a reminder leads to: the end of a sub-budget, its children, or a wait for approval."""

from collections.abc import Callable
from functools import partial

from earmark.definitions import Status
from earmark.ledger.budget import parent_id
from earmark.service import approvals, sub_budgets
from earmark.service.runtime import Service
from earmark.store import layout, listings, reminders
from earmark.store.books import read_budgets, read_operations
from earmark.store.commit import write_operation
from earmark.store.listings import IndexedHold
from earmark.store.reminders import Reminder

_CHILDREN_PER_PAGE = 100


def attend_to(service: Service, reminder: Reminder, has_time: Callable[[], bool]) -> bool:
    """Returns whether the reminder is finished with. If not, it stays for the next run."""
    if reminder.operation_key:
        operation = approvals.time_out(service, reminder.budget_id, reminder.operation_key)
        finished = operation is not None and (operation.concluded or not operation.awaiting)
    else:
        finished = _end_budget(service, reminder, has_time)
    if finished:
        service.retry(lambda: reminders.discard(service.store, reminder))
    return finished


def _end_budget(service: Service, reminder: Reminder, has_time: Callable[[], bool]) -> bool:
    budget = sub_budgets.expire(service, reminder.budget_id)
    if budget.revision < reminder.revision:
        # A transaction's items become readable one by one, and this one's head has not yet.
        return False
    if budget.terms.status is Status.CLOSED:
        return _close_children(service, reminder, has_time)
    if budget.grant and (ends_at_ms := budget.ends_at_ms) is not None:
        if ends_at_ms <= reminder.due_ms:
            # The clock has been set back since the reminder fell due.
            return False
        service.retry(lambda: reminders.leave(service.store, reminder._replace(due_ms=ends_at_ms)))
    return True


def _close_children(service: Service, reminder: Reminder, has_time: Callable[[], bool]) -> bool:
    """Each child that closes leaves a reminder for its own children."""
    store, prefix, more = service.store, f"{reminder.budget_id}.", True
    listing = partial(listings.directory, store, layout.BUDGET_DIRECTORY, prefix)
    while more:
        below, more = service.retry(partial(listing, reminder.after, _CHILDREN_PER_PAGE))
        children = [name for name in below if parent_id(name) == reminder.budget_id]
        for name, child in service.retry(partial(read_budgets, store, children)).items():
            if child is None or child.terms.status is not Status.CLOSED:
                sub_budgets.expire(service, name)
                if not has_time():
                    return False
        if more and below:
            reminder = reminder._replace(after=below[-1])
            service.retry(partial(reminders.leave, store, reminder))
            if not has_time():
                return False
    return True


def adopt(service: Service, hold: IndexedHold) -> None:
    """Give a sub-budget of format 1 the reminder that it lacks.

    Its hold is then written in today's format, which takes it out of the sweep's sight.
    """
    store, key = service.store, hold.operation_key
    service.retry(lambda: reminders.leave(store, Reminder(0, hold.sub_budget or "", 0)))

    def rewrite() -> None:
        if operation := read_operations(store, hold.budget_id, [key])[key]:
            write_operation(store, hold.budget_id, operation)

    service.retry(rewrite)
