"""What every call builds on: calling an endpoint, following cursors and knowing units."""

import secrets
from collections.abc import Callable
from datetime import datetime
from typing import Any

from earmark.client.amounts import likely_unit, parse_amount
from earmark.client.connection import Connection, Fields, checked, validated
from earmark.client.errors import EarmarkError, Refused
from earmark.client.exchange import Exchange
from earmark.client.plans import Pages, Plan, listing, method
from earmark.client.retry import Retry
from earmark.definitions import Code
from earmark.wire import answers, endpoints
from earmark.wire.endpoints import Endpoint
from earmark.wire.requests import RequestModel

_MOST_UNITS_KEPT = 10_000
_REPEATABLE_POSTS = {
    endpoints.CREATE_BUDGET.path,
    endpoints.CLOSE_BUDGET.path,
    endpoints.CHECK.path,
    endpoints.OBSERVE.path,
    endpoints.REVIEW.path,
}
_KEY_FIELDS = ("operation_key", "claim_key", "refund_key")


def new_key() -> str:
    """A fresh operation, claim or refund key."""
    return secrets.token_hex(16)


def given(**fields: object) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


class Base:
    """The base of each group of calls: it sends requests, follows cursors and remembers units."""

    def __init__(self, connection: Connection, retry: Retry, wait_for_all_reports: bool) -> None:
        self._connection = connection
        self._retry = retry
        self._wait_for_all_reports = wait_for_all_reports
        # By top-level budget: sub-budgets share its unit, and a unit never changes.
        self._units: dict[str, str] = {}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.url!r})"

    @property
    def url(self) -> str:
        return self._connection.url

    def now(self) -> datetime:
        """The time, corrected by the server's last answer if this machine's clock is wrong."""
        return self._connection.clock.now()

    @method
    def call(
        self,
        endpoint: Endpoint,
        path: Fields | None = None,
        *,
        body: RequestModel | Fields | None = None,
        query: RequestModel | Fields | None = None,
        repeatable: bool | None = None,
    ) -> Plan[Any]:
        """Call any endpoint, and return the answer in the model that it names.

        After an attempt that may have arrived, only a `repeatable` call is tried again. GET, PUT,
        DELETE and calls whose body has a key are taken to be.
        """
        return self._call(endpoint, path, body=body, query=query, repeatable=repeatable)

    @listing
    def items(
        self, endpoint: Endpoint, path: Fields | None = None, *, query: Fields | None = None
    ) -> Pages[Any]:
        """Every item of any list endpoint, fetched a page at a time."""
        return self._pages(endpoint, path, query)

    @method
    def health(self) -> Plan[answers.Health]:
        """Check that the API is up. Needs no key."""
        return self._call(endpoints.HEALTH)

    @method
    def openapi(self) -> Plan[dict[str, Any]]:
        """The API's OpenAPI document. Needs no key."""
        return self._call(endpoints.OPENAPI)

    @method
    def unit(self, budget: str) -> Plan[str]:
        """The budget's unit, read at most once."""
        return self._unit(budget)

    def _call(
        self,
        endpoint: Endpoint,
        path: Fields | None = None,
        *,
        body: RequestModel | Fields | None = None,
        query: RequestModel | Fields | None = None,
        repeatable: bool | None = None,
        advice: str = "Read the current state before you repeat it.",
        connection: Connection | None = None,
    ) -> Plan[Any]:
        path, connection = path or {}, connection or self._connection
        content, parameters = validated(endpoint.body, body), validated(endpoint.query, query)
        request = connection.request(endpoint, path, content, parameters)
        keys = vars(content) if content and endpoint is not endpoints.OBSERVE else {}
        key_name = next((name for name in _KEY_FIELDS if keys.get(name)), None)
        if repeatable is None:
            repeatable = (
                key_name is not None
                or endpoint.method in ("GET", "PUT", "DELETE")
                or endpoint.path in _REPEATABLE_POSTS
            )
        if key_name:
            advice = f"Repeat it with {key_name.replace('_', ' ')} {keys[key_name]} to find out."
        elif repeatable:
            advice = "It is safe to repeat."
        asked = {**dict(parameters or ()), **keys, **path}
        exchange = Exchange(endpoint, request, asked, repeatable, advice)
        try:
            answer = yield from exchange.plan(connection, self._retry)
        except EarmarkError as error:
            error.operation_key = keys.get("operation_key") or path.get("operation_key")
            error.key = keys[key_name] if key_name else error.operation_key
            raise
        self._learn(path, answer)
        return answer

    def _pages(
        self, endpoint: Endpoint, path: Fields | None = None, query: Fields | None = None
    ) -> Pages[Any]:
        def read(cursor: str | None) -> Plan[tuple[list[Any], str | None]]:
            page = yield from self._call(
                endpoint, path, query={**(query or {}), **given(cursor=cursor)}
            )
            for item in page.items:
                self._learn(path or {}, item)
            return page.items, page.next

        return read

    def _learn(self, path: Fields, answer: object) -> None:
        if isinstance(answer, answers.Budget):
            self._keep_unit(answer.id, answer.unit)
        elif isinstance(answer, answers.Operation) and "budget_id" in path:
            self._keep_unit(path["budget_id"], answer.unit)

    def _keep_unit(self, budget: str, unit: str) -> None:
        if len(self._units) >= _MOST_UNITS_KEPT:
            self._units.clear()
        self._units[_root(budget)] = unit

    def _unit(self, budget: str, operation_key: str | None = None) -> Plan[str]:
        if unit := self._units.get(_root(budget)):
            return unit
        # An observer may read an operation, but not its budget.
        endpoint = endpoints.GET_BUDGET if operation_key is None else endpoints.GET_OPERATION
        answer = yield from self._call(
            endpoint, given(budget_id=budget, operation_key=operation_key)
        )
        return str(answer.unit)

    def _with_amount[T](
        self,
        budget: str,
        amount: int | str,
        send: Callable[[dict[str, Any]], Plan[T]],
        operation_key: str | None = None,
    ) -> Plan[T]:
        """Send `amount` and `unit`. A guessed unit is safe, since the server refuses any other."""
        unit = self._units.get(_root(budget)) or likely_unit(amount)
        if unit is None:
            unit = yield from self._unit(budget, operation_key)
        try:
            answer = yield from send({"amount": parse_amount(amount, unit), "unit": unit})
        except Refused as refusal:
            if refusal.code != Code.UNIT_MISMATCH or refusal.problem.unit in (None, unit):
                raise
            unit = str(refusal.problem.unit)
        else:
            self._keep_unit(budget, unit)
            return answer
        self._keep_unit(budget, unit)
        return (yield from send({"amount": parse_amount(amount, unit), "unit": unit}))


def _root(budget: str) -> str:
    return checked("budget_id", budget).partition(".")[0]
