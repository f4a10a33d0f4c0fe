"""The phases of one turn of a task, as one answer shows them. Nothing here prices or writes.

A turn is one message and the work that it buys. It is charged when it stops.
"""

from dataclasses import dataclass, replace
from enum import Enum, auto

from earmark.a2a.output import message_mark
from earmark.a2a.results import ACTIVE, PAUSED, TERMINAL, Result, Shape, TaskState
from earmark.store.tasks import Pause


class Phase(Enum):
    """How far one turn of a task has come."""

    WAITING = auto()
    WORKING = auto()
    REPLIED = auto()
    PAUSED = auto()
    FINISHED = auto()


class Signal(Enum):
    """What one result says about the turn."""

    WORK = auto()
    REPLY = auto()
    PAUSE = auto()
    # A task still shows its last pause until the agent takes a follow-up in hand.
    SAME_PAUSE = auto()
    FINISH = auto()


_BY_STATE = {
    Signal.WORK: Phase.WORKING,
    Signal.PAUSE: Phase.PAUSED,
    Signal.SAME_PAUSE: Phase.PAUSED,
    Signal.FINISH: Phase.FINISHED,
}
# A signal that is not listed for a phase changes nothing.
TRANSITIONS: dict[Phase, dict[Signal, Phase]] = {
    Phase.WAITING: {
        Signal.WORK: Phase.WORKING,
        Signal.REPLY: Phase.REPLIED,
        Signal.PAUSE: Phase.PAUSED,
        Signal.FINISH: Phase.FINISHED,
    },
    Phase.WORKING: _BY_STATE,
    Phase.REPLIED: _BY_STATE,
    Phase.PAUSED: _BY_STATE,
    Phase.FINISHED: {},
}


@dataclass(frozen=True)
class TurnProgress:
    """What one answer has shown of a turn.

    The answer is `own` if it is to the message that began the turn, and that call `waits` if it is
    not answered until the turn stops. `pause` is the latest one known, and `states` has the time at
    which each state was first seen. A subscription can begin in the middle of a turn, and is not
    `from_the_start` until it has brought the whole task.
    """

    phase: Phase
    own: bool
    waits: bool
    from_the_start: bool
    task_id: str | None
    pause: Pause | None
    context_id: str | None = None
    state: TaskState | None = None
    states: tuple[tuple[str, int], ...] = ()

    @property
    def stopped(self) -> bool:
        return self.phase not in (Phase.WAITING, Phase.WORKING)


def follow(progress: TurnProgress, result: Result, now_ms: int) -> TurnProgress:
    progress = replace(
        progress,
        task_id=progress.task_id or result.task_id,
        context_id=progress.context_id or result.context_id,
        from_the_start=progress.from_the_start or result.shape is Shape.TASK,
    )
    signal = _signal(progress, result)
    phase = signal and TRANSITIONS[progress.phase].get(signal)
    if phase is None:
        return progress
    if phase is Phase.REPLIED or result.state is None:
        return replace(progress, phase=phase)
    first_seen = () if result.state in dict(progress.states) else ((result.state, now_ms),)
    return replace(
        progress,
        phase=phase,
        pause=_pause(result) if phase is Phase.PAUSED else progress.pause,
        state=result.state,
        states=progress.states + first_seen,
    )


def _signal(progress: TurnProgress, result: Result) -> Signal | None:
    if result.shape is Shape.MESSAGE:
        return Signal.REPLY if progress.own else None
    if result.state in ACTIVE:
        return Signal.WORK
    if result.state in TERMINAL:
        return Signal.FINISH
    if result.state in PAUSED:
        return Signal.SAME_PAUSE if _is_the_same_pause(progress, result) else Signal.PAUSE
    return None


def _is_the_same_pause(progress: TurnProgress, result: Result) -> bool:
    if progress.pause is None or result.shape is Shape.STATUS:
        return False
    if progress.waits and result.at_ms is None:
        return False
    *state_and_time, mark = _pause(result)
    return tuple(state_and_time) == progress.pause[:2] and mark in (None, progress.pause[2])


def _pause(result: Result) -> Pause:
    return str(result.state), result.at_ms, message_mark(result.message) if result.message else None
