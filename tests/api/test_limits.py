"""Labels and named limits, over HTTP."""

from collections import Counter

import pytest

from tests.api.helpers import Budget, asking, at_once, expect, problem, unique

ACME = {"customer": "acme"}
EACH = {"name": "each", "limit": 50, "per": "customer", "period": {"every": "month"}}


def balance(budget, member, by=None):
    return (by or budget.admin).get(f"{budget.path}/limits/each", member=member)


def set_own(budget, member, limit):
    body = {"member": member, "limit": limit}
    return budget.admin.send("PUT", f"{budget.path}/limits/each/members", body)


def set_several(budget, members):
    body = {"members": [{"member": member, "limit": limit} for member, limit in members]}
    return budget.admin.send("PATCH", f"{budget.path}/limits/each/members", body)


def own_limits(budget):
    listed = budget.admin.all(f"{budget.path}/limits/each/members")
    return {item["member"]: item["ownLimit"] for item in listed}


def tied_to(budget, labels, roles=("agent",)):
    body = {"name": "bot", "roles": roles, "budget": budget.id, "labels": labels}
    key = budget.admin.holding(expect(201, budget.admin.post("/v1/keys", body)))
    return Budget(budget.stack, budget.id, budget.admin, key, key)


@pytest.mark.parametrize(("total", "permits"), [(1000, 100), (730, 73)])
def test_200_calls_by_20_customers_get_exactly_what_both_limits_allow(new_budget, total, permits):
    budget = new_budget(total, limits=[EACH])
    customers = [f"c{number % 20}" for number in range(200)]

    answers = at_once(lambda c: budget.authorize(unique(), 10, labels={"customer": c}), customers)

    assert Counter(answer.status_code for answer in answers) == {201: permits, 402: 200 - permits}
    won = Counter(c for c, answer in zip(customers, answers, strict=True) if answer.is_success)
    assert max(won.values()) <= 5
    assert budget.totals() == (0, 10 * permits)
    for customer in set(customers):
        assert balance(budget, customer).json()["reserved"] == 10 * won[customer]


def test_a_denial_gives_the_limit_that_had_no_room(new_budget):
    budget = new_budget(limits=[EACH])
    assert expect(201, budget.authorize("a", 30, labels=ACME))["room"] == 50

    denial = expect(402, budget.authorize("b", 21, labels=ACME))

    standing = expect(200, balance(budget, "acme"))
    for name, value in {"limit": 50, "consumed": 0, "reserved": 30, "available": 20}.items():
        assert denial[name] == standing[name] == value
    assert (denial["limitName"], denial["member"], denial["room"]) == ("each", "acme", 20)
    assert denial["resetsAt"] == standing["resetsAt"] == budget.read()["limits"][0]["resetsAt"]
    assert denial["consumption"]["limit"] == 1000
    assert "limit 'each' of 50 for 'acme'" in denial["detail"]
    assert "per customer" in expect(402, budget.authorize("c", 1))["detail"]
    check = budget.agent.post(f"{budget.path}/checks", asking("d", 21, labels=ACME)).json()
    assert (check["room"], check["limitName"]) == (20, "each")


def test_a_key_with_labels_is_tied_to_its_customer_in_all_that_it_does(new_budget):
    budget = new_budget(limits=[EACH])
    acme, zeta = tied_to(budget, ACME, ["agent", "observer"]), {"customer": "zeta"}
    budget.authorize("theirs", 5, labels=zeta)
    theirs = budget.child("theirs-too", 5, labels=zeta)

    expect(201, acme.authorize("a", 10, labels={"run": "7"}))
    made = expect(201, acme.delegate("c", 40))

    assert budget.operation("a")["labels"] == ACME | {"run": "7"}
    assert made["key"]["labels"] == made["budget"]["labels"] == ACME
    assert expect(200, balance(budget, "acme", acme.agent))["available"] == 0
    for attempt in [
        acme.authorize("b", 1, labels=zeta),
        acme.agent.post(f"{budget.path}/checks", asking("b", 1, labels=zeta)),
        acme.agent.post(f"{theirs.path}/authorizations", asking("b", 1)),
        acme.delegate("d", 1, labels=zeta),
        acme.agent.get(f"{budget.path}/operations/theirs"),
        acme.observe("theirs", "none"),
        acme.claim("theirs", "mine"),
        theirs.close(acme.agent),
        balance(budget, "zeta", acme.agent),
    ]:
        assert problem(attempt) == (403, "forbidden")


