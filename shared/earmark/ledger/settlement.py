"""Applying accepted observations, and refunds: the only ways that held or spent money moves."""

from dataclasses import replace

from earmark.definitions import Code, Effect, Flag
from earmark.digest import digest
from earmark.instant import to_text
from earmark.ledger import delegation, transitions
from earmark.ledger.book import Book, moment
from earmark.ledger.commands import Refund, Settle
from earmark.ledger.observations import applied, facts
from earmark.ledger.operation import Observation, Operation
from earmark.ledger.outcomes import Refusal, follows_sub_budget, unit_mismatch, unknown_operation
from earmark.ledger.postings import post

# With a kilobyte of evidence each, this many entries still fit in one journal item.
MAX_ENTRIES_PER_SETTLEMENT = 48
# The operations and members of one settlement. The last operation can add 11, and a transaction
# takes 100 items in all.
MAX_ITEMS_PER_SETTLEMENT = 80
# An operation remembers each of its refund keys.
MAX_REFUNDS = 100

_EVENTS = {
    Effect.UNKNOWN: None,
    Effect.NONE: transitions.Event.OBSERVED_NONE,
    Effect.OCCURRED: transitions.Event.OBSERVED_OCCURRED,
}


def settle(book: Book, command: Settle, now_ms: int) -> Book:
    """What does not fit in one settlement stays pending for the next."""
    most_entries = len(book.entries) + MAX_ENTRIES_PER_SETTLEMENT
    most_items = book.items_changed + MAX_ITEMS_PER_SETTLEMENT
    for key in command.operation_keys:
        operation = book.operations[key]
        if (
            operation is None
            or len(book.entries) >= most_entries
            or book.items_changed >= most_items
        ):
            continue
        if operation.report:
            book = delegation.follow(book, operation, operation.report, now_ms)
        for seen in operation.observations:
            if seen.revision is None:
                book = _apply(book, book.operation(key), seen, now_ms)
    return book


def _apply(book: Book, operation: Operation, new: Observation, now_ms: int) -> Book:
    revision = book.budget.revision + 1
    observations = tuple(
        replace(seen, revision=revision) if seen.id == new.id else seen
        for seen in operation.observations
    )
    operation = replace(operation, observations=observations)
    asked = operation.request.amount
    known = facts(applied(observations), operation.request.agent)
    amount = asked if known.highest is None else known.highest
    operation = transitions.after(operation, _EVENTS[new.effect], amount)
    flags = {
        Flag.DISPUTED: known.none and known.occurred,
        Flag.OVERRUN: operation.spent > asked,
        Flag.SELF_REPORTED: known.self_reported,
        Flag.UNAUTHORIZED: known.occurred and not operation.permitted,
    }
    fields = {
        "observer": new.observer,
        "effect": new.effect,
        "amount": new.amount,
        "evidence": new.evidence,
        "observedAt": to_text(new.at_ms),
        "claimant": operation.claim and operation.claim.by,
        "claimedAt": operation.claim and moment(operation.claim.at_ms),
    }
    return post(book, "observation", operation, filter(flags.get, flags), now_ms, fields)


def refund(book: Book, command: Refund, now_ms: int) -> Book | Refusal:
    operation = book.operations[command.operation_key]
    if operation is None:
        return unknown_operation(command.operation_key)
    if operation.sub_budget and operation.permitted:
        return follows_sub_budget(operation.key, operation.sub_budget)
    if command.unit != operation.request.unit:
        return unit_mismatch(command.unit, operation.request.unit)
    new = (command.refund_key, command.amount, digest(command.reason)[:16])
    if new in operation.refunds:
        return book
    if refusal := _refund_refusal(operation, command):
        return refusal
    fields = {
        "by": command.by,
        "refundKey": command.refund_key,
        "amount": command.amount,
        "reason": command.reason,
    }
    operation = replace(operation, refunds=(*operation.refunds, new))
    return post(book, "refund", operation, (), now_ms, fields)


def _refund_refusal(operation: Operation, command: Refund) -> Refusal | None:
    if any(key == command.refund_key for key, _, _ in operation.refunds):
        return Refusal(
            Code.KEY_REUSED,
            f"Refund key '{command.refund_key}' was first used with another amount or reason. "
            "Nothing more was refunded. Resend the first refund unchanged, or use a new "
            "refund key.",
        )
    if command.amount > operation.consumed:
        return Refusal(
            Code.EXCEEDS_CONSUMED,
            f"Operation '{operation.key}' has {operation.consumed} {command.unit} consumed and "
            f"not refunded, which is less than {command.amount}. Nothing was refunded. "
            "Refund less, or wait until its cost has been observed and settled.",
        )
    if len(operation.refunds) >= MAX_REFUNDS:
        return Refusal(
            Code.TOO_MANY_REFUNDS,
            f"Operation '{operation.key}' has had the most refunds that one can have, "
            f"{MAX_REFUNDS}. Nothing was refunded. Raise the budget's limit instead.",
        )
    return None
