"""Sub-budgets. The parent holds what it handed over, and that hold follows the child."""

from dataclasses import replace

from earmark.digest import digest
from earmark.ledger import terms
from earmark.ledger.book import Book, shown
from earmark.ledger.commands import Delegate, Refusal
from earmark.ledger.decisions import decide
from earmark.ledger.postings import post
from earmark.ledger.state import Budget, Grant, Operation, Report, Request, Terms
from earmark.vocabulary import MAX_DEPTH, Code, Flag, State, Status


def command_for(
    attempt: str, agent: str, key_id: str, operation_key: str, sub_budget: str, its_terms: Terms
) -> Delegate | Refusal:
    """The request's digest covers the child's terms, so a retry cannot change them."""
    if sub_budget.count(".") > MAX_DEPTH:
        return Refusal(
            Code.TOO_DEEP,
            f"Sub-budgets go at most {MAX_DEPTH} levels deep. Nothing was reserved. "
            "Delegate from a budget nearer the top.",
        )
    request = Request(
        attempt,
        agent,
        key_id,
        operation_key,
        its_terms.limit,
        its_terms.unit,
        action="delegate",
        resource=f"budget:{sub_budget}",
        arguments_digest=digest(terms.describe(sub_budget, its_terms)),
    )
    return Delegate(request, sub_budget, its_terms)


def delegate(book: Book, command: Delegate, now_ms: int) -> Book | Refusal:
    request, key = command.request, command.request.operation_key
    if book.operations[key]:
        return decide(book, request, now_ms, command.sub_budget)
    existing = book.children[command.sub_budget]
    # A read is no snapshot: it can see this request's own child and miss its operation. Then the
    # commit fails on its conditions, and the next read sees both.
    if existing and existing.grant and existing.grant.operation_key != key:
        return Refusal(
            Code.BUDGET_EXISTS,
            f"Budget '{command.sub_budget}' exists already. Nothing was reserved. "
            "Choose another name, or resend the request that created it.",
        )
    decided = decide(book, request, now_ms, command.sub_budget)
    if isinstance(decided, Refusal) or not decided.operation(key).permitted:
        return decided
    grant = Grant(key, request.amount, request.agent)
    child = terms.create(command.sub_budget, command.terms, request.agent, now_ms, grant)
    return replace(
        decided,
        children={**decided.children, command.sub_budget: child.budget},
        opened=(*decided.opened, child),
    )


def report_due(before: Budget, after: Budget) -> Report | None:
    """What a sub-budget must tell its parent, in the commit that takes it to `after`."""
    if after.grant is None:
        return None
    granted, report = after.grant.amount, _report(after)
    return None if _position(granted, _report(before)) == _position(granted, report) else report


def _report(child: Budget) -> Report:
    closed = child.terms.status is Status.CLOSED
    return Report(child.revision, shown(child.consumed), shown(child.reserved), closed, child.at_ms)


def _position(granted: int, report: Report) -> tuple[State, int]:
    total = shown(report.consumed + report.reserved)
    if not report.closed:
        return State.HELD, max(granted, total)
    if report.reserved:
        return State.HELD, total
    return State.CONSUMED if total else State.RELEASED, total


def follow(book: Book, hold: Operation, report: Report, now_ms: int) -> Book:
    state, amount = _position(hold.request.amount, report)
    reserved, spent = (amount, 0) if state is State.HELD else (0, amount)
    members = {
        "subBudget": hold.sub_budget,
        "report": {
            "stateRevision": report.revision,
            "consumed": report.consumed,
            "reserved": report.reserved,
            "closed": report.closed,
        },
    }
    flags = [Flag.OVERRUN] if amount > hold.request.amount else []
    after = replace(hold, state=state, reserved=reserved, spent=spent, report=None)
    return post(book, "sub_budget", after, flags, now_ms, members)
