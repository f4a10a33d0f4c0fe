"""A bounded map for what earlier calls have shown."""

from collections import OrderedDict
from collections.abc import Hashable


class Memory[K: Hashable, V]:
    """Forgets the entry written longest ago when it is full. Threads can share it."""

    def __init__(self, size: int = 10_000) -> None:
        self._size = size
        self._entries: OrderedDict[K, V] = OrderedDict()

    def get(self, key: K) -> V | None:
        return self._entries.get(key)

    def pop(self, key: K) -> V | None:
        return self._entries.pop(key, None)

    def put(self, key: K, value: V) -> None:
        self._entries.pop(key, None)
        self._entries[key] = value
        if len(self._entries) > self._size:
            self._entries.popitem(last=False)
