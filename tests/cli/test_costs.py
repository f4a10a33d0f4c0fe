"""Resolving many holds at one amount each, or at their shares of an invoice."""

import random
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from earmark.cli.holds.search import Found
from earmark.cli.resolve.costs import Sharing
from tests.benchmarks.filling import add_budget
from tests.client.network import Fault
from tests.client.scene import CALL, unique

BILLED = "--as occurred --reason 'invoice 17'"


@pytest.fixture
def pence(people):
    """A budget that counts pence, with the holds a, b, c and d of 1, 1, 1 and 4 pounds."""
    name = people.admin.create_budget(unique("b"), "£100", unit="GBP").id
    for key, amount in {"a": 100, "b": 100, "c": 100, "d": 400}.items():
        people.agent.authorize(name, amount, operation_key=key, **CALL)
    return name


def before_now():
    return f"--before {datetime.now(UTC).isoformat()}"


def costs(people, budget):
    return [people.admin.wait_until_settled(budget, key).consumed for key in "abcd"]


def test_shares_add_up_exactly_and_each_is_within_a_unit_of_fair():
    chance = random.Random(1)
    for _ in range(300):
        largest = chance.choice([1, 10, 10**15])
        amounts = [chance.randint(1, largest) for _ in range(chance.randint(1, 30))]
        holds = [
            Found("b", SimpleNamespace(operation_key=str(key), amount=amount))
            for key, amount in enumerate(amounts)
        ]
        total = chance.randint(0, chance.choice([5, 10**15]))

        shares = list(map(Sharing.among(holds, total, "").share, holds))

        assert sum(shares) == total
        for share, amount in zip(shares, amounts, strict=True):
            assert abs(share * sum(amounts) - total * amount) < sum(amounts)


def test_many_holds_are_settled_at_one_amount_each(earmark, people, pence):
    done = earmark(f"resolve {pence} --older-than 0s {BILLED} --each £0.25 --yes")

    assert done.stdout == "Resolved 4 holds (7.00 GBP) as occurred, for 0.25 GBP each.\n"
    assert costs(people, pence) == [25] * 4


def test_a_total_is_shared_as_the_dry_run_shows_and_only_once(earmark, people, pence):
    line = f"resolve {pence} {before_now()} {BILLED} --total £1 --yes"

    assert "4.00 GBP 0.57 GBP" in earmark(f"{line} --dry-run").lines[-1]
    assert earmark(line).stdout.endswith("for 1.00 GBP in all.\n")
    people.agent.authorize(pence, 100, **CALL)
    assert "nothing to resolve" in earmark(line).stdout

    assert costs(people, pence) == [14, 14, 15, 57]
    assert people.admin.budget(pence).consumed == 100


@pytest.mark.usefixtures("no_waits")
@pytest.mark.parametrize(
    ("named", "failing"), [(True, "occurred"), (False, "unknown"), (False, "occurred")]
)
def test_an_interrupted_sharing_ends_at_the_same_shares(
    earmark, network, people, pence, named, failing
):
    def before(seen):
        if "/c/obs" in seen.path and seen.body["effect"] == failing:
            return Fault(False, 503)
        return None

    network.before = before
    line = f"resolve {pence} {'a b c d' if named else before_now()} {BILLED} --total £1 --yes"
    earmark(line, exits=4, url=network.url)
    if failing == "occurred":
        people.admin.wait_until_settled(pence, "a")

    earmark(line.replace("£1", "£2"), exits=8 if named else 2)
    earmark(line)

    assert costs(people, pence) == [14, 14, 15, 57]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--older-than 0s --total £1", "give --before 20"),
        ("--before 2999-01-01T00:00:00Z --total £1", "has passed"),
        ("a b --amount £1", "--each or --total"),
        ("a b --each £1 --total £1", "Give one of"),
        ("a b --each £1 --as none", "Give one of"),
        ("a b --total '1 USD'", "not in GBP"),
        ("--older-than 0s --each 1", "no currency"),
    ],
)
def test_an_unclear_cost_changes_nothing(earmark, network, pence, options, cause):
    refused = earmark(f"resolve {pence} {BILLED} --yes {options}", exits=2, url=network.url)

    assert cause in refused.stderr
    assert {seen.method for seen in network.seen} <= {"GET"}


def test_a_total_is_not_shared_across_units(earmark, stack, people, pence):
    add_budget(stack.store, unique("dollars"), holds=1)

    line = f"resolve --all-budgets {before_now()} {BILLED} --total £1 --dry-run"
    assert "cannot be shared" in earmark(line, exits=2).stderr
