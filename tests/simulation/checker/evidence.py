"""A history, with its journals replayed and its calls sorted for look-up."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta

from tests.simulation.checker import rules
from tests.simulation.checker.replay import Replay, observed

# After any other outcome, the caller was told that nothing had changed.
MAY_HAVE_ACTED = ("answered", "unknown", "killed")
_KEPT_OBSERVATIONS = 16


class Evidence:
    def __init__(self, history):
        self.history = history
        self.replays = {
            budget: Replay(budget, history.journals[budget], heads)
            for budget, heads in history.heads.items()
        }
        self._calls = defaultdict(list)
        for call in history.calls:
            self._calls[call.kind, call.budget, call.asked.get("operationKey")].append(call)

    def calls(self, kind, budget, key=None):
        return self._calls.get((kind, budget, key), [])

    def requests(self, budget, key):
        return self.calls("authorize", budget, key) + self.calls("delegate", budget, key)

    def moment(self, at_ms):
        return datetime.fromtimestamp(0, UTC) + timedelta(
            milliseconds=int(self.history.epoch_ms + at_ms)
        )

    def objections(self, budget, request, span_ms, moments, own=False):
        """The set of reasons to deny, for each way that the budget stood in the span."""
        return [
            rules.objections(standing, *request, at, own)
            for standing in self.replays[budget].between(*span_ms)
            for at in moments
        ]


def overflows(calls):
    """Whether an operation was sent so many observations that it forgets those that add nothing."""
    return len({str(observed(call.asked, call.by)) for call in calls}) > _KEPT_OBSERVATIONS


def asks_for(call, decision):
    """Whether a call is the request that a decision entry is about."""
    asked = call.asked
    if call.kind == "delegate":
        wanted = asked["limit"], decision["resource"], f"{call.budget}.{asked['name']}"
    else:
        wanted = asked["amount"], asked["resource"], None
    amount = decision["consumption"]["requested"]
    decided = amount, decision["resource"], decision.get("subBudget")
    return call.by == decision["agent"] and wanted == decided
