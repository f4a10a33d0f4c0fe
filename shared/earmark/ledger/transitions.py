"""An operation's states, and everything that takes it from one to another."""

from dataclasses import replace
from enum import Enum, auto

from earmark.definitions import State
from earmark.ledger.operation import Operation


class Event(Enum):
    """Something that can take an operation to another state."""

    # An observation is applied.
    OBSERVED_NONE = auto()
    OBSERVED_OCCURRED = auto()
    # The sub-budget that the operation funds reports. It is done once closed with nothing held.
    DONE_UNSPENT = auto()
    DONE_SPENT = auto()
    # A request that awaited approval is rejected, or has had no verdict in time.
    REJECTED = auto()


# A denial starts as denied, and all else as held. Whatever is not listed leaves the state as it is:
# an `unknown`, a claim, an approval, a refund, a sub-budget that is still at work, and silence.
TRANSITIONS = {
    (State.HELD, Event.OBSERVED_NONE): State.RELEASED,
    (State.HELD, Event.OBSERVED_OCCURRED): State.CONSUMED,
    # Money that was really spent is counted, whatever was said or decided before.
    (State.RELEASED, Event.OBSERVED_OCCURRED): State.CONSUMED,
    (State.DENIED, Event.OBSERVED_OCCURRED): State.CONSUMED,
    (State.HELD, Event.REJECTED): State.DENIED,
    (State.HELD, Event.DONE_UNSPENT): State.RELEASED,
    (State.HELD, Event.DONE_SPENT): State.CONSUMED,
    # Late spend and refunds in a closed sub-budget still reach its parent.
    (State.RELEASED, Event.DONE_SPENT): State.CONSUMED,
    (State.CONSUMED, Event.DONE_UNSPENT): State.RELEASED,
}


def after(operation: Operation, event: Event | None, amount: int) -> Operation:
    """The operation in its next state, in which it holds or has spent `amount`, or neither."""
    state = TRANSITIONS.get((operation.state, event), operation.state) if event else operation.state
    return replace(
        operation,
        state=state,
        reserved=amount if state is State.HELD else 0,
        spent=amount if state is State.CONSUMED else 0,
    )
