"""Answers agents that ask to spend."""

from earmark.api import verdicts
from earmark.api.app import Api, Call, Reply
from earmark.api.telemetry import count
from earmark.service import authorizations
from earmark.wire import endpoints
from earmark.wire.requests import Authorization

api = Api()
handler = api.handler


@api.serve(endpoints.AUTHORIZE)
def authorize(call: Call, asked: Authorization) -> Reply:
    decided = authorizations.authorize(api.service, call.budget_id, call.key, asked)
    permitted = decided.operation.permitted
    if not decided.replayed:
        count("Permits" if permitted else "Denials")
    status = 402 if not permitted else 200 if decided.replayed else 201
    return Reply(status, verdicts.decision(call.budget_id, decided))


@api.serve(endpoints.CHECK)
def check(call: Call, asked: Authorization) -> Reply:
    result = authorizations.check(api.service, call.budget_id, call.key, asked)
    return Reply(200, verdicts.check(result))
