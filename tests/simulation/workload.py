"""One short run: a few callers doing everything at once to one family of budgets, with faults."""

from datetime import UTC, datetime
from functools import partial
from itertools import count
from random import Random

from tests.simulation import history
from tests.simulation.callers import Callers
from tests.simulation.world import World

ROOT = "team"
UNIT = "GBP"
STEPS = 48
_AGENTS = ("ada", "bo")
_RESOURCES = ("tool:search", "tool:mail", "model:small")
# A run starts just before one of these ends of a period.
_BOUNDARIES = (
    ("day", "Asia/Tokyo", "2030-03-01T15:00Z"),
    ("hour", "Asia/Kathmandu", "2030-06-01T07:15Z"),
    ("hour", "America/New_York", "2030-11-03T06:00Z"),
    ("day", "Europe/London", "2030-03-31T00:00Z"),
    ("week", "Europe/Berlin", "2030-10-20T22:00Z"),
    ("month", "UTC", "2032-02-01T00:00Z"),
)
# Each run scales these, so that some runs are mostly about one thing.
_WEIGHTS = {
    "authorize": 10,
    "resend": 3,
    "alter": 1,
    "observe": 10,
    "claim": 2,
    "change": 2.5,
    "delegate": 3,
    "close": 1.5,
    "refund": 2,
    "check": 1,
    "read": 0.5,
    "sweep": 0.3,
}
_SWEEP_PAUSE_MS = 60_000


