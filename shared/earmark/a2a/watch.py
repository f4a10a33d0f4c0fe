"""Watching one turn of a task through one answer, and charging for it when it pauses or ends.

The caller's own call, a later reply and a poll can all watch the same turn at once. Each counts
from what had been paid for when it began, and the highest figure stands.
"""

from dataclasses import replace
from typing import Any

from earmark.a2a.admission import Admitted, with_turn
from earmark.a2a.calls import Call
from earmark.a2a.documents import dump
from earmark.a2a.results import ACTIVE, PAUSED, TERMINAL, Result, Shape, State
from earmark.a2a.tally import Tally, message_mark
from earmark.ledger.state import Operation
from earmark.pricing.meter import Meter
from earmark.pricing.tariff import Report, Tier
from earmark.pricing.vocabularies import Tokenizer
from earmark.service import operations
from earmark.service import tasks as stored
from earmark.service.runtime import Service
from earmark.store import tasks
from earmark.store.commit import operation_put, put_all
from earmark.store.tasks import Owner, Seen, Task, Turn
from earmark.vocabulary import Effect

# Evidence holds 1 KB.
_LONGEST_ID_IN_EVIDENCE = 300


def priced(turn: Turn, has_tokenizer: bool) -> tuple[int, Tier]:
    figure = turn.own_figure
    if (total := turn.total_figure) is not None:
        # A figure that has gone down is no running total, so nothing comes off it.
        running = turn.earlier_total is None or total > turn.earlier_total
        figure = max(total - turn.earlier_cost, 0) if running else total
    if figure is not None and not turn.suspect:
        return turn.tariff.charge(figure), Tier.SELF_REPORTED
    counted = turn.tariff.counted(turn.input_tokens, turn.output_tokens)
    # An echo of the caller's figure looks like the agent's, so it can only raise a cost.
    if figure is not None and figure > counted:
        return turn.tariff.charge(figure), Tier.SELF_REPORTED
    return turn.tariff.charge(counted), Tier.PROVIDER_TOKENIZER if has_tokenizer else Tier.GENERIC


def _highest(*figures: int | None) -> int | None:
    return max((figure for figure in figures if figure is not None), default=None)


