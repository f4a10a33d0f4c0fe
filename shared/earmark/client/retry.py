"""How often to try, and how long to wait in between."""

from dataclasses import dataclass
from datetime import UTC, datetime
from random import SystemRandom

from earmark.client.clock import http_date
from earmark.client.errors import InvalidInput

# Forked or seeded processes must not all wait the same time.
_random = SystemRandom()


@dataclass(frozen=True)
class Retry:
    """Times are in seconds. No new attempt starts later than `deadline` after the first."""

    attempts: int = 5
    first_wait: float = 0.2
    longest_wait: float = 2.0
    deadline: float = 30.0

    def __post_init__(self) -> None:
        if self.attempts < 1 or min(self.first_wait, self.longest_wait, self.deadline) < 0:
            raise InvalidInput("Retry needs at least 1 attempt, and no negative times.")

    def wait(self, attempts_made: int, elapsed: float, retry_after: str | None) -> float | None:
        """Seconds until the next attempt, or None to give up."""
        ceiling = min(self.longest_wait, self.first_wait * 2 ** min(attempts_made - 1, 32))
        wait = _seconds(retry_after) + _random.uniform(ceiling / 2, ceiling)
        return wait if attempts_made < self.attempts and elapsed + wait <= self.deadline else None


def _seconds(retry_after: str | None) -> float:
    if retry_after is None:
        return 0
    if retry_after.isdecimal():
        return float(retry_after)
    moment = http_date(retry_after)
    return max(0, (moment - datetime.now(UTC)).total_seconds()) if moment else 0
