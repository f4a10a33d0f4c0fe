"""The API's calls, made through the production service and written down for the checker.

`asked` is the request's body, with `operationKey` or `name` added where the path would carry it. An
authorization with `afterReports` is made as the gateway makes it, and can have a `claimKey`.
"""

from earmark.api import callers, problems, verdicts, views
from earmark.definitions import Code, Role
from earmark.ledger.commands import Authorize
from earmark.ledger.observations import new_claim
from earmark.service import (
    approvals,
    authorizations,
    budgets,
    limits,
    operations,
    refunds,
    sub_budgets,
)
from earmark.service.runtime import RefusalError
from earmark.store import keys
from earmark.store.connection import StoreError
from earmark.wire import endpoints, requests
from tests.simulation import model
from tests.simulation.history import Call
from tests.simulation.process import Killed, Process


class Callers:
    def __init__(self, world):
        self.calls = []
        self._world = world

    def call(self, kind, budget, key, **asked):
        world, scheduler = self._world, self._world.scheduler
        call = Call(kind, budget, key, asked, scheduler.now_ms)
        self.calls.append(call)
        roles = tuple(map(Role, key.roles))
        stored = keys.Key(f"key_{key.name}", "", key.name, roles, key.scope, 0, labels=key.labels)
        endpoint, handler = _HANDLERS[kind]
        leg_ms = model.latency_ms(world.random, model.HTTP_MS) / 2
        scheduler.sleep(leg_ms)
        process = Process(world)
        try:
            callers.require(stored, endpoint.roles, budget)
            call.answer = handler(process.service, budget, stored, dict(asked))
            call.outcome = "answered"
        except RefusalError as refused:
            code, call.answer = refused.refusal.code, _shown(problems.problem(refused.refusal))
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
    return _shown(views.budget(sub_budgets.close(service, budget, key)))


def _balance(service, budget, key, asked):
    return _shown(views.balance(*limits.get(service, budget, asked["name"], asked["member"], key)))


def _set_member(service, budget, key, asked):
    name, wanted = asked.pop("name"), requests.MemberLimit(**asked)
    return _shown(views.balance(*limits.set_member_limit(service, budget, name, key, wanted)))


def _set_members(service, budget, key, asked):
    name, wanted = asked.pop("name"), requests.MemberLimits(**asked)
    limits.set_member_limits(service, budget, name, key, wanted.members)
    return {}


def _authorize(service, budget, key, asked):
    if not asked.get("afterReports"):
        decided = authorizations.authorize(service, budget, key, requests.Authorization(**asked))
        return _shown(verdicts.decision(budget, decided))
    fields = (asked[name] for name in ("operationKey", "amount", "unit", "action", "resource"))
    request = authorizations.request_for(service, key, *fields, labels=asked.get("labels"))
    claim = new_claim(key.name, asked["claimKey"]) if "claimKey" in asked else None
    command = Authorize(
        request, tentative=asked.get("tentative", False), claim=claim, await_approval=False
    )
    return _shown(
        verdicts.decision(budget, authorizations.decide_after_reports(service, budget, command))
    )


def _check(service, budget, key, asked):
    result = authorizations.check(service, budget, key, requests.Authorization(**asked))
    return _shown(verdicts.check(result))


def _delegate(service, budget, key, asked):
    """The API shows a permit's sub-budget and key. The checker gets its decision as well."""
    decided, child = sub_budgets.delegate(service, budget, key, requests.NewSubBudget(**asked))
    answer = _shown(verdicts.decision(budget, decided))
    if child:
        answer["subBudget"] = _shown(views.budget(child.budget))
        answer["key"] = _shown(views.issued_key(child.key, child.secret))
    return answer


def _observe(service, budget, key, asked):
    operation_key = asked.pop("operationKey")
    operations.observe(service, budget, operation_key, key, requests.NewObservation(**asked))
    return {}


def _claim(service, budget, key, asked):
    operations.claim(service, budget, asked["operationKey"], key, asked["claimKey"])
    return {}


def _refund(service, budget, key, asked):
    operation_key = asked.pop("operationKey")
    refunds.refund(service, budget, operation_key, key, requests.NewRefund(**asked))
    return {}


def _review(service, budget, key, asked):
    operation_key = asked.pop("operationKey")
    approvals.review(service, budget, operation_key, key, requests.NewReview(**asked))
    return {}


_HANDLERS = {
    "create": (endpoints.CREATE_BUDGET, _create),
    "read": (endpoints.GET_BUDGET, _read),
    "change": (endpoints.CHANGE_BUDGET, _change),
    "close": (endpoints.CLOSE_BUDGET, _close),
    "balance": (endpoints.GET_BALANCE, _balance),
    "set_member": (endpoints.SET_MEMBER_LIMIT, _set_member),
    "set_members": (endpoints.SET_MEMBER_LIMITS, _set_members),
    "authorize": (endpoints.AUTHORIZE, _authorize),
    "check": (endpoints.CHECK, _check),
    "delegate": (endpoints.CREATE_SUB_BUDGET, _delegate),
    "observe": (endpoints.OBSERVE, _observe),
    "claim": (endpoints.CLAIM, _claim),
    "refund": (endpoints.REFUND, _refund),
    "review": (endpoints.REVIEW, _review),
}
