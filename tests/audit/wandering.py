"""Families of budgets that the real ledger takes through random limits, times and reports."""

import random
from contextlib import suppress
from dataclasses import replace

from earmark.definitions import Mode, Status
from tests.audit.histories import DAY_MS, HOUR_MS, MINUTE_MS, History, Refused, limit

ZONES = ("UTC", "Asia/Kathmandu", "Europe/London")
MEMBERS = {
    "customer": ("acme", "zed"),
    "agent": ("scout", "clerk"),
    "resource": ("llm:a", "tool:b"),
}
WAITS = (20_000, MINUTE_MS, 4 * MINUTE_MS, 7 * MINUTE_MS, HOUR_MS, DAY_MS)


def new_family(seed, steps=80):
    chance = random.Random(seed)
    every = chance.choice([None, "minute", "hour", "day"])
    rules = {"limits": some_limits(chance), "approval_above": chance.choice([None, None, 30])}
    root = History(limit=900, every=every, start="2030-03-30T22:50:00Z", **rules)
    return wander([root], chance, steps)


def wander(family, chance, steps):
    moves, weights = zip(*MOVES.items(), strict=True)
    for step in range(steps):
        now_ms = max(history.now_ms for history in family)
        now_ms += chance.choice(WAITS) if chance.random() < 0.12 else 0
        for history in family:
            history.now_ms = now_ms
        history, (move,) = chance.choice([family[0], *family]), chance.choices(moves, weights)
        with suppress(Refused):
            result = move(history, chance, f"n{step}")
            if result and result not in family:
                family.append(result)
    return family


def some_limit(chance, name):
    counts = chance.choice(["amount", "amount", "calls"])
    return limit(
        name,
        chance.choice([100, 250, 600] if counts == "amount" else [1, 2, 6]),
        chance.choice([None, "minute", "hour", "day", "week", "month"]),
        chance.choice(ZONES),
        counts,
        chance.choice(["enforce", "enforce", "watch"]),
        per=chance.choice([None, "customer", "customer", "agent", "resource", "request"]),
        resources=chance.choice([None, None, ("llm:*",)]),
    )


def some_limits(chance):
    return tuple(some_limit(chance, name) for name in "abcd"[: chance.randint(0, 4)])


def some_labels(chance):
    return {"customer": chance.choice(MEMBERS["customer"])} if chance.random() < 0.85 else {}


def some_operation(history, chance):
    keys = [key for key, operation in history.operations.items() if operation]
    if not keys:
        raise Refused
    return chance.choice(keys[-6:])


def ask(history, chance, key):
    resource, agent = chance.choice(MEMBERS["resource"]), chance.choice(MEMBERS["agent"])
    amount, waits = chance.choice([1, 30, 30, 100]), chance.random() < 0.8
    history.ask(key, amount, resource, agent, waits, **some_labels(chance))


def review(history, chance, _):
    waiting = [key for key, each in history.operations.items() if each and each.awaiting]
    for key in waiting[-2:]:
        history.time_out(key).review(key, chance.choice(["approve", "approve", "reject"]))


def observe(history, chance, _):
    effect, amount = chance.choice(
        [("none", None), ("unknown", None), *(("occurred", n) for n in (None, 0, 20, 100, 400))]
    )
    history.observe(some_operation(history, chance), effect, amount)


def claim(history, chance, _):
    history.claim(some_operation(history, chance))


def refund(history, chance, key):
    history.refund(some_operation(history, chance), chance.choice([5, 20, 100]), key)


def delegate(history, chance, name):
    return history.delegate(name, 80, some_limits(chance)[:1], **some_labels(chance))


def set_member_limit(history, chance, _):
    for each in history.budget.terms.limits:
        if each.per in MEMBERS and chance.random() < 0.5:
            amount = chance.choice([None, 0, 3, 500])
            history.set_member_limit(each.name, chance.choice(MEMBERS[each.per]), amount)


def change_limits(history, chance, _):
    limits = list(history.budget.terms.limits)
    chance.shuffle(limits)
    if not limits:
        history.change(limits=some_limits(chance))
        return
    *kept, last = limits
    edit = chance.choice([{"amount": 0}, {"amount": 300}, {"mode": Mode.WATCH}, {"resources": ()}])
    if chance.random() < 0.5:
        history.change(limits=(*kept, replace(last, **edit)))
    else:
        history.change(limits=tuple(kept)).change(limits=(*kept, last))


def freeze_for_a_while(history, chance, key):
    history.change(status=Status.FROZEN)
    ask(history, chance, key)
    if history.parent and chance.random() < 0.5:
        history.close()
    history.change(status=Status.ACTIVE)


def close(history, *_):
    if history.parent:
        history.close()


MOVES = {
    ask: 30,
    observe: 30,
    claim: 8,
    review: 6,
    refund: 6,
    delegate: 5,
    set_member_limit: 3,
    change_limits: 3,
    freeze_for_a_while: 2,
    close: 2,
}
