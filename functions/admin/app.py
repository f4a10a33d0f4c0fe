"""Serves every call that is not on an agent's hot path."""

import json
import re
from functools import cache

# Each of these adds its routes.
from admin import (  # noqa: F401
    approvals,
    budgets,
    console,
    journal,
    keys,
    limits,
    operations,
    spend,
    upstreams,
)
from admin.routing import api
from earmark.api import openapi
from earmark.api.app import Reply, no_route
from earmark.definitions import Code
from earmark.ledger.outcomes import Refusal
from earmark.wire import answers, endpoints
from earmark.wire.catalog import ENDPOINTS

handler = api.handler


@api.serve(endpoints.HEALTH)
def health() -> Reply:
    return Reply(200, answers.Health(status="ok"))


@api.serve(endpoints.OPENAPI)
@cache
def describe() -> Reply:
    return Reply(200, json.dumps(openapi.document(ENDPOINTS)))


@api.otherwise
def unknown_call(method: str, path: str) -> Reply:
    methods = ", ".join(
        endpoint.method
        for endpoint in ENDPOINTS
        if re.fullmatch(re.sub(r"{\w+}", "[^/]+", endpoint.path), path)
    )
    if not methods or method in methods:
        return Reply.refusing(no_route(method, path))
    detail = f"This path takes {methods}, not {method}. Nothing was changed."
    return Reply.refusing(Refusal(Code.METHOD_NOT_ALLOWED, detail))._replace(
        headers={"Allow": methods}
    )
