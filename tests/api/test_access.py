import json
import time
from itertools import product

import pytest

from earmark.wire.catalog import ENDPOINTS
from tests.api.helpers import Budget, Caller, asking, expect, problem, unique

B = "/v1/budgets/{budget_id}"
OP = B + "/operations/{operation_key}"
LIMIT = B + "/limits/{name}"
UP = "/v1/upstreams/{name}"
UPSTREAM = {"url": "http://127.0.0.1:1", "unit": "GBP", "ceiling": 1, "fallbackPrice": 1}
ROLES = ("admin", "agent", "observer", "auditor", "approver")
NO = 403
# fmt: off
TABLE = {
    #                             admin agent observer auditor approver
    "POST /v1/budgets":           (201,  NO,   NO,      NO,     NO),
    "GET /v1/budgets":            (200,  200,  NO,      200,    200),
    "POST /v1/keys":              (201,  NO,   NO,      NO,     NO),
    "GET /v1/keys":               (200,  NO,   NO,      200,    NO),
    "DELETE /v1/keys/{key_id}":   (204,  NO,   NO,      NO,     NO),
    "GET /v1/me":                 (200,  200,  200,     200,    200),
    "GET /v1/public-key":         (200,  200,  200,     200,    200),
    f"PUT {UP}":                  (200,  NO,   NO,      NO,     NO),
    f"GET {UP}":                  (200,  NO,   NO,      200,    NO),
    f"DELETE {UP}":               (204,  NO,   NO,      NO,     NO),
    "GET /v1/upstreams":          (200,  NO,   NO,      200,    NO),
    "GET /v1/traces":             (200,  200,  200,     200,    200),
    f"GET {B}":                   (200,  200,  NO,      200,    200),
    f"PATCH {B}":                 (200,  NO,   NO,      NO,     NO),
    f"GET {LIMIT}":               (200,  200,  NO,      200,    200),
    f"GET {LIMIT}/members":       (200,  NO,   NO,      200,    NO),
    f"PUT {LIMIT}/members":       (200,  NO,   NO,      NO,     NO),
    f"PATCH {LIMIT}/members":     (204,  NO,   NO,      NO,     NO),
    f"POST {B}/sub-budgets":      (201,  201,  NO,      NO,     NO),
    f"POST {B}/close":            (200,  200,  NO,      NO,     NO),
    f"POST {B}/authorizations":   (NO,   201,  NO,      NO,     NO),
    f"POST {B}/checks":           (NO,   200,  NO,      NO,     NO),
    f"GET {B}/operations":        (200,  200,  200,     200,    200),
    f"GET {B}/journal":           (200,  NO,   NO,      200,    NO),
    f"GET {B}/spend":             (200,  NO,   NO,      200,    NO),
    f"GET {B}/checkpoint":        (200,  NO,   NO,      200,    NO),
    f"GET {OP}":                  (200,  200,  200,     200,    200),
    f"POST {OP}/claim":           (NO,   NO,   200,     NO,     NO),
    f"POST {OP}/observations":    (202,  NO,   202,     NO,     NO),
    "GET /v1/approvals":          (200,  NO,   NO,      200,    200),
    f"POST {OP}/review":          (200,  NO,   NO,      NO,     200),
    f"POST {OP}/refunds":         (201,  NO,   NO,      NO,     NO),
}
# fmt: on
OPEN = {"GET /health", "GET /openapi.json"}
# Whether a key for each scope reaches the budget `{top}.team`.
SCOPES = {
    "*": True,
    "{top}": True,
    "{top}.team": True,
    "{top}.team.below": False,
    "{top}.tea": False,
    "{top}x": False,
}


