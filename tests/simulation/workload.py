"""What agents, observers and admins do in a run. They know only what they have been answered."""

from functools import partial
from itertools import count

from tests.simulation.callers import Callers
from tests.simulation.choices import CUSTOMERS, RESOURCES, RUNS, UNIT, Choices
from tests.simulation.history import Key
from tests.simulation.themes import WEIGHTS

ROOT = "team"
_ADA = Key("ada", ("agent",))
_TIED_TO_A_CUSTOMER = Key("bo", ("agent",), {"customer": CUSTOMERS[0]})
_REPORTS_ON_ITSELF = Key("cy", ("agent", "observer"))
_AGENTS = (_ADA, _TIED_TO_A_CUSTOMER, _REPORTS_ON_ITSELF)
_TOOL, _METER = Key("tool", ("observer",)), Key("meter", ("observer",))
_ADMIN = Key("admin", ("admin",))
# The last has the name of an agent.
_REVIEWERS = (Key("ann", ("approver",)), Key("joe", ("approver",)), Key("ada", ("approver",)))
_LIMIT_FIELDS = ("name", "limit", "period", "per", "counts", "resources", "mode")


class Workload:
    def __init__(self, world, theme, periods):
        self.callers = Callers(world)
        self._world, self._random, self._theme = world, world.random, theme
        self._periods, self._choices = periods, Choices(world, periods)
        self._chance, self._pick = self._choices.chance, world.random.choice
        self._numbers = count(1)
        # The latest answer that showed each budget, and the key that each sub-budget came with.
        self._budgets, self._delegated_keys = {}, {}
        self._weights = [
            weight
            * theme.favours.get(action, 1)
            * self._pick((0.3, 1, 1, 2))
            * (action != "review" or theme.approvals)
            for action, weight in WEIGHTS.items()
        ]
        self._thinking_ms = self._pick((2, 30, 100, 300))

    def create(self):
        asked = self._choices.rules(0.07)
        asked |= self._choices.limits(self._pick(self._theme.named_limits))
        period = self._periods.get(self._pick(self._theme.periods))
        limit = self._pick((100, 200, 300, 1000))
        asked |= self._approval_above(0.8)
        self._call("create", ROOT, _ADMIN, unit=UNIT, limit=limit, period=period, **asked)
        for _ in range(self._pick(self._theme.delegations)):
            self._delegate()
        self._authorize()

    def _approval_above(self, chance):
        wanted = self._theme.approvals and self._chance(chance)
        return {"approvalAbove": self._pick((5, 15, 30))} if wanted else {}

    def steps(self, number):
        return self._random.choices(list(WEIGHTS), self._weights, k=number)

    def act(self, steps):
        for action in steps:
            self._world.scheduler.sleep(self._random.expovariate(1 / self._thinking_ms))
            call = getattr(self, f"_{action}")()
            if call and call.outcome in ("unknown", "killed") and self._chance(0.5):
                self._again(call)
            elif call and call.outcome == "no_room" and self._chance(0.5):
                self._make_do(call)

    def _call(self, kind, budget, key, **asked):
        call = self.callers.call(kind, budget, key, **asked)
        if kind == "delegate" and call.succeeded:
            child, issued = call.answer["subBudget"], call.answer["key"]
            self._budgets[child["id"]] = child
            roles, labels = tuple(issued["roles"]), issued["labels"]
            self._delegated_keys[child["id"]] = Key(issued["name"], roles, labels, issued["budget"])
        elif "limitDigest" in call.answer:
            self._budgets[budget] = call.answer
        return call

    def _name(self, prefix):
        return f"{prefix}{next(self._numbers)}"

    def _new_admin(self):
        """The journal names the admin, so a name for each call shows whose change an entry is."""
        return _ADMIN._replace(name=self._name("admin"))

    def _budget(self):
        known = list(self._budgets)
        return self._pick((ROOT, *known, known[-1]))

    def _agent(self, budget):
        if budget in self._delegated_keys and self._chance(0.75):
            return self._delegated_keys[budget]
        return self._pick(_AGENTS)

    def _earlier(self, *kinds):
        """A call of one of these kinds, answered yet or not. The latest are the likeliest."""
        calls = [call for call in self.callers.calls if call.kind in kinds]
        if self._chance(0.75):
            calls = [c for c in calls if c.succeeded or c.outcome == "awaiting_approval"] or calls
        return self._pick(calls[-self._pick((1, 3, 6, 30)) :])

    def _again(self, call, key=None, **altered):
        if call.kind in ("change", "refund", "set_member", "set_members"):
            key = self._new_admin()
        return self._call(call.kind, call.budget, key or call.key, **call.asked | altered)

    # Asking.

    def _labels(self, budget, key):
        return self._choices.labels(key.labels | self._budgets[budget]["labels"])

    def _request(self, kind, budget, key, **asked):
        if kind != "check" and self._chance(0.2):
            asked["tentative"] = True
        if kind != "delegate" and self._theme.approvals and self._chance(0.15):
            asked["awaitApproval"] = False
        asked |= self._labels(budget, key)
        return self._call(kind, budget, key, operationKey=self._name("op"), **asked)

    def _authorize(self):
        budget = self._budget()
        return self._request("authorize", budget, self._agent(budget), **self._choices.purchase())

    def _check(self):
        budget = self._budget()
        return self._request("check", budget, self._agent(budget), **self._choices.purchase())

    def _delegate(self):
        parent = self._budget()
        limits = self._budgets[parent]["limits"]
        guarded = any(x["counts"] == "calls" or x["per"] in ("resource", "request") for x in limits)
        return self._request(
            "delegate",
            parent,
            _ADMIN if self._chance(0.8 if guarded else 0.1) else self._agent(parent),
            name=self._pick("abcdef"),
            limit=self._random.randint(40, 100) // (1 + 2 * parent.count(".")),
            **self._choices.rules(0.12),
            **self._approval_above(0.3),
            **self._choices.limits(self._pick((0, 0, 0, 0, 1, 2))),
        )

    def _make_do(self, call):
        """After `no_room`, asks under the same key for what there is room for, or for a denial."""
        if call.answer["room"] and self._chance(0.6):
            amount = "limit" if call.kind == "delegate" else "amount"
            return self._again(call, **{amount: call.answer["room"]})
        return self._again(call, tentative=False)

    def _loop(self):
        """Buys the same thing again."""
        return self._again(self._earlier("authorize"), operationKey=self._name("op"))

    def _most_that_fits(self, budget, key):
        asked = self._choices.purchase() | self._labels(budget, key)
        room = self._call("check", budget, key, operationKey="any", **asked).answer.get("room")
        return asked | {"amount": room or 1}

    def _use_up(self):
        """Asks for all the room there is, in a budget and in one of its sub-budgets."""
        for budget in dict.fromkeys((self._budget(), ROOT)):
            key = self._agent(budget)
            asked = self._most_that_fits(budget, key)
            self._call("authorize", budget, key, operationKey=self._name("op"), **asked)

    def _spend_in_turn(self):
        """Holds all that there is for calls that cost little, as the gateway can."""
        budget, key = self._budget(), _REPORTS_ON_ITSELF
        asked = self._most_that_fits(budget, key)
        asked["amount"] = max(1, asked["amount"] - 2)
        for _ in range(2):
            which = {"operationKey": self._name("op")}
            how = {"afterReports": True, "awaitApproval": False} | (
                {"claimKey": "x"} if self._chance(0.5) else {}
            )
            if not self._call("authorize", budget, key, **which, **asked, **how).succeeded:
                return
            self._call("observe", budget, key, **which, effect="occurred", amount=1, unit=UNIT)

    def _resend(self):
        kinds = self._pick(
            (("authorize",), ("authorize", "delegate"), ("observe", "refund", "claim"))
        )
        known = any(call.kind in kinds for call in self.callers.calls)
        return self._again(self._earlier(*kinds if known else ("authorize",)))

    def _alter(self):
        call = self._earlier("authorize", "delegate", "refund")
        if call.kind != "refund" and self._chance(0.25):
            return self._again(call, Key("di", ("agent",), call.key.labels))
        if call.kind != "refund" and self._chance(0.35):
            return self._again(call, labels=call.asked.get("labels", {}) | {"note": "altered"})
        amount = "limit" if call.kind == "delegate" else "amount"
        return self._again(call, **{amount: call.asked[amount] + 1})

    # Claiming and reporting.

    def _target(self, *kinds):
        call = self._earlier(*kinds, *(["delegate"] if self._chance(0.1) else []))
        return call.budget, {"operationKey": call.asked["operationKey"]}

    def _observe(self):
        budget, which = self._target("authorize", *self._pick((["claim"], ["claim", "observe"])))
        key = self._pick((_TOOL, _TOOL, _METER, _METER, _ADMIN, _REPORTS_ON_ITSELF))
        report = self._choices.report() | {"evidence": {"note": self._name("n")}}
        return self._call("observe", budget, _ADA if self._chance(0.02) else key, **which, **report)

    def _claim(self):
        budget, which = self._target("authorize")
        used = {
            c.asked["operationKey"] for c in self.callers.calls if c.kind in ("claim", "observe")
        }
        permits = [c for c in self.callers.calls if c.kind == "authorize" and c.succeeded]
        unused = [permit for permit in permits if permit.asked["operationKey"] not in used]
        if unused and self._chance(0.5):
            oldest = self._pick(unused[:2])
            budget, which = oldest.budget, {"operationKey": oldest.asked["operationKey"]}
        key = self._pick((_TOOL, _TOOL, _METER))
        return self._call("claim", budget, key, **which, claimKey=self._pick("xy"))

    # Administering.

    def _refund(self):
        spent = [
            c for c in self.callers.calls if c.asked.get("effect") == "occurred" and c.succeeded
        ]
        # The latest are the least likely to have been settled.
        call = self._pick(spent[: 1 + len(spent) // 2]) if spent else self._earlier("authorize")
        return self._call(
            "refund",
            call.budget,
            self._new_admin(),
            operationKey=call.asked["operationKey"],
            refundKey=self._name("refund"),
            amount=self._pick((1, 5, 10, 25)),
            unit=UNIT,
            reason="returned",
        )

    def _review(self):
        waiting = [c for c in self.callers.calls if c.outcome == "awaiting_approval"]
        call = self._pick(waiting[-4:]) if waiting and self._chance(0.9) else None
        call = call or self._earlier("authorize")
        return self._call(
            "review",
            call.budget,
            self._pick((*_REVIEWERS, self._new_admin())),
            operationKey=call.asked["operationKey"],
            verdict=self._pick(("approve", "approve", "reject")),
            reason="looked into",
        )

    def _change(self):
        budget, asked = self._budget(), self._approval_above(0.2) or self._choices.change()
        if self._budgets[budget]["status"] == "closed" and self._chance(0.6):
            asked = {"status": self._pick(("frozen", "frozen", "active"))}
        return self._call("change", budget, self._new_admin(), **asked)

    def _change_limits(self):
        budget = ROOT if self._chance(0.6) else self._budget()
        seen = self._budgets[budget]
        limits = [{n: x[n] for n in _LIMIT_FIELDS if x[n] is not None} for x in seen["limits"]]
        asked = {"limits": self._choices.edited(limits)}
        if self._chance(0.3):
            asked["supersedes"] = seen["limitDigest"]
        return self._call("change", budget, self._new_admin(), **asked)

    def _members(self):
        """A budget, one of its limits that has members, and the members that it may have."""
        budget = ROOT if self._chance(0.7) else self._budget()
        limits = [limit for limit in self._budgets[budget]["limits"] if limit["per"]]
        digests = [
            c.answer["requestDigest"] for c in self.callers.calls if "requestDigest" in c.answer
        ]
        members = {
            "customer": CUSTOMERS,
            "run": RUNS,
            "agent": [key.name for key in _AGENTS],
            "resource": RESOURCES,
            "request": digests[-3:] or ["0" * 64],
        }
        limit = self._pick(limits) if limits else None
        return budget, limit, limit and list(dict.fromkeys(members[limit["per"]]))

    def _set_member(self):
        budget, limit, members = self._members()
        if limit is None:
            return None
        amounts = (0, None, *[self._choices.amount_of_limit(limit["counts"])] * 2)
        call = partial(self._call, budget=budget, key=self._new_admin(), name=limit["name"])
        if self._chance(0.6):
            return call("set_member", member=self._pick(members), limit=self._pick(amounts))
        chosen = [member for member in members if self._chance(0.7)] or members
        return call(
            "set_members", members=[{"member": m, "limit": self._pick(amounts)} for m in chosen]
        )

    def _block(self):
        """Sets a limit to 0 above a sub-budget, asks in that, and raises the limit again."""
        if (child := self._budget()) == ROOT:
            return self._delegate()
        above, limit = self._pick((ROOT, child.rpartition(".")[0])), self._pick((100, 300, 1000))
        self._call("change", above, self._new_admin(), limit=0)
        self._request("authorize", child, self._agent(child), **self._choices.purchase())
        return self._call("change", above, self._new_admin(), limit=limit)

    def _read_balance(self):
        budget, limit, members = self._members()
        asked = limit and {"name": limit["name"], "member": self._pick(members)}
        return asked and self._call("balance", budget, _ADMIN, **asked)

    def _close(self):
        if (budget := self._budget()) != ROOT or self._chance(0.06):
            return self._call("close", budget, self._pick((_ADMIN, _ADMIN, _ADMIN, *_AGENTS)))
        return None

    def _read(self):
        return self._call("read", self._budget(), _ADMIN)

    def _sweep(self):
        self._world.sweep()
