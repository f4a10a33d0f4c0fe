"""Bad input gets a 4xx that names the cause, and changes nothing."""

import json

import pytest

from tests.api.helpers import asking, expect, problem, unique

NEVER_MADE = unique()
GOOD = {
    "authorize": ("agent", "POST {}/authorizations", asking("new", 1)),
    "check": ("agent", "POST {}/checks", asking("new", 1)),
    "delegate": ("agent", "POST {}/sub-budgets", {"operationKey": "new", "name": "c", "limit": 1}),
    "claim": ("observer", "POST {}/operations/open/claim", {"claimKey": "mine"}),
    "observe": (
        "observer",
        "POST {}/operations/open/observations",
        {"effect": "occurred", "amount": 1, "unit": "GBP"},
    ),
    "refund": (
        "admin",
        "POST {}/operations/spent/refunds",
        {"refundKey": "r", "amount": 1, "unit": "GBP", "reason": "faulty"},
    ),
    "change": ("admin", "PATCH {}", {"limit": 1}),
    "create": ("admin", "POST /v1/budgets", {"id": NEVER_MADE, "unit": "GBP", "limit": 1}),
    "issue": ("admin", "POST /v1/keys", {"name": "n", "roles": ["agent"], "budget": NEVER_MADE}),
}
NOT_AMOUNTS = [1.5, 1.0, -1, 10**15 + 1, 10**400, "1", True, [1], {}]
NOT_LINES = ["", "x" * 257, "a\nb", "a\x00", "\ud800", 1, None]
NOT_KEYS = ["", "-a", "a/b", "a#b", "a b", "é", "a\n", "a" * 201, 1, None]
NOT_NAMES = ["", "A", "a.b", "_a", "a" * 65, "a\n", None]


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


BAD_FIELDS = {
    ("authorize", "amount"): [0, None, *NOT_AMOUNTS],
    ("authorize", "operationKey"): NOT_KEYS,
    ("authorize", "unit"): ["", "Gbp", "GBP/19", "GBP/06", "£", None],
    ("authorize", "action"): NOT_LINES,
    ("authorize", "resource"): NOT_LINES,
    ("authorize", "argumentsDigest"): ["", "A" * 64, "a" * 63],
    ("authorize", "operation_key"): ["new"],
    ("check", "amount"): [0, 1.5],
    ("delegate", "limit"): [0, None, *NOT_AMOUNTS],
    ("delegate", "name"): NOT_NAMES,
    ("delegate", "period"): [{"every": "day"}],
    ("claim", "claimKey"): NOT_LINES,
    ("observe", "amount"): NOT_AMOUNTS,
    ("observe", "effect"): ["None", "none", "unknown", None, []],
    ("observe", "unit"): [None],
    ("observe", "evidence"): [
        "text",
        [],
        {"a": "x" * 1017},
        {"a": "é" * 509},
        {"a": 2**53},
        {"a": "\ud800"},
        {"\ud800": 1},
        {"a": {"\ud800": 1}},
        nested(17),
        nested(400),
    ],
    ("refund", "amount"): [0, *NOT_AMOUNTS],
    ("refund", "reason"): NOT_LINES,
    ("refund", "refundKey"): NOT_KEYS,
    ("change", "limit"): [None, *NOT_AMOUNTS],
    ("change", "status"): ["closed", None],
    ("change", "unit"): ["USD"],
    ("change", "period"): [{"every": "day"}, None],
    ("change", "consumed"): [0],
    ("change", "maxAmount"): NOT_AMOUNTS,
    ("change", "allowedResources"): ["tool:*", [""], ["a*b"], ["**"], ["\ud800"], ["a"] * 101],
    ("change", "alertAt"): [80, [0], [80.5], ["80"], [1001], list(range(1, 10))],
    ("change", "expiresAt"): [
        1893456000,
        "1893456000",
        "tomorrow",
        "2030-01-01",
        "2030-01-01T00:00:00",
        "2030-02-30T00:00:00Z",
        "0001-01-01T00:00:00+23:00",
        "9999-12-31T23:59:59-23:00",
        "2030-\ud800",
    ],
    ("create", "id"): NOT_NAMES,
    ("create", "limit"): [None, *NOT_AMOUNTS],
    ("create", "period"): [
        "day",
        {},
        {"every": "year"},
        {"every": "\ud800"},
        {"every": "day", "time_zone": "UTC"},
        *({"every": "day", "timeZone": zone} for zone in ("Tokyo", "+09:00", "../x", "", None)),
    ],
    ("issue", "roles"): [[], ["root"], "agent", [None]],
    ("issue", "budget"): ["", "a.*", "a..b", None],
    ("issue", "name"): ["x" * 129, *NOT_LINES],
}
BAD_BODIES = [
    (b"{", 422, "not valid JSON"),
    (b"{} {}", 422, "not valid JSON"),
    (b"[]", 422, "JSON object"),
    (b"null", 422, "JSON object"),
    (b'{"a": "\xff"}', 422, "not UTF-8"),
    ("{}".encode("utf-16"), 422, "not UTF-8"),
    (b'{"limit": 1, "limit": 2}', 422, "'limit' is a duplicate"),
    (b'{"evidence": {"a": 1, "\\u0061": 2}}', 422, "'a' is a duplicate"),
    (b'{"\\ud800": 1, "\\ud800": 2}', 422, "duplicate"),
    (b'{"\\ud800": 1}', 422, "unicode"),
    (b'{"limit": NaN}', 422, "NaN"),
    (b'{"limit": ' + b"9" * 5000 + b"}", 422, "digits"),
    (b"[" * 60_000, 422, "nested too deeply"),
    (b" " * 65_537, 413, "65536"),
]


