"""API Gateway's HTTP API: routes a request to a function as an event of payload format 2.0."""

import base64
import re
import secrets
import time
from collections.abc import Callable, Iterable
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qsl, unquote

from earmark.local.aws import ACCOUNT
from earmark.local.errors import StackError
from earmark.local.server import LOOPBACK, HttpRequest, HttpResponse, refusal
from earmark.local.template import DEFAULT_ROUTE, Function, Json

_TEXT_TYPES = ("text/", "application/json", "application/xml", "application/javascript")


class HttpApi:
    """Turns each HTTP request into an event for its route's function, and the result into HTTP."""

    def __init__(self, functions: Iterable[Function], invoke: Callable[[str, Json], Any]) -> None:
        self._invoke = invoke
        self._functions = {route: f.name for f in functions for route in f.routes}
        self._patterns = {
            route: re.compile(re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>[^/]+)", re.escape(route)))
            for route in self._functions
        }

    def __call__(self, request: HttpRequest) -> HttpResponse:
        route, parameters = self._match(f"{request.method} {request.target.partition('?')[0]}")
        try:
            answer = self._invoke(self._functions[route], http_event(request, route, parameters))
        except StackError:
            return refusal(HTTPStatus.INTERNAL_SERVER_ERROR)
        body = answer.get("body") or ""
        headers = list((answer.get("headers") or {}).items())
        headers += [("Set-Cookie", cookie) for cookie in answer.get("cookies") or []]
        encoded = base64.b64decode(body) if answer.get("isBase64Encoded") else body.encode()
        return HttpResponse(answer["statusCode"], encoded, headers)

    def _match(self, call: str) -> tuple[str, dict[str, str]]:
        for route, pattern in self._patterns.items():
            if found := pattern.fullmatch(call):
                return route, {name: unquote(value) for name, value in found.groupdict().items()}
        return DEFAULT_ROUTE, {}


def http_event(request: HttpRequest, route: str, parameters: dict[str, str]) -> Json:
    path, _, query = request.target.partition("?")
    headers = _joined((name.lower(), value.strip()) for name, value in request.headers.items())
    cookies = headers.pop("cookie", "")
    now = time.time()
    optional = {
        "cookies": cookies and cookies.split("; "),
        "queryStringParameters": _joined(parse_qsl(query, keep_blank_values=True)),
        "pathParameters": parameters,
    }
    return {
        "version": "2.0",
        "routeKey": route,
        # Despite its name: an HTTP API decodes it.
        "rawPath": unquote(path),
        "rawQueryString": query,
        "headers": headers,
        **{name: value for name, value in optional.items() if value},
        "requestContext": {
            "accountId": ACCOUNT,
            "apiId": "local",
            "domainName": headers.get("host", LOOPBACK),
            "domainPrefix": "local",
            "http": {
                "method": request.method,
                "path": unquote(path),
                "protocol": "HTTP/1.1",
                "sourceIp": LOOPBACK,
                "userAgent": headers.get("user-agent", ""),
            },
            "requestId": secrets.token_urlsafe(12),
            "routeKey": route,
            "stage": "$default",
            "time": time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(now)),
            "timeEpoch": int(now * 1000),
        },
        **_body(request.body, headers.get("content-type", "")),
    }


def _joined(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    joined: dict[str, str] = {}
    for name, value in pairs:
        joined[name] = f"{joined[name]},{value}" if name in joined else value
    return joined


def _body(body: bytes, content_type: str) -> Json:
    if not body:
        return {"isBase64Encoded": False}
    text = body.decode(errors="replace")
    if content_type.startswith(_TEXT_TYPES) and text.encode() == body:
        return {"body": text, "isBase64Encoded": False}
    return {"body": base64.b64encode(body).decode(), "isBase64Encoded": True}
