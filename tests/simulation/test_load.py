"""Short versions of the contention benchmark. The clock is virtual, so nothing here is timed."""

import pytest

from tests.simulation.baseline import plain_compare_and_set
from tests.simulation.checker.verdict import check
from tests.simulation.load import Load

pytestmark = pytest.mark.slow


def run(clients, measured_ms):
    load = Load(seed=2)
    result = load.run(load.budgets(1), clients, measured_ms)
    check(result.history)
    return result


def test_200_clients_on_one_budget_all_get_a_decision_and_are_settled():
    result = run(200, 2000)

    assert (result.missed, result.unsettled) == (0, 0)
    assert result.p99_ms < 1000


def test_group_commit_outruns_plain_compare_and_set():
    # The baseline is not checked: it leaves callers without an answer, which breaks a promise.
    with plain_compare_and_set():
        load = Load(seed=2)
        baseline = load.run(load.budgets(1), 50, 2000)

    assert run(50, 2000).per_second > 5 * baseline.per_second


def test_a_crowd_of_members_keeps_every_promise_in_full_groups():
    load = Load(seed=2, warmed=True)
    result = load.run(load.with_members(50, share_of_one=0.5), 100, 500, warm_up_ms=0)

    check(result.history)
    assert (result.missed, result.unsettled) == (0, 0)
