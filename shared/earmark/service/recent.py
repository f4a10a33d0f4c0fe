"""Keys and upstreams that were read a moment ago, so that most requests need no read for them."""

from collections.abc import Callable

from earmark.service.runtime import Clock

# Under the 5 seconds within which a revocation or a change must take effect.
_FRESH_MS = 4000
_MOST_KEPT = 10_000


class Recent[Value]:
    """A short-lived cache.

    What `read` does not find is not remembered, so something new is seen at once.
    """

    def __init__(self, clock: Clock, read: Callable[[str], Value]) -> None:
        self._clock, self._read = clock, read
        self._kept: dict[str, tuple[Value, int]] = {}

    def get(self, name: str) -> Value:
        now_ms = self._clock.now_ms()
        if (kept := self._kept.get(name)) and 0 <= now_ms - kept[1] < _FRESH_MS:
            return kept[0]
        value = self._read(name)
        if value is None:
            self._kept.pop(name, None)
            return value
        if len(self._kept) >= _MOST_KEPT:
            self._kept.clear()
        self._kept[name] = value, now_ms
        return value
