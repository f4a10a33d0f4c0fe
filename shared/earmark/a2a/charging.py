"""How a stored task takes in what an answer showed, and what its turn then costs. It is all pure.

The caller's own call, a later reply and a poll can follow one turn at once, and each may see output
that the others do not. The task records what has been counted, so each piece is counted once.
"""

from dataclasses import replace
from typing import Any, NamedTuple

from earmark.a2a.output import OutputCounter
from earmark.a2a.results import ACTIVE, TERMINAL
from earmark.a2a.turns import TurnProgress
from earmark.pricing.tariff import ReportedCost, Tier
from earmark.store.tasks import Task, Turn

KEPT_TURNS = 50


class Figures(NamedTuple):
    """The highest costs that the agent has stated: for a message, and for the task in all."""

    own: int | None = None
    total: int | None = None

    def with_reports(self, turn: Turn, own: Any, total: Any) -> Figures:
        stated = _figure(turn, total)
        # A total that has not moved since the last turn says nothing about this one.
        moved = None if stated == turn.earlier_total else stated
        return Figures(_highest(self.own, _figure(turn, own)), _highest(self.total, moved))


class AnswerContent(NamedTuple):
    """All that one answer has shown. `turn` is as it stood when the answer began."""

    turn: Turn
    progress: TurnProgress
    figures: Figures
    output: OutputCounter


def _figure(turn: Turn, cost: Any) -> int | None:
    report = ReportedCost.parse(cost)
    return turn.tariff.reported(report) if report else None


def _highest(*figures: int | None) -> int | None:
    return max((figure for figure in figures if figure is not None), default=None)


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


def with_turn(task: Task, turn: Turn) -> Task:
    last = task.turns[-1]
    turn = replace(
        turn,
        suspect=turn.suspect or last.suspect,
        earlier_cost=task.cost,
        earlier_total=last.earlier_total if last.total_figure is None else last.total_figure,
    )
    dropped = task.dropped_turns + (len(task.turns) >= KEPT_TURNS)
    return replace(task, turns=(*task.turns, turn)[-KEPT_TURNS:], dropped_turns=dropped)


def followed_up(task: Task, turn: Turn) -> Task:
    """A turn that is overtaken before it stops is never charged, so its output passes on."""
    last = task.turns[-1]
    return with_turn(task, replace(turn, output_tokens=last.output_tokens * (last.cost is None)))


def given_up(task: Task, operation_key: str, ran: bool) -> Task:
    """The task once the agent is known not to be at work on that message."""
    *earlier, last = task.turns
    if last.operation_key != operation_key or last.cost is not None:
        return task
    # Output that is read later is charged to the last turn, so that must not be a released one.
    kept = [replace(last, quiet_at_ms=0)] if ran or not earlier else []
    return replace(task, turns=(*earlier, *kept))


def recorded(task: Task, reading: AnswerContent) -> Task:
    """The task with the reading in it. Recording the same reading again changes nothing."""
    keys = [turn.operation_key for turn in task.turns]
    if reading.turn.operation_key not in keys:
        return task
    at = keys.index(reading.turn.operation_key)
    before, later = task.turns[at], task.turns[at + 1 :]
    # Another's answer that began before a follow-up may hold the follow-up's output.
    if later and not reading.progress.own:
        return task

    output = reading.output
    own_count = reading.turn.output_tokens + output.counter.tokens
    earlier_tokens = sum(turn.input_tokens + turn.output_tokens for turn in task.turns[:at])
    tokens = max(
        own_count,
        before.output_tokens + output.tokens_beyond(task.seen),
        output.unread_tokens - earlier_tokens,
    )
    turn = _advanced(replace(before, output_tokens=tokens), reading)
    raised = (turn.cost or 0) - (before.cost or 0)
    later = tuple(replace(each, earlier_cost=each.earlier_cost + raised) for each in later)
    seen = output.merged_into(task.seen, leads=own_count > before.output_tokens)
    task = replace(task, turns=(*task.turns[:at], turn, *later), seen=seen)
    return task if later else _moved_on(task, before, reading.progress)


def _advanced(turn: Turn, reading: AnswerContent) -> Turn:
    progress = reading.progress
    states = dict(turn.states)
    for state, at_ms in progress.states:
        if turn.cost is None or state not in ACTIVE:
            states.setdefault(state, at_ms)
    turn = replace(turn, states=tuple(states.items()), suspect=turn.suspect or reading.turn.suspect)
    # A figure from the middle of a turn is not what the turn cost.
    concludes = progress.stopped and progress.from_the_start
    if concludes:
        turn = replace(
            turn,
            own_figure=_highest(turn.own_figure, reading.figures.own),
            total_figure=_highest(turn.total_figure, reading.figures.total),
        )
    elif turn.cost is None:
        return turn
    cost, tier = priced(turn, reading.output.counter.has_tokenizer)
    if turn.cost is not None and cost <= turn.cost:
        return turn
    return replace(turn, cost=cost, tier=tier)


def _moved_on(task: Task, before: Turn, progress: TurnProgress) -> Task:
    stale = task.state in TERMINAL or (before.cost is not None and progress.state in ACTIVE)
    if progress.state and not stale:
        task = replace(task, state=progress.state)
    if progress.stopped and (before.cost is None or not stale) and task.turns[-1].cost is not None:
        task = replace(task, pause=progress.pause)
    return task
