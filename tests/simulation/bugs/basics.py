"""Bugs in the commit, the stream's safety net and the rules that every budget has."""

from dataclasses import replace

from earmark.definitions import Effect
from earmark.ledger import decisions, denials, limits, observations, settlement, terms
from earmark.ledger.outcomes import Refusal
from earmark.service import sweeps
from earmark.store import commit
from earmark.store.books import read_operations
from earmark.store.connection import Store
from tests.simulation.bugs.planting import breaks
from tests.simulation.checker.promises import Promise


@breaks(Promise.NO_GAPS, "everything")
def no_revision_condition(patch):
    patch.setattr(commit, "head_condition", lambda revision: {})


@breaks(Promise.APPLIED_ONCE, "everything")
def no_operation_condition(patch):
    patch.setattr(commit, "operation_condition", lambda version: {})


@breaks(Promise.NOTHING_UNOBSERVED, "everything")
def release_on_timeout(patch):
    def release(run, hold, old):
        budget, key = hold.budget_id, hold.operation_key
        read = read_operations(run._store, budget, [key])[key]
        none = observations.observation("sweep", Effect.NONE, None, None, hold.since_ms)
        timed_out = replace(read, observations=(*read.observations, none))
        commit.write_operation(run._store, budget, timed_out)

    patch.setattr(sweeps._Sweep, "_count_if_old", release)


@breaks(Promise.WITHIN_LIMIT, "periods")
def limit_leaves_out_holds(patch):
    patch.setattr(limits.Balance, "fits", lambda b, amount: b.limit.size_of(amount) <= b.unspent)


@breaks(Promise.ONE_DECISION, "periods")
def retry_is_decided_again(patch):
    decide = decisions.decide

    def forgetful(book, command, now_ms):
        key = command.request.operation_key
        # The members that a second decision needs are not read for a retry.
        has_limits = any(budget.terms.limits for budget in book.lineage)
        if (earlier := book.operations[key]) is None or has_limits:
            return decide(book, command, now_ms)
        book = decide(replace(book, operations={**book.operations, key: None}), command, now_ms)
        if isinstance(book, Refusal):
            return book
        return book.with_operation(replace(book.operation(key), version=earlier.version))

    patch.setattr(decisions, "decide", forgetful)


@breaks(Promise.APPLIED_ONCE, "periods")
def sweep_trusts_the_stream(patch):
    patch.setattr(sweeps._Sweep, "settle_missed", lambda run: None)


@breaks(Promise.ANSWERS_AGREE, "everything")
def reads_may_be_stale(patch):
    read = Store.read

    def stale(store, *addresses, **options):
        return read(store, *addresses, **options | {"consistent": False})

    patch.setattr(Store, "read", stale)


@breaks(Promise.RULES_BIND, "stopping")
def ancestors_do_not_bind(patch):
    def orphaned(book, *rest):
        return denials.Assessment(replace(book, ancestors=()), *rest)

    patch.setattr(decisions, "Assessment", orphaned)


@breaks(Promise.DENIALS_HAVE_CAUSE, "stopping")
def the_last_reason_to_deny_is_given(patch):
    reasons = denials.Assessment._denials
    patch.setattr(denials.Assessment, "_denials", lambda self: reversed(list(reasons(self))))


@breaks(Promise.PERIODS, "periods")
def periods_never_turn(patch):
    patch.setattr(terms, "turn", lambda book, now_ms: book)


@breaks(Promise.REFUNDS, "everything")
def refunds_are_unbounded(patch):
    patch.setattr(settlement, "_refund_refusal", lambda operation, command: None)


@breaks(Promise.ENDS, "delegation")
def sweep_closes_nothing(patch):
    patch.setattr(sweeps._Sweep, "end_what_is_due", lambda run: None)


@breaks(Promise.TENTATIVE, "periods")
def tentative_denials_are_recorded(patch):
    decide = decisions.decide

    def final(book, command, now_ms):
        return decide(book, replace(command, tentative=False), now_ms)

    patch.setattr(decisions, "decide", final)
