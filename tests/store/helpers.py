"""The service on real tables, with a clock that tests move and a network that they break."""

import json
from base64 import b64decode
from collections import defaultdict
from types import SimpleNamespace

from botocore.awsrequest import AWSResponse
from botocore.exceptions import ConnectTimeoutError, ReadTimeoutError

from earmark.definitions import Role
from earmark.service import (
    authorizations,
    budgets,
    journal,
    operations,
    refunds,
    settlements,
    sub_budgets,
)
from earmark.service.runtime import Clock
from earmark.store.keys import Key
from earmark.wire import requests

READ, COMMIT, PUT = "BatchGetItem", "TransactWriteItems", "PutItem"
ALWAYS = 10_000
HOUR = 3_600_000
ADMIN = Key("key_ann", "", "ann", (Role.ADMIN,), "*", 0)
AGENT = Key("key_bot", "", "bot", (Role.AGENT,), "*", 0)
OBSERVER = Key("key_eye", "", "eye", (Role.OBSERVER,), "*", 0)


class StoppedClock(Clock):
    """Moves only when slept on, so a deadline takes no real time and no busy machine meets one."""

    def __init__(self):
        self.ms = 1_893_499_200_000  # 2030-01-01T12:00Z

    def now_ms(self):
        return self.ms

    def sleep_ms(self, duration_ms):
        self.ms += int(duration_ms) + 1


class Calls:
    """The service's calls, on budget "b" unless `on` names another."""

    def __init__(self, service):
        self.service = service

    def create(self, limit=1000, on="b", **terms):
        new = requests.NewBudget(id=on, unit="GBP", limit=limit, **terms)
        return budgets.create(self.service, ADMIN, new)[0]

    def budget(self, on="b"):
        return budgets.get(self.service, on)

    def totals(self, on="b"):
        own = self.budget(on).own.totals
        return own.consumed, own.reserved

    def change(self, on="b", **terms):
        return budgets.change(self.service, on, ADMIN, requests.BudgetChange(**terms))

    def authorize(self, key, amount, on="b", **more):
        return authorizations.authorize(self.service, on, AGENT, authorization(key, amount, **more))

    def operation(self, key, on="b"):
        return operations.get(self.service, on, key)

    def claim(self, key, claim_key, on="b"):
        return operations.claim(self.service, on, key, OBSERVER, claim_key)

    def observe(self, key, effect, amount=None, on="b", **more):
        report = requests.NewObservation(effect=effect, amount=amount, unit="GBP", **more)
        return operations.observe(self.service, on, key, OBSERVER, report)

    def settle(self, *keys, on="b"):
        stop_at_ms = self.service.clock.now_ms() + HOUR
        return settlements.settle_all(self.service, [(on, key) for key in keys], stop_at_ms)

    def spend(self, key, amount, observed=None, on="b"):
        self.authorize(key, amount, on)
        self.observe(key, "occurred", observed, on)
        assert self.settle(key, on=on) == {}

    def refund(self, key, amount, on="b"):
        new = requests.NewRefund(refund_key="r", amount=amount, unit="GBP", reason="faulty")
        return refunds.refund(self.service, on, key, ADMIN, new)

    def delegate(self, name, limit, on="b", caller=AGENT, **rules):
        new = requests.NewSubBudget(operation_key=name, name=name, limit=limit, **rules)
        return sub_budgets.delegate(self.service, on, caller, new)[1]

    def close(self, on="b"):
        return sub_budgets.close(self.service, on, ADMIN)

    def kinds(self, on="b"):
        entries, _ = journal.page(self.service, on, requests.JournalQuery(limit=1000))
        return [json.loads(entry)["kind"] for _, entry in entries]


def put_items(store, path):
    """From a file with one item on each line, in DynamoDB's JSON."""
    for line in path.read_text().splitlines():
        item = json.loads(line, object_hook=lambda v: {"B": b64decode(v["B"])} if "B" in v else v)
        store.put(store.ledger_table, item)


def authorization(key, amount, **more):
    return requests.Authorization(
        operation_key=key, amount=amount, unit="GBP", action="call", resource="tool:search", **more
    )


class Network:
    """Sits in one botocore client. A fault takes a call's parameters, and may answer or raise."""

    def __init__(self, client):
        self.calls, self.injected = [], 0
        self._before, self._after = defaultdict(list), defaultdict(list)
        client.meta.events.register("before-send.dynamodb", self._sending)
        client.meta.events.register("after-call.dynamodb", self._answered)

    def before(self, operation, fault, times=1):
        self._before[operation] += [fault] * times

    def after(self, operation, fault, times=1):
        """Faults here get the answer of a call that succeeded, and may change it."""
        self._after[operation] += [fault] * times

    def heal(self):
        self._before.clear()
        self._after.clear()

    def _sending(self, request, event_name, **_):
        operation = event_name.rpartition(".")[2]
        self.calls.append(operation)
        answer = self._inject(self._before[operation], json.loads(request.body))
        return answer if isinstance(answer, AWSResponse) else None

    def _answered(self, http_response, parsed, model, **_):
        if http_response.status_code == 200:
            self._inject(self._after[model.name], parsed)

    def _inject(self, faults, subject):
        if not faults:
            return None
        self.injected += 1
        return faults.pop(0)(subject)


def _answer(status, body):
    raw = SimpleNamespace(stream=lambda: [json.dumps(body).encode()])
    return AWSResponse("", status, {}, raw)


def error(code, status=400, **members):
    return lambda _: _answer(
        status, {"__type": f"com.amazonaws.dynamodb.v20120810#{code}", "message": code, **members}
    )


def cancelled(reason, position=0):
    def fault(parameters):
        reasons = [{"Code": "None"} for _ in parameters["TransactItems"]]
        reasons[position] = {"Code": reason}
        return error("TransactionCanceledException", CancellationReasons=reasons)(parameters)

    return fault


def no_connection(_):
    raise ConnectTimeoutError(endpoint_url="engine")


def no_reply(_):
    raise ReadTimeoutError(endpoint_url="engine")


def unprocessed(prefix):
    """Turns the items found under `prefix` into unprocessed keys."""

    def fault(answer):
        for table, found in answer["Responses"].items():
            left = [item for item in found if item["pk"]["S"].startswith(prefix)]
            found[:] = [item for item in found if item not in left]
            if left:
                keys = [{"pk": item["pk"], "sk": item["sk"]} for item in left]
                answer.setdefault("UnprocessedKeys", {})[table] = {"Keys": keys}

    return fault