def body_for(route):
    return {
        "POST /v1/budgets": {"id": unique(), "unit": "GBP", "limit": 1},
        "POST /v1/keys": {"name": "new", "roles": ["auditor"], "budget": unique()},
        f"PUT {UP}": UPSTREAM,
        f"PATCH {B}": {"limit": 500},
        f"PUT {LIMIT}/members": {"member": "bot", "limit": 400},
        f"PATCH {LIMIT}/members": {"members": [{"member": "bot", "limit": 400}]},
        f"POST {B}/sub-budgets": {"operationKey": unique(), "name": unique(), "limit": 1},
        f"POST {B}/authorizations": asking(unique(), 1),
        f"POST {B}/checks": asking("asked", 1),
        f"POST {OP}/claim": {"claimKey": "mine"},
        f"POST {OP}/observations": {"effect": "unknown"},
        f"POST {OP}/review": {"verdict": "reject", "reason": "too dear"},
        f"POST {OP}/refunds": {"refundKey": "r", "amount": 1, "unit": "GBP", "reason": "faulty"},
    }.get(route)


class Scene:
    """Every key is named "bot", as is the agent that made the budget and all but one operation."""

    def __init__(self, top):
        self.name = f"{top.id}-team"
        top.child("team", 500, limits=[{"name": self.name, "limit": 500, "per": "agent"}])
        self.team = Budget(top.stack, f"{top.id}.team", top.admin, top.agent, top.observer)
        self.team.authorize("open", 10)
        self.team.spend("spent", 10)
        self.spare = top.admin.issue("spare", ["agent"], top.id)
        self.team.change(approvalAbove=10)
        self.spare.post(f"{self.team.path}/authorizations", asking("large", 11))
        self.callers = {("admin", "*"): top.admin} | {
            (role, scope): top.admin.issue("bot", [role], scope.format(top=top.id))
            for role, scope in product(ROLES[1:], SCOPES)
        }

    def call(self, caller, route, budget_id=None):
        method, path = route.format(
            budget_id=budget_id or self.team.id,
            operation_key={"refunds": "spent", "review": "large"}.get(route.split("/")[-1], "open"),
            key_id=self.spare.key_id,
            name=self.name,
        ).split()
        if UP in route:
            self.team.admin.send("PUT", path, UPSTREAM)
        query = {
            "GET /v1/traces": {"taskId": "any"},
            f"GET {LIMIT}": {"member": "bot"},
            f"GET {B}/spend": {"from": "2030-01-01", "to": "2030-01-31"},
        }.get(route)
        return caller.send(method, path, body_for(route), params=query)


@pytest.fixture(scope="module")
def scene(new_budget):
    return Scene(new_budget())


def test_the_table_has_every_endpoint():
    assert {f"{each.method} {each.path}" for each in ENDPOINTS} == TABLE.keys() | OPEN


def in_reach(route, scope):
    if "upstreams" in route:
        return scope == "*"
    return SCOPES[scope] or B not in route


@pytest.mark.parametrize("route", TABLE)
def test_every_role_in_every_scope(scene, new_budget, route):
    scene = Scene(new_budget()) if route.endswith("close") else scene
    by_role = dict(zip(ROLES, TABLE[route], strict=True))

    statuses = {who: scene.call(caller, route).status_code for who, caller in scene.callers.items()}

    assert statuses == {
        (role, scope): by_role[role] if in_reach(route, scope) else NO
        for role, scope in scene.callers
    }


@pytest.mark.parametrize("route", TABLE)
def test_a_wrong_key_is_401(scene, http, route):
    answer = scene.call(Caller(http, "emk_wrong"), route)

    assert problem(answer) == (401, "unauthenticated")
    assert answer.headers["www-authenticate"] == "Bearer"


@pytest.mark.parametrize("route", [route for route in TABLE if B in route])
def test_a_budget_that_does_not_exist_is_404_only_in_scope(scene, route):
    role = next(role for role, status in zip(ROLES, TABLE[route], strict=True) if status != NO)
    outsider = scene.callers["agent" if role == "admin" else role, "{top}x"]

    assert problem(scene.call(scene.callers[role, "*"], route, "absent")) == (404, "not_found")
    assert scene.call(outsider, route, "absent").json() == scene.call(outsider, route).json()


@pytest.mark.parametrize("route", sorted(OPEN))
def test_open_calls_need_no_key(http, route):
    assert expect(200, http.request(*route.split()))


