"""Binds handlers to endpoints. The caller is checked and the input parsed before one runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from aws_lambda_powertools.utilities.typing import LambdaContext

from earmark.api import callers, parsing, problems
from earmark.api.telemetry import Event, count, instrumented, logger
from earmark.definitions import Code
from earmark.ledger.outcomes import Refusal
from earmark.service.keys import Authenticator
from earmark.service.runtime import RefusalError, Service
from earmark.store.connection import Store, StoreError
from earmark.store.keys import Key
from earmark.wire.answers import Answer, Problem
from earmark.wire.endpoints import Endpoint
from earmark.wire.requests import RequestModel

Fallback = Callable[[str, str], "Reply"]

# Answers hold balances and secrets.
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class Reply(NamedTuple):
    """A handler's answer. A `str` body is JSON text, unless `headers` give another type."""

    status: int
    body: Answer | str | None = None
    headers: Mapping[str, str] = {}

    @classmethod
    def refusing(cls, refusal: Refusal) -> Reply:
        problem = problems.problem(refusal)
        return cls(problem.status, problem, problems.HEADERS.get(problem.status, {}))


@dataclass(frozen=True)
class Call:
    """One request to the API: its caller's key, and the values in its path."""

    key: Key
    path: Mapping[str, str]

    @property
    def budget_id(self) -> str:
        return self.path["budget_id"]

    @property
    def operation_key(self) -> str:
        return self.path["operation_key"]


class Api:
    """One function's routes. API Gateway has matched the route already, so none is matched here."""

    def __init__(self) -> None:
        self.service = Service(Store.from_environment())
        self._authenticator = Authenticator(self.service)
        self._routes: dict[str, tuple[Endpoint, Callable[..., Reply]]] = {}
        self._otherwise: Fallback = lambda method, path: Reply.refusing(no_route(method, path))
        self.handler = instrumented(self._handle)

    def serve[Handler: Callable[..., Reply]](
        self, endpoint: Endpoint
    ) -> Callable[[Handler], Handler]:
        """The handler gets a `Call` if the endpoint needs a key, then any body or query."""

        def register(handler: Handler) -> Handler:
            self._routes[f"{endpoint.method} {endpoint.path}"] = endpoint, handler
            return handler

        return register

    def otherwise(self, handler: Fallback) -> Fallback:
        """The handler gets the method and path of a request that matches no endpoint."""
        self._otherwise = handler
        return handler

    def _handle(self, event: Event, context: LambdaContext) -> dict[str, Any]:
        logger.set_correlation_id(event["requestContext"].get("requestId"))
        answer = _respond(lambda: self._dispatch(event))
        # Not the path, into which people paste secrets where a key's id belongs.
        logger.info("request", route=event["routeKey"], status=answer["statusCode"])
        return answer

    def _dispatch(self, event: Event) -> Reply:
        method, path = event["requestContext"]["http"]["method"], event["rawPath"]
        route = f"{method} {path}" if event["routeKey"] == "$default" else event["routeKey"]
        if route not in self._routes:
            return self._otherwise(method, path)
        endpoint, handler = self._routes[route]
        return handler(*self._arguments(endpoint, event)) if endpoint.roles else handler()

    def _arguments(self, endpoint: Endpoint, event: Event) -> list[object]:
        key = callers.authenticate(self._authenticator, event["headers"].get("authorization"))
        logger.append_keys(key_id=key.id)
        path = parsing.path(event)
        logger.append_keys(budget=path.get("budget_id"), operation_key=path.get("operation_key"))
        callers.require(key, endpoint.roles, path.get("budget_id"))
        # Where an endpoint takes no query or body, one that has any member is refused.
        query = parsing.query(event, endpoint.query or RequestModel)
        body = parsing.body(event, endpoint.body or RequestModel)
        taken = [value for value in (query, body) if type(value) is not RequestModel]
        return [Call(key, path), *taken]


def no_route(method: str, path: str) -> Refusal:
    return Refusal(
        Code.NOT_FOUND,
        f"There is no call {method} {path[:200]!r}. Nothing was changed. See /openapi.json.",
    )


def _respond(handle: Callable[[], Reply]) -> dict[str, Any]:
    try:
        reply = handle()
    except RefusalError as refused:
        reply = Reply.refusing(refused.refusal)
    except StoreError as error:
        logger.warning("store unavailable", cause=str(error))
        count("Unavailable")
        reply = Reply.refusing(problems.UNAVAILABLE)
    except Exception:
        # The caller must still be told that the outcome is in doubt.
        logger.exception("unexpected failure")
        reply = Reply.refusing(problems.INTERNAL_ERROR)
    body, headers = reply.body, dict(_HEADERS)
    if body is not None:
        problem = isinstance(body, Problem)
        headers["Content-Type"] = "application/problem+json" if problem else "application/json"
    text = body.model_dump_json() if isinstance(body, Answer) else body or ""
    return {
        "statusCode": reply.status,
        "headers": {**headers, **reply.headers},
        "body": text,
        "isBase64Encoded": False,
    }
