"""Asking for room without being denied for a hold whose outcome is already reported.

A report is stored at once, and frees its hold a moment later. While one may be on its way, a
request is sent as `tentative`. If that finds no room, the client waits for the reports and asks
again under the same key.
"""

import time
from collections.abc import Callable, Iterator
from typing import Any

from earmark.client.base import Base, given
from earmark.client.connection import Connection, checked
from earmark.client.errors import (
    EarmarkError,
    Forbidden,
    NoRoom,
    NotFound,
    OutcomeUnknown,
    Unauthenticated,
    Unavailable,
)
from earmark.client.plans import Plan
from earmark.client.watchlist import Watched, watchlist
from earmark.definitions import Effect, Reason, State, Status
from earmark.wire import answers, endpoints
from earmark.wire.endpoints import Endpoint

_FIRST_POLL_S = 0.02
_SLOWEST_POLL_S = 0.5
_HOLDS_PER_PAGE = 1000


class _Stalled(Exception):
    """The deadline passed while a report was waiting to be applied."""


def pauses(
    deadline: float, first: float = _FIRST_POLL_S, longest: float = _SLOWEST_POLL_S
) -> Iterator[float]:
    """Growing waits between reads, in seconds, which end at a `time.monotonic` deadline."""
    pause = first
    while (left := deadline - time.monotonic()) > 0:
        yield min(pause, left)
        pause = min(pause * 1.5, longest)


