"""Raw HTTP, with nothing of Earmark's client in between."""

import json
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Barrier

from earmark.service.runtime import Clock, Service
from tests.store.helpers import Calls

PATIENCE_SECONDS = 60


def unique(prefix="b"):
    return f"{prefix}{secrets.token_hex(5)}"


def expect(status, response):
    assert response.status_code == status, response.text
    return response.json() if response.content else None


def problem(response):
    assert response.headers["content-type"] == "application/problem+json", response.text
    body = response.json()
    assert body["status"] == response.status_code
    return response.status_code, body["code"]


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def at_once(act, values):
    values = list(values)
    start = Barrier(len(values), timeout=PATIENCE_SECONDS)

    def run(value):
        start.wait()
        return act(value)

    with ThreadPoolExecutor(len(values)) as pool:
        return list(pool.map(run, values))


class Caller:
    def __init__(self, http, secret, key_id=None):
        self.http, self.secret, self.key_id = http, secret, key_id

    def send(self, method, path, body=None, **options):
        if body is not None:
            options["content"] = body if isinstance(body, bytes) else json.dumps(body)
        headers = {"Authorization": f"Bearer {self.secret}", "Content-Type": "application/json"}
        return self.http.request(method, path, headers=headers, **options)

    def get(self, path, **query):
        return self.send("GET", path, params=query or None)

    def post(self, path, body=None):
        """Resends after a 503, as the answer says to: a busy machine can run out of time."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            response = self.send("POST", path, body)
            if response.status_code != 503 or time.monotonic() > deadline:
                return response

    def pages(self, path, **query):
        while True:
            page = expect(200, self.get(path, **query))
            yield page["items"]
            if page["next"] is None:
                return
            query["cursor"] = page["next"]

    def all(self, path, **query):
        return [item for page in self.pages(path, **query) for item in page]

    def issue(self, name, roles, budget):
        body = {"name": name, "roles": roles, "budget": budget}
        return self.holding(expect(201, self.post("/v1/keys", body)))

    def holding(self, key):
        return Caller(self.http, key["secret"], key["id"])


def asking(key, amount, **changes):
    body = {"operationKey": key, "amount": amount, "unit": "GBP"}
    return body | {"action": "call", "resource": "tool:search"} | changes


class Budget:
    """A budget with an admin, the agent "bot" and the observer "eye"."""

    def __init__(self, stack, budget_id, admin, agent, observer):
        self.stack, self.id, self.path = stack, budget_id, f"/v1/budgets/{budget_id}"
        self.admin, self.agent, self.observer = admin, agent, observer

    @classmethod
    def staffed(cls, stack, admin, budget_id):
        agent = admin.issue("bot", ["agent"], budget_id)
        return cls(stack, budget_id, admin, agent, admin.issue("eye", ["observer"], budget_id))

    @classmethod
    def create(cls, stack, admin, limit=1000, **terms):
        body = {"id": unique(), "unit": "GBP", "limit": limit, **terms}
        return cls.staffed(stack, admin, expect(201, admin.post("/v1/budgets", body))["id"])

    def read(self):
        return expect(200, self.admin.get(self.path))

    def totals(self):
        """(consumed, reserved), once all that has been observed is settled."""
        self.stack.settled(PATIENCE_SECONDS)
        budget = self.read()
        return budget["consumed"], budget["reserved"]

    def journal(self):
        return self.admin.all(f"{self.path}/journal", limit=1000)

    def holds(self):
        return [
            op["operationKey"] for op in self.admin.all(f"{self.path}/operations", state="held")
        ]

    def alerts(self):
        self.stack.settled(PATIENCE_SECONDS)
        return [alert for alert in self.stack.alerts if alert["budget"] == self.id]

    def operation(self, key):
        return expect(200, self.admin.get(f"{self.path}/operations/{key}"))

    def change(self, **terms):
        return self.admin.send("PATCH", self.path, terms)

    def authorize(self, key, amount, **changes):
        return self.agent.post(f"{self.path}/authorizations", asking(key, amount, **changes))

    def reason(self, amount=1, **changes):
        return self.authorize(unique(), amount, **changes).json().get("reason")

    def claim(self, key, claim_key):
        return self.observer.post(f"{self.path}/operations/{key}/claim", {"claimKey": claim_key})

    def observe(self, key, effect, amount=None, by=None, **more):
        stated = {} if amount is None else {"amount": amount, "unit": "GBP"}
        body = {"effect": effect, **stated, **more}
        return (by or self.observer).post(f"{self.path}/operations/{key}/observations", body)

    def spend(self, key, amount, observed=None):
        assert self.authorize(key, amount).is_success
        expect(202, self.observe(key, "occurred", observed))
        self.stack.settled(PATIENCE_SECONDS)

    def refund(self, key, amount, refund_key="r"):
        body = {"refundKey": refund_key, "amount": amount, "unit": "GBP", "reason": "faulty"}
        return self.admin.post(f"{self.path}/operations/{key}/refunds", body)

    def delegate(self, name, limit, by=None, **more):
        body = {"operationKey": name, "name": name, "limit": limit, **more}
        return (by or self.agent).post(f"{self.path}/sub-budgets", body)

    def child(self, name, limit, **options):
        """The sub-budget, whose agent holds the key that the delegation gave."""
        made = expect(201, self.delegate(name, limit, **options))
        agent = self.agent.holding(made["key"])
        return Budget(self.stack, made["budget"]["id"], self.admin, agent, self.observer)

    def close(self, by):
        return by.post(f"{self.path}/close")


class _Past(Clock):
    def __init__(self, hours):
        self.hours = hours

    def now_ms(self):
        return super().now_ms() - self.hours * 3_600_000


@contextmanager
def hours_ago(stack, hours):
    """Acts on the stack's tables as a function did that long ago. The schedule must be off."""
    # A settlement by today's functions would move the budget's own time on.
    with stack.stream_losing_records():
        yield Calls(Service(stack.store, _Past(hours)))


@contextmanager
def damaged(stack, address, **attributes):
    store = stack.store
    sound = store.read([address])[address]
    store.put(store.ledger_table, sound | attributes)
    try:
        yield
    finally:
        store.put(store.ledger_table, sound)
