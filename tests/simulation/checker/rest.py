"""The tables once faults have stopped and everything has come to rest."""

from tests.simulation.checker import rules
from tests.simulation.checker.causes import as_report
from tests.simulation.checker.promises import Promise, require


def check_rest(evidence):
    for replay in evidence.replays.values():
        _check_items(evidence.history, replay)
        for account in replay.accounts.values():
            if account.held and "subBudget" in account.decision:
                _check_child(evidence, account)


def _check_items(history, replay):
    budget, last = replay.budget, replay.standings[-1]
    (_, head), stored = history.heads[budget][-1], history.operations[budget]
    totals = head["consumed"], head["reserved"], head["chain"]
    require(totals == (last.consumed, last.reserved, replay.digests[-1]), Promise.TOTALS, head)
    require(stored.keys() == replay.accounts.keys(), Promise.ONE_DECISION, budget)
    pending = history.indexed[budget]["pending"]
    require(not pending, Promise.APPLIED_ONCE, budget, pending)

    holds = {key: item for key, item in stored.items() if item["state"] == "held"}
    current = [key for key in holds if replay.accounts[key].period == last.resets_at]
    reserved = sum(holds[key]["reserved"] for key in current)
    listed = history.indexed[budget]["holds"] == holds.keys()
    require(listed and reserved == head["reserved"], Promise.RESERVED_IS_HOLDS, head, holds)
    for key, item in stored.items():
        expected = replay.accounts[key].outcome()[:2]
        require((item["state"], item["reserved"]) == expected, Promise.TOTALS, item, expected)


def _check_child(evidence, hold):
    child = evidence.replays.get(hold.decision["subBudget"])
    require(child, Promise.HOLD_FOLLOWS_CHILD, hold.decision)
    report = as_report(child, len(child.entries))
    followed = hold.outcome() == rules.following(hold.asked, report)
    require(followed, Promise.HOLD_FOLLOWS_CHILD, child.budget, report, hold.outcome())

    now = evidence.moment(evidence.history.ended_ms)
    above = [evidence.replays[name].standings[-1] for name in rules.lineage(child.budget)[1:]]
    ended = rules.expired(child.standings[-1].terms, now)
    ended |= any(standing.terms["status"] == "closed" for standing in above)
    require(report["closed"] or not ended, Promise.ENDS, child.budget)
