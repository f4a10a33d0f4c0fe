"""Giving consumed money back."""

from earmark.ledger.commands import Refund
from earmark.ledger.operation import Operation
from earmark.service import operations
from earmark.service.commits.submission import submit
from earmark.service.runtime import Service
from earmark.service.settlements import follow_up
from earmark.store.keys import Key
from earmark.wire.requests import NewRefund


def refund(
    service: Service, budget_id: str, operation_key: str, admin: Key, new: NewRefund
) -> tuple[Operation, bool]:
    """The operation, and whether the refund is new."""
    earlier = operations.get(service, budget_id, operation_key).refunds
    command = Refund(admin.name, operation_key, new.refund_key, new.amount, new.unit, new.reason)
    book = submit(service, budget_id, command, service.deadline())
    follow_up(service, book.budget)
    return book.operation(operation_key), all(key != new.refund_key for key, _, _ in earlier)
