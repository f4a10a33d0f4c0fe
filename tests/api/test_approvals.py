import pytest

from earmark.service.runtime import RefusalError
from tests.api.helpers import Budget, asking, at_once, expect, hours_ago, problem, unique


def review(budget, key, verdict, by):
    body = {"verdict": verdict, "reason": "as agreed"}
    return by.post(f"{budget.path}/operations/{key}/review", body)


def queue(reader, **query):
    return [(op["budget"], op["operationKey"]) for op in reader.all("/v1/approvals", **query)]


def test_a_large_purchase_waits_for_a_persons_yes_or_no(new_budget):
    budget = new_budget(approvalAbove=100)
    child, ann = budget.child("c", 500), budget.admin.issue("ann", ["approver"], budget.id)
    for asked in (budget.authorize("yes", 200), child.authorize("no", 300)):
        assert problem(asked) == (409, "awaiting_approval")
    assert problem(budget.claim("yes", "mine")) == (409, "awaiting_approval")
    assert queue(ann, limit=1) == [(budget.id, "yes"), (child.id, "no")]
    assert (budget.holds(), child.totals()) == (["c", "yes"], (0, 300))
    assert [alert["operationKey"] for alert in budget.alerts()] == ["yes"]

    expect(200, review(budget, "yes", "approve", ann))
    assert expect(200, review(child, "no", "reject", ann))["approval"]["status"] == "rejected"

    assert expect(200, budget.authorize("yes", 200))["decision"] == "permit"
    expect(200, budget.claim("yes", "mine"))
    rejected = child.authorize("no", 300)
    assert (problem(rejected), "as agreed" in rejected.text) == ((402, "rejected"), True)
    assert (queue(ann), child.totals(), budget.holds()) == ([], (0, 0), ["c", "yes"])


def test_a_check_and_a_caller_that_cannot_wait_hold_nothing(new_budget):
    budget = new_budget(approvalAbove=100)

    check = budget.agent.post(f"{budget.path}/checks", asking("a", 101)).json()

    assert (check["reason"], check["approvalAbove"]) == ("awaiting_approval", 100)
    assert problem(budget.authorize("a", 101, awaitApproval=False)) == (402, "approval_required")
    assert (budget.totals(), budget.alerts()) == ((0, 0), [])


def test_of_simultaneous_verdicts_one_stands(new_budget):
    budget = new_budget(approvalAbove=0)
    budget.authorize("a", 10)
    verdicts = ["approve", "reject"] * 4

    answers = at_once(lambda verdict: review(budget, "a", verdict, budget.admin), verdicts)

    (entry,) = [entry for entry in budget.journal() if entry["kind"] == "review"]
    assert [a.status_code for a in answers] == [
        200 if v == entry["verdict"] else 409 for v in verdicts
    ]


def test_the_queue_shows_no_more_than_the_keys_scope(new_budget, stack, admin):
    budget = new_budget(approvalAbove=0)
    body = {"id": f"{budget.id}-2", "unit": "GBP", "limit": 9, "approvalAbove": 0}
    neighbour = Budget.staffed(stack, admin, expect(201, admin.post("/v1/budgets", body))["id"])
    neighbour.authorize("theirs", 1)
    ann = admin.issue("ann", ["approver"], budget.id)

    assert expect(200, ann.get("/v1/approvals", limit=1)) == {"items": [], "next": None}
    assert problem(ann.get("/v1/approvals", budget=neighbour.id)) == (403, "forbidden")
    assert queue(admin, budget=neighbour.id) == [(neighbour.id, "theirs")]


def test_the_sweep_frees_what_nobody_reviewed_and_calls_no_wait_an_old_hold(stack, admin):
    budget_id = unique()
    with stack.schedule_off():
        for hours, key in [(25, "forgotten"), (23, "waiting")]:
            with hours_ago(stack, hours) as earlier:
                earlier.create(on=budget_id, approval_above=0)
                with pytest.raises(RefusalError, match="awaits"):
                    earlier.authorize(key, 10, on=budget_id)
        budget = Budget.staffed(stack, admin, budget_id)

        stack.invoke("sweep", {})

    assert (budget.totals(), queue(admin, budget=budget_id)) == ((0, 10), [(budget_id, "waiting")])
    assert budget.operation("forgotten")["approval"]["status"] == "timed_out"
    assert "old_holds" not in [alert["kind"] for alert in budget.alerts()]
