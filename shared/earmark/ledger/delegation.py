"""Sub-budgets. The parent holds what it handed over, and that hold follows the child."""

from dataclasses import replace

from earmark.definitions import MAX_DEPTH, Code, Counts, Flag, Per, Status
from earmark.digest import digest
from earmark.ledger import terms, transitions
from earmark.ledger.book import Book, shown
from earmark.ledger.budget import Budget, Grant, Labels, Terms
from earmark.ledger.commands import Delegate
from earmark.ledger.decisions import decide
from earmark.ledger.limits import OWN
from earmark.ledger.operation import Operation, Request, SubBudgetTotals
from earmark.ledger.outcomes import Refusal
from earmark.ledger.postings import post
from earmark.ledger.transitions import Event


def command_for(
    attempt: str,
    agent: str,
    key_id: str,
    operation_key: str,
    sub_budget: str,
    its_terms: Terms,
    labels: Labels | None = None,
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
        labels=labels or {},
    )
    return Delegate(request, sub_budget, its_terms)


def delegate(book: Book, command: Delegate, now_ms: int) -> Book | Refusal:
    key = command.request.operation_key
    if book.operations[key]:
        return decide(book, command, now_ms)
    if refusal := _way_around_a_limit(book.budget, command) or _name_taken(book, command):
        return refusal
    decided = decide(book, command, now_ms)
    if isinstance(decided, Refusal) or not (hold := decided.operation(key)).permitted:
        return decided
    request = hold.request
    grant = Grant(key, request.amount, request.agent, hold.decision.period_end_ms, request.labels)
    child = terms.create(command.sub_budget, command.terms, request.agent, now_ms, grant)
    return replace(
        decided,
        children={**decided.children, command.sub_budget: child.budget},
        opened=(*decided.opened, child),
    )


def _way_around_a_limit(budget: Budget, command: Delegate) -> Refusal | None:
    """No hold can stand for the calls, resources or requests that a sub-budget will choose."""
    for limit in () if command.by_admin else budget.terms.limits:
        counts_calls = limit.counts is Counts.CALLS
        if limit.enforced and (counts_calls or limit.per in (Per.RESOURCE, Per.REQUEST)):
            return Refusal(
                Code.FORBIDDEN,
                f"Limit '{limit.name}' {'counts calls' if counts_calls else f'is per {limit.per}'}"
                ", and a sub-budget's calls would not count on it, so only an admin can delegate "
                f"from '{budget.id}'. Nothing was reserved.",
            )
    return None


def _name_taken(book: Book, command: Delegate) -> Refusal | None:
    existing = book.children[command.sub_budget]
    # A read is no snapshot: it can see this request's own child and miss its operation. Then the
    # commit fails on its conditions, and the next read sees both.
    if (
        existing
        and existing.grant
        and existing.grant.operation_key != command.request.operation_key
    ):
        return Refusal(
            Code.BUDGET_EXISTS,
            f"Budget '{command.sub_budget}' exists already. Nothing was reserved. "
            "Choose another name, or resend the request that created it.",
        )
    return None


def why_ended(child: Budget, parent: Book, now_ms: int) -> Refusal | None:
    """Why a repeated delegation gets no fresh key: its sub-budget can never permit again."""
    for budget in (child, *parent.lineage):
        if budget.terms.status is Status.CLOSED or (budget.grant and budget.has_expired(now_ms)):
            return Refusal(
                Code.BUDGET_CLOSED,
                f"This request created '{child.id}', which has ended for good. No key was issued "
                "and nothing more was reserved. Delegate again under a new name and operation key.",
            )
    return None


def report_due(before: Budget, after: Budget) -> SubBudgetTotals | None:
    """What a sub-budget must tell its parent, in the commit that takes it to `after`."""
    if after.grant is None:
        return None
    granted, report = after.grant.amount, _report(after)
    return None if _position(granted, _report(before)) == _position(granted, report) else report


def is_followed(child: Budget, hold: Operation) -> bool:
    """Whether a hold shows its sub-budget as it is, or has a report waiting that will."""
    granted = hold.request.amount
    event, amount = _position(granted, _report(child))
    if hold.report:
        waiting = _position(granted, hold.report)
        return hold.report.revision <= child.revision and waiting == (event, amount)
    return (hold.reserved, hold.spent) == ((0, amount) if event else (amount, 0))


def _report(child: Budget) -> SubBudgetTotals:
    own, closed = child.totals[OWN], child.terms.status is Status.CLOSED
    return SubBudgetTotals(
        child.revision, shown(own.consumed), shown(own.reserved), closed, child.at_ms
    )


def _position(granted: int, report: SubBudgetTotals) -> tuple[Event | None, int]:
    """What a report means for the hold that funds the sub-budget, and the amount of that hold."""
    total = shown(report.consumed + report.reserved)
    if not report.closed:
        return None, max(granted, total)
    if report.reserved:
        return None, total
    return Event.DONE_SPENT if total else Event.DONE_UNSPENT, total


def follow(book: Book, hold: Operation, report: SubBudgetTotals, now_ms: int) -> Book:
    event, amount = _position(hold.request.amount, report)
    fields = {
        "subBudget": hold.sub_budget,
        "report": {
            "stateRevision": report.revision,
            "consumed": report.consumed,
            "reserved": report.reserved,
            "closed": report.closed,
        },
    }
    flags = [Flag.OVERRUN] if amount > hold.request.amount else []
    after = transitions.after(replace(hold, report=None), event, amount)
    return post(book, "sub_budget", after, flags, now_ms, fields)
