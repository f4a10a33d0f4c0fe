"""Binds handlers to endpoints. The caller is checked and the input parsed before one runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from aws_lambda_powertools.event_handler import APIGatewayHttpResolver, Response
from aws_lambda_powertools.utilities.typing import LambdaContext

from earmark.api import callers, parsing, problems
from earmark.api.telemetry import Event, count, instrumented, logger
from earmark.ledger.commands import Refusal
from earmark.service.keys import Authenticator
from earmark.service.runtime import Refused, Service
from earmark.store.connection import Store, StoreError
from earmark.store.keys import Key
from earmark.vocabulary import Code
from earmark.wire.answers import Answer, Problem
from earmark.wire.endpoints import Endpoint
from earmark.wire.requests import Request

Handler = TypeVar("Handler", bound=Callable[..., "Reply"])

# Answers hold balances and secrets.
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class Reply(NamedTuple):
    """A `str` body is JSON text, unless `headers` give another type."""

    status: int
    body: Answer | str | None = None
    headers: Mapping[str, str] = {}

    @classmethod
    def refusing(cls, refusal: Refusal) -> "Reply":
        problem = problems.problem(refusal)
        return cls(problem.status, problem, problems.HEADERS.get(problem.status, {}))


@dataclass(frozen=True)
class Call:
    key: Key
    path: Mapping[str, str]

    @property
    def budget_id(self) -> str:
        return self.path["budget_id"]

    @property
    def operation_key(self) -> str:
        return self.path["operation_key"]


class Api:
    """One function's routes. Like its resolver, it serves one request at a time."""

    def __init__(self) -> None:
        self.service = Service(Store.from_environment())
        self._authenticator = Authenticator(self.service)
        self._resolver = APIGatewayHttpResolver(debug=False)
        self.otherwise(lambda method, path: Reply.refusing(no_route(method, path)))
        self.handler = instrumented(self._handle)

    def serve(self, endpoint: Endpoint) -> Callable[[Handler], Handler]:
        """The handler gets a `Call` if the endpoint needs a key, then any body or query."""

        def register(handler: Handler) -> Handler:
            def route(**path: str) -> Response[Any]:
                return _respond(lambda: handler(*self._arguments(endpoint, path)))

            rule = endpoint.path.replace("{", "<").replace("}", ">")
            self._resolver.route(rule, endpoint.method)(route)
            return handler

        return register

    def otherwise(self, handler: Callable[[str, str], Reply]) -> None:
        """The handler gets the method and path of a request that matches no endpoint."""

        def route(_: Exception) -> Response[Any]:
            event = self._resolver.current_event
            return _respond(lambda: handler(event.http_method, event.path))

        self._resolver.not_found(route)

    def _arguments(self, endpoint: Endpoint, raw_path: dict[str, str]) -> list[object]:
        if not endpoint.roles:
            return []
        event = self._resolver.current_event.raw_event
        key = callers.authenticate(self._authenticator, event["headers"].get("authorization"))
        logger.append_keys(key_id=key.id)
        path = {name: parsing.path_parameter(name, raw) for name, raw in raw_path.items()}
        callers.require(key, endpoint.roles, path.get("budget_id"))
        # Where an endpoint takes no query or body, one that has any member is refused.
        query = parsing.query(event, endpoint.query or Request)
        body = parsing.body(event, endpoint.body or Request)
        taken = [value for value in (query, body) if type(value) is not Request]
        return [Call(key, path), *taken]

    def _handle(self, event: Event, context: LambdaContext) -> dict[str, Any]:
        request = event["requestContext"]
        logger.set_correlation_id(request.get("requestId"))
        answer = self._resolver.resolve(event, context)
        logger.info(
            "request",
            method=request["http"]["method"],
            path=event["rawPath"],
            status=answer["statusCode"],
        )
        return answer


def no_route(method: str, path: str) -> Refusal:
    return Refusal(
        Code.NOT_FOUND,
        f"There is no call {method} {path[:200]!r}. Nothing was changed. See /openapi.json.",
    )


def _respond(handle: Callable[[], Reply]) -> Response[Any]:
    try:
        reply = handle()
    except Refused as refused:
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
    return Response(reply.status, body=text, headers={**headers, **reply.headers})