def test_members_own_limits_are_set_listed_and_cleared(new_budget):
    budget, odd = new_budget(limits=[EACH]), "Müller & Söhne/#1?"
    for member, limit in [("acme", 0), (odd, 70), ("gone", 5), ("gone", None)]:
        assert expect(200, set_own(budget, member, limit))["ownLimit"] == limit

    listed = budget.admin.all(f"{budget.path}/limits/each/members", limit=1)

    assert {item["member"]: item["ownLimit"] for item in listed} == {"acme": 0, odd: 70}
    assert [balance(budget, m).json()["limit"] for m in ("acme", odd, "gone")] == [0, 70, 50]
    assert budget.reason(labels=ACME) == "over_limit"
    assert budget.reason(70, labels={"customer": odd}) is None


def test_many_members_limits_can_be_set_at_once(new_budget):
    budget = new_budget(limits=[EACH])

    answers = at_once(lambda number: set_own(budget, f"c{number}", number), range(20))

    assert [expect(200, answer)["limit"] for answer in answers] == list(range(20))


def test_one_call_sets_and_clears_several_members_and_leaves_the_rest(new_budget):
    budget = new_budget(limits=[EACH])
    expect(204, set_several(budget, [("kept", 7), ("gone", 5)]))

    expect(204, set_several(budget, [("acme", 0), ("gone", None)]))

    assert own_limits(budget) == {"kept": 7, "acme": 0}
    assert budget.reason(labels=ACME) == "over_limit"


def test_full_batches_of_the_longest_members_land_when_sent_together(new_budget):
    budget = new_budget(limits=[EACH])
    batches = [[(f"{b}-{n}".ljust(128, "\U0001f4b0"), n) for n in range(40)] for b in range(6)]

    for answer in at_once(lambda batch: set_several(budget, batch), batches):
        expect(204, answer)

    assert own_limits(budget) == {member: limit for batch in batches for member, limit in batch}


def test_a_change_that_names_older_terms_changes_nothing(new_budget):
    budget = new_budget()
    read = budget.read()["limitDigest"]
    expect(200, budget.change(limits=[EACH], supersedes=read))

    assert problem(budget.change(limits=None, supersedes=read)) == (409, "terms_changed")
    assert problem(budget.change(limits=[EACH | {"per": "run"}])) == (409, "limit_fixed")
    assert [limit["per"] for limit in budget.read()["limits"]] == ["customer"]


def test_bad_labels_limits_and_members_are_refused_and_change_nothing(new_budget):
    budget = new_budget(limits=[EACH, {"name": "plain", "limit": 5}])
    eight = {f"l{number}": "x" for number in range(8)}
    bad = [eight | ACME, {"Customer": "x"}, {"c": ""}, {"c": "x" * 129}, {"c": 7}]

    for answer in [
        *(budget.authorize("a", 1, labels=labels) for labels in bad),
        *(budget.authorize("a", 1, labels={"c": f"a{cut}b"}) for cut in "\n\r\x85\u2028"),
        tied_to(budget, ACME).authorize("a", 1, labels=eight),
        budget.change(limits=[EACH, EACH]),
        budget.change(limits=[{"name": name, "limit": 1} for name in "abcdefghi"]),
        budget.admin.get(f"{budget.path}/limits/each"),
        budget.admin.get(f"{budget.path}/limits/plain", member="acme"),
        budget.admin.send("PUT", f"{budget.path}/limits/each/members", {"member": "acme"}),
        set_several(budget, []),
        set_several(budget, [("acme", 1), ("zeta", -1)]),
        set_several(budget, [("acme", 1), ("acme", 2)]),
        set_several(budget, [(f"c{number}", 1) for number in range(41)]),
    ]:
        assert problem(answer) == (422, "invalid_request")
    assert problem(budget.admin.get(f"{budget.path}/limits/other")) == (404, "not_found")
    assert budget.read()["stateRevision"] == 1


def test_simultaneous_tentative_requests_each_get_a_permit_or_leave_no_trace(new_budget):
    budget = new_budget(50)

    answers = at_once(lambda n: budget.authorize(f"op{n}", 10, tentative=True), range(40))

    assert Counter(answer.status_code for answer in answers) == {201: 5, 409: 35}
    refused = next(answer.json() for answer in answers if answer.status_code == 409)
    assert (refused["code"], refused["onlyHolds"], refused["room"]) == ("no_room", True, 0)
    assert (budget.read()["stateRevision"], budget.alerts()) == (6, [])


@pytest.mark.parametrize("closed", ["the sub-budget", "its parent"])
def test_a_repeated_delegation_mints_no_key_once_it_has_closed(budget, closed):
    child = budget.child("c", 10)
    child.authorize("open", 1)
    (child if closed == "the sub-budget" else budget).close(budget.admin)

    assert problem(budget.delegate("c", 10)) == (409, "budget_closed")
    assert len([key for key in budget.admin.all("/v1/keys") if key["budget"] == child.id]) == 1
