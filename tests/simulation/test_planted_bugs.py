"""Each bug is put into the production code, and the checker has to find it."""

import pytest

from tests.simulation import history
from tests.simulation.bugs import approvals, basics, named_limits, old_rules  # noqa: F401
from tests.simulation.bugs.planting import BUGS
from tests.simulation.callers import Callers
from tests.simulation.checker.promises import Broken, Promise
from tests.simulation.checker.verdict import check
from tests.simulation.runs import simulate
from tests.simulation.themes import theme_of
from tests.simulation.world import World

SEEDS = range(2000)


def broken_promises(theme, run=simulate):
    for seed in SEEDS:
        try:
            if theme_of(seed) == theme:
                check(run(seed))
        except Broken as broken:
            yield broken.promise


@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: f"{bug.plant.__name__}-{bug.promise.name}")
@pytest.mark.slow
def test_the_checker_catches(bug, monkeypatch):
    bug.plant(monkeypatch)

    assert bug.promise in broken_promises(bug.theme)


@pytest.mark.parametrize("damage", [{"totals": {}}, {"own_limits": {}}], ids=str)
def test_the_checker_catches_a_member_item_that_has_lost_something(damage):
    def damaged(seed):
        run = simulate(seed)
        for members in run.members["team"].values():
            members |= {value: item | damage for value, item in members.items()}
        return run

    assert Promise.MEMBERS_STORED in broken_promises("limits", damaged)


def saving_up_permits():
    """An agent takes all of five hours' limits, and a tool claims the permits in the sixth."""
    world = World(seed=0)
    callers, keys = Callers(world), [f"hour-{number}" for number in range(5)]
    admin, agent, tool = (history.Key(role, (role,)) for role in ("admin", "agent", "observer"))
    purchase = {"amount": 100, "unit": "GBP", "action": "call", "resource": "tool:search"}

    def call(kind, key, **asked):
        world.run(lambda: callers.call(kind, "team", key, **asked))

    call("create", admin, unit="GBP", limit=100, period={"every": "hour", "timeZone": "UTC"})
    for key in keys:
        call("authorize", agent, operationKey=key, **purchase)
        world.scheduler.skip(3_600_000)
    for key in keys:
        call("claim", tool, operationKey=key, claimKey="x")
    return history.record(world, callers.calls)


def test_permits_that_never_lapse_let_more_work_begin_than_a_period_allows(monkeypatch):
    check(saving_up_permits())
    old_rules.permits_never_lapse(monkeypatch)

    with pytest.raises(Broken) as broken:
        check(saving_up_permits())

    assert broken.value.promise is Promise.WORK_FITS
