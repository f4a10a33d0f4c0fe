"""What the service runs on. Time, chance and threads are injected, for a simulator to replace."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from random import Random, SystemRandom
from typing import Any

from earmark.definitions import Code
from earmark.ledger.outcomes import Refusal
from earmark.store.connection import Store, Transient

REQUEST_DEADLINE_MS = 5000
_FIRST_BACKOFF_MS = 10
_LONGEST_BACKOFF_MS = 400


class Clock:
    """The real time, in milliseconds."""

    def now_ms(self) -> int:
        return time.time_ns() // 1_000_000

    def sleep_ms(self, duration_ms: float) -> None:
        time.sleep(duration_ms / 1000)


class Threads:
    """Runs jobs side by side, in real threads."""

    def map[Value, Result](
        self, work: Callable[[Value], Result], values: Sequence[Value], most: int
    ) -> list[Result]:
        """Do the work for every value, at `most` so many at once."""
        if len(values) < 2:
            return [work(value) for value in values]
        with ThreadPoolExecutor(most) as pool:
            return list(pool.map(work, values))

    def all[Result](self, jobs: Sequence[Callable[[], Result]]) -> list[Result]:
        """Do every job, side by side."""
        return self.map(lambda job: job(), jobs, len(jobs))

    def both[Value, Result](
        self, one: Callable[[], Value], other: Callable[[], Result]
    ) -> tuple[Value, Result]:
        jobs: list[Callable[[], Any]] = [one, other]
        first, second = self.all(jobs)
        return first, second


class RefusalError(Exception):
    """Carries a `Refusal` from where it was met up to the API, which answers with it."""

    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal.detail)
        self.refusal = refusal


def accepted[Value](result: Value | Refusal) -> Value:
    if isinstance(result, Refusal):
        raise RefusalError(result)
    return result


def unknown_budget(budget_id: str) -> RefusalError:
    detail = f"There is no budget '{budget_id}'. Nothing was changed. Check its id, or create it."
    return RefusalError(Refusal(Code.NOT_FOUND, detail))


@dataclass(frozen=True)
class Service:
    """What every service function is given: the store, and its time, chance and threads."""

    store: Store
    clock: Clock = field(default_factory=Clock)
    # Keeps no state, so processes that were forked or restored from one snapshot still differ.
    random: Random = field(default_factory=SystemRandom)
    threads: Threads = field(default_factory=Threads)
    # What each budget's limits were `per` when it was last read. It only saves a round trip.
    limits_per: dict[str, set[str]] = field(default_factory=dict)

    def nonce(self) -> str:
        return f"{self.random.getrandbits(64):016x}"

    def deadline(self) -> Deadline:
        return Deadline(self, self.clock.now_ms() + REQUEST_DEADLINE_MS)

    def retry[Value](self, attempt: Callable[[], Value]) -> Value:
        return self.deadline().retry(attempt)


@dataclass(frozen=True)
class Deadline:
    """The moment by which a request has to be answered."""

    service: Service
    at_ms: int

    @property
    def remaining_ms(self) -> int:
        return self.at_ms - self.service.clock.now_ms()

    def retry[Value](self, attempt: Callable[[], Value]) -> Value:
        """Repeat `attempt` through passing faults. It must cope with its own earlier writes."""
        ceiling_ms = _FIRST_BACKOFF_MS
        while True:
            try:
                return attempt()
            except Transient:
                pause_ms = self.service.random.uniform(0, ceiling_ms)
                if pause_ms >= self.remaining_ms:
                    raise
            self.service.clock.sleep_ms(pause_ms)
            ceiling_ms = min(2 * ceiling_ms, _LONGEST_BACKOFF_MS)