@pytest.fixture(scope="module")
def scene(new_budget):
    budget = new_budget()
    budget.authorize("open", 10)
    budget.spend("spent", 10)
    return budget


@pytest.fixture
def send(scene):
    def state():
        return (
            scene.read(),
            scene.operation("open"),
            scene.admin.get(f"/v1/budgets/{NEVER_MADE}").text,
        )

    def send(call, body):
        who, route, _ = GOOD[call]
        return getattr(scene, who).send(*route.format(scene.path).split(), body)

    before = state()
    yield send
    assert state() == before


@pytest.mark.parametrize(("call", "field"), BAD_FIELDS)
def test_a_bad_field_is_named(send, call, field):
    for value in BAD_FIELDS[call, field]:
        answer = send(call, GOOD[call][2] | {field: value})

        assert problem(answer) == (422, "invalid_request"), ascii(value)
        assert field in answer.json()["detail"], ascii(value)
        assert len(answer.text) < 1000


@pytest.mark.parametrize("call", GOOD)
def test_a_bad_body_is_explained(send, call):
    unknown = (json.dumps(GOOD[call][2] | {"colour": 1}).encode(), 422, "'colour' is unknown")
    empty = (b"", 422, "no term" if call == "change" else "required")
    for body, status, cause in [*BAD_BODIES, unknown, empty]:
        answer = send(call, body)

        assert problem(answer)[0] == status, body[:40]
        assert cause in answer.json()["detail"], body[:40]


@pytest.mark.parametrize("call", ["authorize", "check", "observe", "refund"])
def test_a_wrong_unit_is_refused_with_the_right_one(send, call):
    answer = send(call, GOOD[call][2] | {"unit": "GBP/6"})

    assert (*problem(answer), answer.json()["unit"]) == (422, "unit_mismatch", "GBP")


def test_a_scoped_admin_key_is_refused(send):
    assert (
        'must be "*"'
        in expect(422, send("issue", GOOD["issue"][2] | {"roles": ["admin"]}))["detail"]
    )


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("/v1/budgets/UPPER", "budget id"),
        ("/v1/budgets/a.b.c.d.e.f.g", "budget id"),
        ("/v1/budgets/a%23b", "budget id"),
        ("/v1/budgets/%2561", "budget id"),
        ("/v1/budgets/%ff", "budget id"),
        ("{}/operations/a%2Fb", "operation key"),
        ("{}?colour=red", "colour"),
        ("{}/operations?state=consumed", "state"),
        ("{}/journal?limit=0", "limit"),
        ("{}/journal?limit=1001", "limit"),
        ("{}/journal?limit=1&limit=2", "duplicate"),
        ("{}/journal?cursor=x", "cursor"),
        ("{}/journal?cursor=" + "9" * 50, "cursor"),
        ("/v1/budgets?cursor=", "cursor"),
        ("/v1/budgets?cursor=a" + "😀" * 400, "cursor"),
    ],
    ids=lambda value: ascii(value[:40]),
)
def test_a_bad_path_or_query_is_named(scene, target, cause):
    assert cause in expect(422, scene.admin.get(target.format(scene.path)))["detail"]


def test_unknown_paths_and_methods_are_problems_too(scene):
    wrong_method = scene.admin.get(f"{scene.path}/authorizations")

    assert problem(scene.admin.get("/v2/budgets")) == (404, "not_found")
    assert problem(wrong_method) == (405, "method_not_allowed")
    assert wrong_method.headers["allow"] == "POST"
    assert problem(scene.observe("never-decided", "none")) == (404, "not_found")
    assert "'force' is unknown" in scene.admin.post(f"{scene.path}/close", {"force": 1}).text


def test_values_at_their_limits_are_taken_as_they_are(new_budget):
    budget, key, text = new_budget(10**15), "k" * 200, '😀"\\\u2028' * 64
    body = json.dumps(asking(key, 10**15, action=text, resource=text)).encode()
    evidence = {"a": "x" * 1016}

    expect(
        201,
        budget.agent.post(f"{budget.path}/authorizations", (b"\xef\xbb\xbf" + body).ljust(65_536)),
    )
    for each in (evidence, nested(16), {"n": [0.1, 1e-7, 2**53 - 1], "😀": None, "\uffff": "\x00"}):
        seen = expect(202, budget.observe(key, "occurred", 0, evidence=each))["observations"]
        assert seen[-1]["evidence"] == each

    assert budget.totals() == (0, 0)
    assert budget.operation(key)["resource"] == budget.journal()[1]["action"] == text