@pytest.mark.parametrize(
    ("header", "status"),
    [("bearer  {}", 200), (None, 401), ("Bearer", 401), ("{}", 401), ("Basic {}", 401)],
)
def test_the_secret_goes_after_the_word_bearer(http, admin, header, status):
    headers = {"Authorization": header.format(admin.secret)} if header else {}

    assert http.get("/v1/me", headers=headers).status_code == status


def test_an_agent_cannot_free_its_own_hold(budget):
    agent = budget.agent
    child = budget.child("hired", 100)
    budget.authorize("a", 900)
    child.authorize("a", 100)

    attempts = [
        budget.observe("a", "none", by=agent),
        budget.observe("a", "occurred", 0, by=agent),
        child.observe("a", "none", by=agent),
        child.observe("a", "none", by=child.agent),
        agent.send("PATCH", budget.path, {"limit": 5000}),
        agent.post("/v1/keys", {"name": "me", "roles": ["observer"], "budget": budget.id}),
        budget.close(by=agent),
    ]
    expect(200, child.close(by=agent))

    assert {problem(attempt) for attempt in attempts} == {(403, "forbidden")}
    assert budget.totals() == (0, 1000)


def test_an_agent_given_both_roles_settles_its_own_hold_and_is_flagged(budget, admin):
    both = admin.issue("bot", ["agent", "observer"], budget.id)
    budget.authorize("a", 100)

    budget.observe("a", "none", by=both)

    assert (budget.totals(), budget.operation("a")["flags"]) == ((0, 0), ["self_reported"])


def test_an_agent_sees_only_its_own_operations_under_any_of_its_keys(budget, admin):
    rival, rotated = (admin.issue(name, ["agent"], budget.id) for name in ("rival", "bot"))
    budget.authorize("a", 123)
    taken = rival.post(f"{budget.path}/authorizations", asking("a", 1))

    assert problem(taken) == (409, "key_reused")
    assert "123" not in taken.text
    assert problem(rival.get(f"{budget.path}/operations/a")) == (403, "forbidden")
    assert rival.all(f"{budget.path}/operations") == []
    assert len(rotated.all(f"{budget.path}/operations")) == 1
    expect(200, rotated.post(f"{budget.path}/authorizations", asking("a", 123)))


def test_five_seconds_after_a_revocation_no_key_that_descends_from_it_works(budget, admin):
    hired = budget.child("hired", 100)
    budgets = [budget, hired, hired.child("below", 10)]
    for each in budgets:
        expect(201, each.authorize("before", 1))

    for _ in range(2):
        expect(204, admin.send("DELETE", f"/v1/keys/{budget.agent.key_id}"))
    time.sleep(5)

    for each in budgets:
        assert each.authorize("after", 1).status_code == 401
        assert each.agent.get(each.path).status_code == 401
    auditor = admin.issue("audit", ["auditor"], budget.id)
    assert sorted(key["name"] for key in auditor.all("/v1/keys", limit=1000)) == ["audit", "eye"]
    assert budget.totals() == (0, 101)


def test_secrets_are_shown_once_and_never_logged(budget, admin, stack, http):
    child = budget.child("hired", 10)
    child.spend("a", 1)
    child.authorize("b", 1)
    child.claim("b", "emk_claim")
    wrong = Caller(http, f"{child.agent.secret}x")
    wrong.get("/v1/me")
    assert problem(admin.send("DELETE", f"/v1/keys/{child.agent.secret}")) == (404, "not_found")
    admin.get(f"/{budget.agent.secret}")
    admin.get("/v1/me", key=budget.observer.secret)

    shown = [admin.all("/v1/keys", limit=1000), budget.journal(), child.journal()]
    written = "\n".join([*stack.logs, json.dumps(shown), child.agent.get("/v1/me").text])
    assert any(child.agent.key_id in line and child.id in line for line in stack.logs)
    for secret in (admin.secret, budget.agent.secret, budget.observer.secret, child.agent.secret):
        assert secret not in written
    assert "emk_claim" not in written
    assert admin.get("/v1/me").headers["cache-control"] == "no-store"