class Watch:
    """Of the turn that `admitted` began, or else of the last turn of `task`."""

    def __init__(
        self,
        service: Service,
        owner: Owner,
        call: Call,
        source: Admitted | Task,
        tokenizer: Tokenizer | None,
    ) -> None:
        self._service, self._owner, self._call, self._tokenizer = service, owner, call, tokenizer
        self.admitted = source if isinstance(source, Admitted) else None
        self._operation = self.admitted.operation if self.admitted else None
        if isinstance(source, Admitted):
            self._begin(source.task, source.turn)
        else:
            self._begin(source, source.turns[-1])
        self.task_id = self._task.id if self._task else None
        self._context_id: str | None = None
        self._state: State | None = None
        self._states: dict[str, int] = {}
        self._own_figure: int | None = None
        self._total_figure: int | None = None
        # A subscription can begin in the middle, and then knows only part of the cost.
        self._from_the_start = self.admitted is not None
        self._blind = self.unsaved = False
        self.ended = False

    def _begin(self, task: Task | None, turn: Turn) -> None:
        self._task, self._turn = task, turn
        self._pause = self._earlier_pause = task.pause if task else None
        self._moved = turn.cost is not None or any(state in ACTIVE for state, _ in turn.states)
        finished = task is not None and task.state in TERMINAL
        self._tally = Tally(Meter(self._tokenizer), task.seen if task else Seen(), finished)

    def may_resume(self, result: Result) -> bool:
        """Whether an agent that goes by contextId may have picked an earlier task up again."""
        message = self._call.message
        return bool(not self.task_id and result.task_id and message and message.context_id)

    def resume(self, task_id: str) -> None:
        task = stored.get(self._service, self._owner, task_id)
        if task and task.state not in TERMINAL:
            self._begin(task, with_turn(task, self._turn).turns[-1])

    def lose_sight(self) -> None:
        """Part of the answer could not be read, so no count from it can be trusted."""
        self._blind = True

    def see(self, result: Result) -> bool:
        """Returns whether to `save` before the caller sees the result, and acts on it."""
        first = self.task_id is None and result.task_id is not None
        self.task_id = self.task_id or result.task_id
        self._context_id = self._context_id or result.context_id
        self._from_the_start |= result.shape is Shape.TASK
        if self._tally.add(result) and result.message:
            self._own_figure = _highest(self._own_figure, self._figure(result.message.cost))
        # A total that has not moved since the last turn says nothing about this one.
        if (total := self._figure(result.cost)) != self._turn.earlier_total:
            self._total_figure = _highest(self._total_figure, total)
        stops = self._follow(result)
        self.unsaved = True
        # A report can still follow a task's last status, and nothing can be sent to it any more.
        return first or (stops and self._state not in TERMINAL)

    def _figure(self, cost: Any) -> int | None:
        report = Report.parse(cost)
        return self._turn.tariff.reported(report) if report else None

    def _follow(self, result: Result) -> bool:
        state = result.state
        if result.shape is Shape.MESSAGE:
            stops = self.admitted is not None and self._state not in ACTIVE
            self.ended |= stops
            return stops
        if state is None or state is State.UNKNOWN or self._state in TERMINAL:
            return False
        if state in PAUSED:
            pause = state, result.at_ms, message_mark(result.message) if result.message else None
            if self._is_the_earlier_pause(result, pause):
                return False
            self._pause = pause
        self._state, self._moved, self.ended = state, True, state not in ACTIVE
        self._states.setdefault(state, self._service.clock.now_ms())
        return self.ended

    def _is_the_earlier_pause(self, result: Result, pause: tuple[Any, ...]) -> bool:
        """A task still shows its last pause until the agent takes a follow-up in hand."""
        earlier = self._earlier_pause
        if earlier is None or self._moved or result.shape is Shape.STATUS:
            return False
        if self._call.waits and result.at_ms is None:
            return False
        return pause[:2] == earlier[:2] and pause[2] in (None, earlier[2])

    def save(self) -> None:
        self.unsaved = False
        known = [(self._task, self._operation)]
        self._task = self._operation = None

        def attempt() -> None:
            task, operation = known.pop() if known else (self._read_task(), None)
            self._write(task, operation)

        self._service.retry(attempt)

    def _read_task(self) -> Task | None:
        return stored.get(self._service, self._owner, self.task_id) if self.task_id else None

    def _write(self, read: Task | None, operation: Operation | None) -> None:
        key, budget_id = self._turn.operation_key, self._owner.budget_id
        task = self._holding_the_turn(read)
        at = next((at for at, turn in enumerate(task.turns) if turn.operation_key == key), None)
        latest = at == len(task.turns) - 1
        if at is None or not (latest or (self.admitted and task.turns[at].cost is None)):
            return
        before = task.turns[at]
        turn = self._advanced(before)
        task = replace(task, turns=(*task.turns[:at], turn, *task.turns[at + 1 :]))
        if latest:
            task = self._moved_on(task, before, turn)

        puts = []
        if turn.cost != before.cost:
            operation = operation or operations.get(self._service, budget_id, key)
            evidence = self._evidence(turn)
            operation = stored.observed(
                self._service, operation, None, Effect.OCCURRED, evidence, turn.cost
            )
            puts.append(operation_put(budget_id, operation))
            operation = None
        if self.task_id and task != read:
            puts.append(tasks.task_put(task))
            task = replace(task, version=task.version + 1)
            if read is None or all(other.operation_key != key for other in read.turns):
                puts.append(tasks.link_put(task, key))
        message = self._call.message
        if read is None and self._context_id and message and not message.context_id:
            puts.append(tasks.context_put(self._owner, self._context_id, False))
        # Together, so that a task's totals and its operation's observations always agree.
        put_all(self._service.store, puts)
        self._task, self._operation = task, operation

    def _holding_the_turn(self, read: Task | None) -> Task:
        known = read and any(t.operation_key == self._turn.operation_key for t in read.turns)
        if read and (known or not self.admitted):
            return read
        if read and read.state not in TERMINAL:
            return with_turn(read, self._turn)
        # An agent that uses a finished task's id again has begun another task.
        turns, version = (self._turn,), read.version if read else 0
        return Task(
            self.task_id or "", self._owner, turns, State.UNKNOWN, self._context_id, version=version
        )

    def _advanced(self, turn: Turn) -> Turn:
        states = dict(turn.states)
        for state, at_ms in self._states.items():
            if turn.cost is None or state not in ACTIVE:
                states.setdefault(state, at_ms)
        turn = replace(turn, states=tuple(states.items()))
        if not self.ended or self._blind or not self._from_the_start:
            return turn
        meter = self._tally.meter
        turn = replace(
            turn,
            suspect=turn.suspect or self._call.names_a_cost,
            output_tokens=max(turn.output_tokens, self._turn.output_tokens + meter.tokens),
            own_figure=_highest(turn.own_figure, self._own_figure),
            total_figure=_highest(turn.total_figure, self._total_figure),
        )
        cost, tier = priced(turn, meter.has_tokenizer)
        if turn.cost is not None and cost <= turn.cost:
            return turn
        return replace(turn, cost=cost, tier=tier)

    def _moved_on(self, task: Task, before: Turn, turn: Turn) -> Task:
        stale = task.state in TERMINAL or (before.cost is not None and self._state in ACTIVE)
        if self._state and not stale:
            task = replace(task, state=self._state)
        if self.ended and (before.cost is None or not stale) and turn.cost is not None:
            task = replace(task, pause=self._pause)
        if turn.cost is not None and (
            before.cost is None or turn.output_tokens > before.output_tokens
        ):
            task = replace(task, seen=self._tally.seen)
        return task

    def _evidence(self, turn: Turn) -> dict[str, Any]:
        evidence = {
            "tier": turn.tier,
            "inputTokens": turn.input_tokens,
            "outputTokens": turn.output_tokens,
            "state": self._state or Shape.MESSAGE,
        }
        fits = self.task_id and len(dump(self.task_id)) <= _LONGEST_ID_IN_EVIDENCE
        return {**evidence, "taskId": self.task_id} if fits else evidence

    def give_up(self, effect: Effect, cause: str, answered: bool) -> None:
        """The caller's own call brought no result. If the agent `answered`, it is not at work."""
        if self.admitted is None:
            return
        key, service = self._turn.operation_key, self._service

        def free_the_task() -> None:
            task = self._read_task()
            if task and (turn := task.turns[-1]).operation_key == key and turn.cost is None:
                freed = replace(task, turns=(*task.turns[:-1], replace(turn, quiet_at_ms=0)))
                put_all(service.store, [tasks.task_put(freed)])

        stored.report(service, self._owner.budget_id, key, self.admitted.claim_key, effect, cause)
        if answered or effect is Effect.NONE:
            service.retry(free_the_task)
