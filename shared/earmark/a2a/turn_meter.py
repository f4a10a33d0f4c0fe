"""Following one turn of a task through one answer, and storing what that showed."""

from dataclasses import replace
from typing import Any

from earmark.a2a import charging, turns
from earmark.a2a.admission import Admitted
from earmark.a2a.calls import A2aCall
from earmark.a2a.charging import AnswerContent, Figures
from earmark.a2a.output import OutputCounter
from earmark.a2a.results import ACTIVE, TERMINAL, Result, Shape, TaskState
from earmark.a2a.turns import Phase, TurnProgress
from earmark.definitions import Effect
from earmark.pricing.counting import TokenCounter
from earmark.pricing.tokenizers import Tokenizer
from earmark.relay.documents import dump
from earmark.relay.holds import GatewayHold
from earmark.service import tasks as stored
from earmark.service.runtime import Service
from earmark.store import tasks
from earmark.store.commit import Put, put_all
from earmark.store.owners import Owner
from earmark.store.tasks import Seen, Task, Turn

# Evidence holds 1 KB.
_LONGEST_ID_IN_EVIDENCE = 300
# A stream can pause and go on any number of times. Later stops are stored when it ends.
_STOPS_STORED_AT_ONCE = 3


class TurnMeter:
    """Follows one turn of an A2A task, and reports its cost when the turn stops.

    That is the turn which `source` admitted, or else the last turn of the task that it is.
    """

    def __init__(
        self,
        service: Service,
        owner: Owner,
        call: A2aCall,
        source: Admitted | Task,
        tokenizer: Tokenizer | None,
    ) -> None:
        self._service, self._owner, self._call, self._tokenizer = service, owner, call, tokenizer
        if isinstance(source, Admitted):
            self._hold = source.hold
            self._begin(source.task, source.turn, own=True)
        else:
            self._hold = GatewayHold(service, owner.budget_id, source.turns[-1].operation_key)
            self._begin(source, source.turns[-1], own=False)
        self._stops = 0
        self.unsaved = False

    def _begin(self, task: Task | None, turn: Turn, own: bool) -> None:
        # The task as it is stored, where that is known without a read.
        self._in_hand = [task]
        moved = turn.cost is not None or any(state in ACTIVE for state, _ in turn.states)
        phase = Phase.WORKING if moved else Phase.WAITING
        task_id, pause, seen = (task.id, task.pause, task.seen) if task else (None, None, Seen())
        self._reading = AnswerContent(
            replace(turn, suspect=turn.suspect or self._call.names_a_cost),
            TurnProgress(phase, own, self._call.waits, own, task_id, pause),
            Figures(),
            OutputCounter(
                TokenCounter(self._tokenizer), seen, bool(task and task.state in TERMINAL)
            ),
        )

    @property
    def progress(self) -> TurnProgress:
        return self._reading.progress

    def may_resume(self, result: Result) -> bool:
        """Whether an agent that goes by contextId may have picked an earlier task up again."""
        message = self._call.message
        return bool(not self.progress.task_id and result.task_id and message and message.context_id)

    def resume(self, task_id: str) -> None:
        task = stored.get(self._service, self._owner, task_id)
        if task and task.state not in TERMINAL:
            self._begin(task, charging.with_turn(task, self._reading.turn).turns[-1], own=True)

    def see(self, result: Result) -> bool:
        """Returns whether to `save` before the caller sees the result, and acts on it."""
        turn, before, figures, output = self._reading
        progress = turns.follow(before, result, self._service.clock.now_ms())
        is_new = output.add(result, progress.from_the_start)
        own_report = result.message.cost if is_new and result.message else None
        figures = figures.with_reports(turn, own_report, result.cost)
        self._reading, self.unsaved = AnswerContent(turn, progress, figures, output), True
        # A report can still follow a task's last status, and nothing can be sent to it any more.
        stops = progress.phase is not before.phase and progress.phase in (
            Phase.PAUSED,
            Phase.REPLIED,
        )
        self._stops += stops
        return progress.task_id != before.task_id or (
            stops and self._stops <= _STOPS_STORED_AT_ONCE
        )

    def count(self, result: Result) -> None:
        """Takes only the output. A list leaves some of a task out, so it cannot conclude a turn."""
        self._reading.output.add(result)
        self.unsaved = True

    def count_unread(self, size_bytes: int) -> None:
        self._reading.output.add_unread(size_bytes)
        self.unsaved = True

    def save(self) -> None:
        self.unsaved = False
        self._service.retry(self._try_to_save)

    def give_up(self, effect: Effect, evidence: dict[str, Any], idle: bool) -> None:
        """The turn's own answer brought no cost. If the agent is `idle`, the task is free again."""

        def attempt() -> None:
            read = self._stored_task() if idle else None
            task = read and charging.given_up(read, self._hold.key, effect is not Effect.NONE)
            puts = [tasks.task_put(task)] if task and task != read else []
            self._hold.try_to_report(effect, evidence, alongside=puts)

        self._service.retry(attempt)

    def _stored_task(self) -> Task | None:
        if self._in_hand:
            return self._in_hand.pop()
        task_id = self.progress.task_id
        return stored.get(self._service, self._owner, task_id) if task_id else None

    def _try_to_save(self) -> None:
        read = self._stored_task()
        before = self._with_the_turn(read)
        task = charging.recorded(before, self._reading)
        puts = self._puts(read, task)
        turn = task.turn(self._hold.key)
        if turn and turn.cost != (before.turn(self._hold.key) or turn).cost:
            # Together, so that a task's totals and its operation's observations always agree.
            self._hold.try_to_report(Effect.OCCURRED, self._evidence(turn), turn.cost, puts)
        else:
            put_all(self._service.store, puts)
        written = bool(self.progress.task_id) and task != read
        self._in_hand = [replace(task, version=task.version + written)]

    def _with_the_turn(self, read: Task | None) -> Task:
        turn, progress = self._reading.turn, self.progress
        if read and (read.turn(turn.operation_key) or not progress.own):
            return replace(read, id=progress.task_id or "")
        if read and read.state not in TERMINAL:
            return charging.with_turn(read, turn)
        # An agent that uses a finished task's id again has begun another task.
        task_id, version = progress.task_id or "", read.version if read else 0
        return Task(
            task_id, self._owner, (turn,), TaskState.UNKNOWN, progress.context_id, version=version
        )

    def _puts(self, read: Task | None, task: Task) -> list[Put]:
        """A direct message has no task to store. Its turn is kept in one that has no id."""
        puts = []
        if task.id and task != read:
            puts.append(tasks.task_put(task))
            if self.progress.own and not (read and read.id and read.turn(self._hold.key)):
                puts.append(tasks.link_put(task, self._hold.key))
        message, context_id = self._call.message, self.progress.context_id
        if read is None and context_id and message and not message.context_id:
            puts.append(tasks.context_put(self._owner, context_id, False))
        return puts

    def _evidence(self, turn: Turn) -> dict[str, Any]:
        evidence = {
            "tier": turn.tier,
            "inputTokens": turn.input_tokens,
            "outputTokens": turn.output_tokens,
            "state": self.progress.state or (turn.states[-1][0] if turn.states else Shape.MESSAGE),
        }
        task_id = self.progress.task_id
        fits = task_id and len(dump(task_id)) <= _LONGEST_ID_IN_EVIDENCE
        return {**evidence, "taskId": task_id} if fits else evidence