class Asking(Base):
    """What authorizations, checks and delegations share."""

    def _watch(self, budget: str, operation_key: str | None, *, handed_out: bool = False) -> None:
        watchlist.add(budget, Watched(self._connection, operation_key, handed_out))

    def _expects_reports(self, budget: str) -> bool:
        budget = checked("budget_id", budget)
        return self._wait_for_all_reports or bool(watchlist.on(self.url, budget))

    def _decide(
        self, endpoint: Endpoint, budget: str, body: dict[str, Any], tentative: bool = False
    ) -> Plan[Any]:
        """The answer to an authorization or a delegation."""

        def ask(tentatively: bool) -> Plan[Any]:
            fields = body | {"tentative": True} if tentatively else body
            return self._call(endpoint, {"budget_id": budget}, body=fields)

        if not (tentative or self._expects_reports(budget)):
            return ask(False)
        return self._ask_tentatively(budget, body["operation_key"], ask, tentative)

    def _ask_tentatively[T](
        self, budget: str, operation_key: str, ask: Callable[[bool], Plan[T]], throughout: bool
    ) -> Plan[T]:
        """Unless it is tentative `throughout`, a request that finds no room ends in a denial."""
        # An attempt whose answer was lost can still land, so after one only a decision will do.
        doubt: OutcomeUnknown | None = None
        must_wait, stalled = self._expects_reports(budget), False
        try:
            while True:
                try:
                    return (yield from ask(True))
                except NoRoom as refusal:
                    no_room = refusal
                except OutcomeUnknown as unknown:
                    if not isinstance(unknown.__cause__, NoRoom):
                        raise
                    doubt, no_room = unknown, unknown.__cause__
                if not must_wait or not (no_room.only_holds or throughout):
                    break
                if stalled:
                    raise self._stalled(budget)
                stalled = not (yield from self._wait_for_reports(budget))
                must_wait = stalled
                if not (stalled or throughout):
                    break
            if throughout and doubt is None:
                raise no_room
            return (yield from ask(False))
        except EarmarkError as error:
            if doubt and isinstance(error, Unavailable | Unauthenticated | Forbidden):
                raise doubt from error
            error.key = error.operation_key = operation_key
            raise

    def _check(self, budget: str, body: dict[str, Any]) -> Plan[answers.Check]:
        def check() -> Plan[answers.Check]:
            return self._call(endpoints.CHECK, {"budget_id": budget}, body=body)

        must_wait = self._expects_reports(budget)
        answer = yield from check()
        if must_wait and answer.reason == Reason.OVER_LIMIT:
            settled = yield from self._wait_for_reports(budget)
            answer = yield from check()
            if not settled and answer.reason == Reason.OVER_LIMIT:
                raise self._stalled(budget)
        return answer

    def _stalled(self, budget: str) -> Unavailable:
        return Unavailable(
            f"Budget '{budget}' has no room until reports that it has stored are applied, and "
            f"they were not within {self._retry.deadline:g} s. Nothing was reserved or denied. "
            "Ask again, under the same operation key if you like."
        )

    def _wait_for_reports(self, budget: str) -> Plan[bool]:
        """Whether the reports that are stored by now were applied before the deadline."""
        deadline = time.monotonic() + self._retry.deadline
        try:
            yield from self._await_watched(budget, deadline, below=False)
            if self._wait_for_all_reports:
                everything = Watched(self._connection, None)
                yield from self._await(budget, everything, deadline, below=False)
        except _Stalled:
            return False
        return True

    def _await_watched(self, budget: str, deadline: float, below: bool) -> Plan[None]:
        """`below` says that this is a sub-budget of the one that was asked."""
        for watched in watchlist.on(self.url, budget):
            if not (yield from self._await(budget, watched, deadline, below)):
                watchlist.remove(budget, watched)

    def _await(self, budget: str, watched: Watched, deadline: float, below: bool) -> Plan[bool]:
        """Wait for what is watched, and tell whether a report on it may be yet to come."""
        reader, to_come = watched.reader, False
        try:
            if watched.operation_key is None:
                holds = yield from self._open_holds(budget, reader)
            else:
                holds = [(yield from self._read(budget, reader, watched.operation_key))]
            for hold in holds:
                if _is_settling(hold) and below and not (yield from self._is_closed(budget)):
                    # What an open sub-budget frees is not given back to its parent.
                    return True
                if hold.sub_budget and watchlist.on(self.url, hold.sub_budget):
                    yield from self._await_watched(hold.sub_budget, deadline, below=True)
                    hold = yield from self._read(budget, reader, hold.operation_key)
                hold = yield from self._await_hold(budget, reader, hold, deadline)
                to_come = to_come or (watched.handed_out and hold.state is State.HELD)
        except Unauthenticated, Forbidden, NotFound:
            # The key that made the report has been revoked, or the report never arrived.
            return False
        return to_come

    def _await_hold(
        self, budget: str, reader: Connection, hold: answers.Operation, deadline: float
    ) -> Plan[answers.Operation]:
        waits = pauses(deadline)
        while _is_settling(hold):
            if (pause := next(waits, None)) is None:
                raise _Stalled
            yield pause
            hold = yield from self._read(budget, reader, hold.operation_key)
        return hold

    def _read(self, budget: str, reader: Connection, operation_key: str) -> Plan[answers.Operation]:
        path = {"budget_id": budget, "operation_key": operation_key}
        return self._call(endpoints.GET_OPERATION, path, connection=reader)

    def _open_holds(self, budget: str, reader: Connection) -> Plan[list[answers.Operation]]:
        holds, cursor = [], None
        while True:
            query = given(limit=_HOLDS_PER_PAGE, cursor=cursor)
            page = yield from self._call(
                endpoints.LIST_OPERATIONS, {"budget_id": budget}, query=query, connection=reader
            )
            holds += page.items
            # By default one page has to do, so that a denial's cost has a bound.
            if (cursor := page.next) is None or not self._wait_for_all_reports:
                return holds

    def _is_closed(self, budget: str) -> Plan[bool]:
        read: answers.Budget = yield from self._call(endpoints.GET_BUDGET, {"budget_id": budget})
        return read.status is Status.CLOSED


def _is_settling(hold: answers.Operation) -> bool:
    """Whether a stored report is about to end or shrink this hold, as `unknown` never does."""
    concluded = any(seen.effect is not Effect.UNKNOWN for seen in hold.observations)
    return hold.state is State.HELD and hold.pending and (concluded or hold.sub_budget is not None)