def simulate(seed):
    """The history of the run that `seed` names."""
    setting = Random(f"setting {seed}")
    every, zone, boundary = setting.choice(_BOUNDARIES)
    epoch_ms = int(datetime.fromisoformat(boundary).timestamp() * 1000) - setting.randint(100, 1500)
    period = setting.choice((None, {"every": every, "timeZone": zone}))
    world = World(seed, epoch_ms)
    workload = Workload(world)

    world.run(partial(workload.create, period))
    world.faults.start()
    callers = setting.choice((2, 3, 4, 6, 9, 12))
    world.run(*[partial(workload.act, STEPS // callers)] * callers)
    world.faults.stop()
    for _ in range(2):
        world.run(partial(world.scheduler.sleep, _SWEEP_PAUSE_MS))
        world.run(world.sweep)
    return history.record(world, workload.callers.calls)


def _succeeded(call):
    return call.outcome == "answered" and call.answer.get("decision") != "deny"


class Workload:
    def __init__(self, world):
        self.callers = Callers(world)
        self._world, self._random, self._call = world, world.random, self.callers.call
        self._numbers = count(1)
        self._budgets = [ROOT]
        self._weights = [w * self._random.choice((0.2, 1, 1, 2.5)) for w in _WEIGHTS.values()]
        self._thinking_ms = self._random.choice((2, 30, 100, 300))

    def create(self, period):
        limit = self._random.choice((100, 300, 1000))
        self._call("create", ROOT, "admin", unit=UNIT, limit=limit, period=period, **self._rules())
        for _ in range(self._random.choice((0, 0, 1, 2, 4))):
            self._delegate()
        self._authorize()

    def act(self, steps):
        for action in self._random.choices(list(_WEIGHTS), self._weights, k=steps):
            self._world.scheduler.sleep(self._random.expovariate(1 / self._thinking_ms))
            call = getattr(self, f"_{action}")()
            if call and call.outcome in ("unknown", "killed") and self._chance(0.5):
                self._again(call)

    def _chance(self, chance):
        return self._random.random() < chance

    def _name(self, prefix):
        return f"{prefix}{next(self._numbers)}"

    def _budget(self):
        return self._random.choice((*self._budgets, self._budgets[-1]))

    def _earlier(self, *kinds):
        """One of the latest calls of these kinds, answered yet or not."""
        calls = [call for call in self.callers.calls if call.kind in kinds]
        if self._chance(0.6):
            calls = [call for call in calls if _succeeded(call)] or calls
        return self._random.choice(calls[-self._random.choice((1, 3, 12)) :]) if calls else None

    def _again(self, call, by=None, **altered):
        # The journal names the admin, so a name for each call shows whose change an entry is.
        by = self._name("admin") if call.kind in ("change", "refund") else by or call.by
        again = self._call(call.kind, call.budget, by, **call.asked | altered)
        return self._learn(again)

    def _learn(self, call):
        if call.kind == "delegate" and call.answer.get("decision") == "permit":
            self._budgets.append(f"{call.budget}.{call.asked['name']}")
        return call

    def _rules(self, chance=0.12):
        now_ms = self._world.epoch_ms + int(self._world.scheduler.now_ms)
        soon = datetime.fromtimestamp((now_ms + self._random.randint(0, 2500)) / 1000, UTC)
        rules = {
            "maxAmount": self._random.randint(10, 50),
            "allowedResources": self._random.choice(([], ["tool:*"], ["tool:mail", "model:*"])),
            "expiresAt": soon.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        }
        return {name: value for name, value in rules.items() if self._chance(chance)}

    def _purchase(self):
        return {
            "operationKey": self._name("op"),
            "amount": self._random.choice((10, 25, 50, self._random.randint(1, 60))),
            "unit": UNIT,
            "action": "call",
            "resource": self._random.choice(_RESOURCES),
        }

    def _authorize(self):
        agent = self._random.choice(_AGENTS)
        return self._call("authorize", self._budget(), agent, **self._purchase())

    def _check(self):
        return self._call("check", self._budget(), _AGENTS[0], **self._purchase())

    def _resend(self):
        return self._again(self._earlier("authorize", "delegate", "observe", "refund"))

    def _alter(self):
        call = self._earlier("authorize", "delegate", "refund")
        amount = "limit" if call.kind == "delegate" else "amount"
        if call.kind != "refund" and self._chance(0.4):
            return self._again(call, by="cy")
        return self._again(call, **{amount: call.asked[amount] + 1})

    def _target(self):
        kinds = ("authorize", "delegate") if self._chance(0.15) else ("authorize", "claim")
        call = self._earlier(*kinds)
        return call.budget, {"operationKey": call.asked["operationKey"]}

    def _observe(self):
        budget, asked = self._target()
        (asked["effect"],) = self._random.choices(("occurred", "none", "unknown"), (6, 3, 1))
        asked["evidence"] = {"note": self._name("n")}
        if asked["effect"] == "occurred" and self._chance(0.7):
            asked |= {"amount": self._random.choice((0, 5, 10, 25, 70, 200)), "unit": UNIT}
        if self._chance(0.3):
            asked["claimKey"] = self._random.choice("xy")
        by = self._random.choice(("tool", "tool", "meter", "admin", _AGENTS[0]))
        return self._call("observe", budget, by, **asked)

    def _claim(self):
        budget, asked = self._target()
        return self._call("claim", budget, "tool", **asked, claimKey=self._random.choice("xy"))

    def _refund(self):
        spent = [c for c in self.callers.calls if c.asked.get("effect") == "occurred"]
        # The earliest are the likeliest to have been settled.
        spent = list(filter(_succeeded, spent))[:3]
        call = self._random.choice(spent) if spent else self._earlier("authorize")
        return self._call(
            "refund",
            call.budget,
            self._name("admin"),
            operationKey=call.asked["operationKey"],
            refundKey=self._name("refund"),
            amount=self._random.choice((1, 5, 10, 25)),
            unit=UNIT,
            reason="returned",
        )

    def _change(self):
        asked = self._random.choice(
            (
                {"limit": self._random.choice((0, 50, 100, 300, 1000))},
                {"limit": self._random.randint(40, 400)},
                {"status": "frozen"},
                {"status": "active"},
                {
                    "status": "active",
                    "maxAmount": None,
                    "allowedResources": None,
                    "expiresAt": None,
                },
                self._rules(0.5) or {"status": "active"},
            )
        )
        return self._call("change", self._budget(), self._name("admin"), **asked)

    def _delegate(self):
        parent = self._budget()
        call = self._call(
            "delegate",
            parent,
            self._random.choice(_AGENTS),
            operationKey=self._name("op"),
            name=self._random.choice("abcd"),
            limit=self._random.randint(20, 120) // (1 + parent.count(".")),
            **self._rules(0.2),
        )
        return self._learn(call)

    def _close(self):
        if (budget := self._budget()) != ROOT or self._chance(0.15):
            return self._call("close", budget, self._random.choice(("admin", "admin", *_AGENTS)))
        return None

    def _read(self):
        return self._call("read", self._budget(), "admin")

    def _sweep(self):
        self._world.sweep()
