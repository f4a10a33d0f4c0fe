"""The API's calls, made through the production service and written down for the checker.

`asked` is the request's body, with `operationKey` added where the path would carry it.
"""

from earmark.api import views
from earmark.service import authorizing, budgets, delegating, operations, settling
from earmark.service.runtime import Refused
from earmark.store.connection import StoreError
from earmark.store.keys import Key
from earmark.vocabulary import Code, Role
from earmark.wire import requests
from tests.simulation import model
from tests.simulation.history import Call
from tests.simulation.process import Killed, Process


class Callers:
    def __init__(self, world):
        self.calls = []
        self._world = world

    def call(self, kind, budget, by, **asked):
        """A name that starts with "admin" has that role."""
        world, scheduler = self._world, self._world.scheduler
        call = Call(kind, budget, by, asked, scheduler.now_ms)
        self.calls.append(call)
        roles = (Role.ADMIN,) if by.startswith("admin") else (Role.AGENT, Role.OBSERVER)
        key = Key(f"key_{by}", "", by, roles, "*", 0)
        leg_ms = model.latency_ms(world.random, model.HTTP_MS) / 2
        scheduler.sleep(leg_ms)
        process = Process(world)
        try:
            call.answer = _HANDLERS[kind](process.service, budget, key, dict(asked))
            call.outcome = "answered"
        except Refused as refused:
            code = refused.refusal.code
            call.outcome = "unknown" if code is Code.UNAVAILABLE else code.value
        except StoreError:
            call.outcome = "unknown"
        except Killed:
            call.outcome = "killed"
        scheduler.sleep(leg_ms)
        call.ended_ms, call.writes, call.skew_ms = scheduler.now_ms, process.writes, process.skew_ms
        return call


def _shown(answer):
    return answer.model_dump(mode="json")


def _create(service, budget, key, asked):
    created, _ = budgets.create(service, key, requests.NewBudget(id=budget, **asked))
    return _shown(views.budget(created))


def _read(service, budget, key, asked):
    return _shown(views.budget(budgets.get(service, budget)))


def _change(service, budget, key, asked):
    wanted = requests.BudgetChange(**asked)
    return _shown(views.budget(budgets.change(service, budget, key, wanted)))


def _close(service, budget, key, asked):
    return _shown(views.budget(delegating.close(service, budget, key)))


def _authorize(service, budget, key, asked):
    decided = authorizing.authorize(service, budget, key, requests.Authorization(**asked))
    return _shown(views.decision(decided))


def _check(service, budget, key, asked):
    return {"reason": authorizing.check(service, budget, key, requests.Authorization(**asked))}


def _delegate(service, budget, key, asked):
    decided, _ = delegating.delegate(service, budget, key, requests.NewSubBudget(**asked))
    return _shown(views.decision(decided))


def _observe(service, budget, key, asked):
    operation_key = asked.pop("operationKey")
    operations.observe(service, budget, operation_key, key, requests.NewObservation(**asked))
    return {}


def _claim(service, budget, key, asked):
    operations.claim(service, budget, asked["operationKey"], asked["claimKey"])
    return {}


def _refund(service, budget, key, asked):
    operation_key = asked.pop("operationKey")
    settling.refund(service, budget, operation_key, key, requests.NewRefund(**asked))
    return {}


_HANDLERS = {
    "create": _create,
    "read": _read,
    "change": _change,
    "close": _close,
    "authorize": _authorize,
    "check": _check,
    "delegate": _delegate,
    "observe": _observe,
    "claim": _claim,
    "refund": _refund,
}
