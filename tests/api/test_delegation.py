from datetime import UTC, datetime, timedelta

from tests.api.helpers import Budget, at_once, expect, hours_ago, problem, unique


def test_a_delegation_holds_once_and_every_retry_yields_a_key_for_the_child_alone(budget):
    first, retry = (expect(201, budget.delegate("hired", 400, maxAmount=50)) for _ in range(2))

    assert (first["replayed"], retry["replayed"]) == (False, True)
    assert first["budget"] == retry["budget"]
    shown = first["budget"]
    assert (shown["id"], shown["parent"]) == (f"{budget.id}.hired", budget.id)
    assert (shown["limit"], shown["maxAmount"], shown["stateRevision"]) == (400, 50, 1)
    assert budget.totals() == (0, 400)
    for made in (first, retry):
        hired = budget.agent.holding(made["key"])
        assert (made["key"]["roles"], made["key"]["budget"]) == (["agent"], shown["id"])
        expect(200, hired.get(f"{budget.path}.hired"))
        expect(403, hired.get(budget.path))


def test_another_agent_cannot_get_a_key_by_retrying(budget, admin):
    budget.child("hired", 400)
    rival = admin.issue("rival", ["agent"], budget.id)

    assert problem(budget.delegate("hired", 400, by=rival)) == (409, "key_reused")
    assert problem(budget.delegate("hired", 400, operationKey="new")) == (409, "budget_exists")


def test_simultaneous_delegations_hand_over_no_more_than_there_is(budget):
    answers = at_once(lambda n: budget.delegate(f"c{n}", 300), range(8))

    assert sorted(answer.status_code for answer in answers) == [201] * 3 + [402] * 5
    assert not any("key" in answer.json() for answer in answers if not answer.is_success)
    assert (budget.totals(), len(budget.agent.all("/v1/budgets"))) == ((0, 900), 4)


def test_simultaneous_delegations_of_one_name_create_it_once(budget):
    answers = at_once(lambda n: budget.delegate("same", 10, operationKey=f"k{n}"), range(6))

    assert sorted(answer.status_code for answer in answers) == [201] + [409] * 5
    assert budget.totals() == (0, 10)


def test_five_levels_obey_the_top_and_an_overrun_reaches_it(budget):
    line = [budget]
    for _ in range(5):
        line.append(line[-1].child("c", 100))
    deepest = line[-1]
    assert problem(deepest.delegate("c", 1)) == (422, "too_deep")
    expect(201, deepest.authorize("a", 100))
    assert budget.read()["stateRevision"] == 2

    budget.change(status="frozen")
    denial = expect(402, deepest.authorize("b", 1))
    deepest.observe("a", "occurred", 130)

    assert (denial["reason"], denial["deniedBy"]) == ("frozen", budget.id)
    assert [each.totals() for each in line] == [(0, 130)] * 5 + [(130, 0)]
    expect(200, line[1].close(by=budget.agent))
    assert [each.totals() for each in line] == [(130, 0)] * 6
    deepest.refund("a", 30)
    assert [each.totals() for each in line] == [(100, 0)] * 6


def test_the_parents_hold_cannot_be_observed_claimed_or_outgrown(budget, admin):
    child = budget.child("hired", 400)

    assert problem(budget.observe("hired", "none", by=admin)) == (409, "delegated")
    assert problem(budget.claim("hired", "mine")) == (409, "delegated")
    assert problem(child.change(limit=401)) == (409, "exceeds_delegation")
    assert budget.operation("hired")["subBudget"] == child.id


def test_closing_returns_the_rest_and_the_last_hold_settles_the_parents(budget, admin):
    child = budget.child("hired", 400)
    child.spend("spent", 50)
    child.authorize("open", 30)
    for outsider in (child.agent, admin.issue("rival", ["agent"], budget.id)):
        assert problem(child.close(by=outsider)) == (403, "forbidden")

    assert expect(200, child.close(by=budget.agent))["status"] == "closed"

    assert budget.read()["reserved"] == 80
    assert problem(child.authorize("late", 5)) == (402, "closed")
    assert problem(child.change(status="active")) == (409, "budget_closed")
    child.observe("open", "occurred", 20)
    assert (budget.totals(), budget.holds()) == ((70, 0), [])
    child.observe("late", "occurred")
    assert budget.totals() == (75, 0)


def test_an_agent_cannot_lift_a_freeze_by_closing(budget):
    child = budget.child("hired", 400)
    child.authorize("a", 30)
    child.change(status="frozen")

    expect(200, child.close(by=budget.agent))

    assert problem(child.authorize("a", 30)) == problem(child.claim("a", "c")) == (409, "suspended")


def test_an_expired_sub_budget_permits_nothing_and_gives_the_rest_back(stack, admin):
    budget_id = unique()
    with stack.schedule_off():
        with hours_ago(stack, 2) as earlier:
            earlier.create(on=budget_id)
            for name in ("asked", "silent"):
                expires_at = datetime.now(UTC) - timedelta(hours=1)
                earlier.delegate(name, 400, on=budget_id, expires_at=expires_at)
            earlier.spend("a", 50, on=f"{budget_id}.silent")
        budget = Budget.staffed(stack, admin, budget_id)
        asked = Budget(stack, f"{budget_id}.asked", admin, budget.agent, budget.observer)

        assert problem(asked.change(expiresAt=None)) == (409, "budget_closed")
        assert problem(asked.authorize("a", 1)) == (402, "expired")
        assert budget.totals() == (0, 400)
        stack.invoke("sweep", {})
        assert budget.totals() == (50, 0)
