"""From the callers to the journals: every answer was true."""

from tests.simulation.checker.answers import administering, asking, reporting, reviewing
from tests.simulation.checker.promises import Promise, require

# Each kind of call, with its check and the roles that may make it.
_KINDS = {
    "authorize": (asking.request, {"agent", "admin"}),
    "delegate": (asking.request, {"agent", "admin"}),
    "check": (asking.check, {"agent", "admin"}),
    "claim": (reporting.claim, {"observer", "admin"}),
    "observe": (reporting.observe, {"observer", "admin"}),
    "refund": (reporting.refund, {"admin"}),
    "review": (reviewing.review, {"approver", "admin"}),
    "create": (administering.budget, {"admin"}),
    "read": (administering.read, {"admin"}),
    "change": (administering.change, {"admin"}),
    "close": (administering.close, {"agent", "admin"}),
    "balance": (administering.balance, {"admin"}),
    "set_member": (administering.set_member, {"admin"}),
    "set_members": (administering.set_members, {"admin"}),
}


def check_answers(evidence):
    for call in evidence.history.calls:
        check, roles = _KINDS[call.kind]
        if roles.isdisjoint(call.key.roles):
            require(call.outcome == "forbidden", Promise.ROLES, call)
        elif call.outcome in ("unknown", "killed"):
            require(evidence.history.faults, Promise.AVAILABLE, call)
        else:
            check(evidence, call)
