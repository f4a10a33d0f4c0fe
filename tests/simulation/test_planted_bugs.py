"""Each bug is put into the production code, and the checker has to find it."""

from dataclasses import replace

import pytest

from earmark.ledger import decisions, observations, periods, settlement
from earmark.service import sweeping
from earmark.store import commit, listings
from earmark.store.books import read_operations
from earmark.store.connection import Store
from earmark.vocabulary import Effect
from tests.simulation.checker.promises import Broken, Promise
from tests.simulation.checker.verdict import check
from tests.simulation.workload import simulate

SEEDS = range(100)


def no_revision_condition(patch):
    patch.setattr(commit, "head_condition", lambda revision: {})


def no_operation_condition(patch):
    patch.setattr(commit, "operation_condition", lambda version: {})


def release_on_timeout(patch):
    def release(service, swept, holds, old_seconds):
        for hold in holds:
            budget, key = hold.budget_id, hold.operation_key
            read = read_operations(service.store, budget, [key])[key]
            none = observations.observation("sweep", Effect.NONE, None, None, hold.since_ms)
            timed_out = replace(read, observations=(*read.observations, none))
            commit.write_operation(service.store, budget, timed_out)

    patch.setattr(sweeping, "_find_old", release)


def limit_leaves_out_holds(patch):
    applies = decisions._applies

    def careless(reason, budget, *rest):
        return applies(reason, replace(budget, reserved=0), *rest)

    patch.setattr(decisions, "_applies", careless)


def retry_is_decided_again(patch):
    decide = decisions.decide

    def forgetful(book, request, now_ms, sub_budget=None):
        key = request.operation_key
        if (earlier := book.operations[key]) is None or sub_budget:
            return decide(book, request, now_ms, sub_budget)
        book = decide(replace(book, operations={**book.operations, key: None}), request, now_ms)
        return book.with_operation(replace(book.operation(key), version=earlier.version))

    patch.setattr(decisions, "decide", forgetful)


def sweep_trusts_the_stream(patch):
    patch.setattr(listings, "all_pending", lambda store, retry: [])


def reads_may_be_stale(patch):
    read = Store.read

    def stale(store, *addresses, **options):
        return read(store, *addresses, **options | {"consistent": False})

    patch.setattr(Store, "read", stale)


def ancestors_do_not_bind(patch):
    denial = decisions.denial
    patch.setattr(decisions, "denial", lambda b, *rest: denial(replace(b, ancestors=()), *rest))


def periods_never_turn(patch):
    patch.setattr(periods, "turn", lambda book, now_ms: book)


def refunds_are_unbounded(patch):
    patch.setattr(settlement, "_refund_refusal", lambda operation, command: None)


BUGS = {
    no_revision_condition: Promise.NO_GAPS,
    no_operation_condition: Promise.TOTALS,
    release_on_timeout: Promise.NOTHING_UNOBSERVED,
    limit_leaves_out_holds: Promise.WITHIN_LIMIT,
    retry_is_decided_again: Promise.ONE_DECISION,
    sweep_trusts_the_stream: Promise.APPLIED_ONCE,
    reads_may_be_stale: Promise.ANSWERS_AGREE,
    ancestors_do_not_bind: Promise.RULES_BIND,
    periods_never_turn: Promise.PERIODS,
    refunds_are_unbounded: Promise.REFUNDS,
}


def broken_promises():
    for seed in SEEDS:
        try:
            check(simulate(seed))
        except Broken as broken:
            yield broken.promise


@pytest.mark.parametrize("plant", BUGS, ids=lambda plant: plant.__name__)
def test_the_checker_catches(plant, monkeypatch):
    plant(monkeypatch)

    assert BUGS[plant] in broken_promises()
