"""How long things take, and how much DynamoDB lets through."""

from collections import Counter
from math import ceil

# Medians.
READ_MS = 4
WRITE_MS = 6
TRANSACTION_MS = 24.6
TRANSACTION_ITEM_MS = 0.34
HTTP_MS = 10
REPLICA_LAG_MS = 10

SDK_ITEM_MS = 0.05
SIGMA = 0.35
STALL_CHANCE = 0.015
STALL_FACTOR = (2, 8)
LOCKED_SHARE = 0.45
# One of an item's three replicas need not have a write that has been acknowledged.
STALE_CHANCE = 1 / 3
STREAM_POLL_MS = 250

PARTITION_UNITS = {"read": 3000, "write": 1000}
NEW_TABLE_UNITS = {"read": 12_000, "write": 4000}

MAX_ITEM_BYTES = 400 * 1024
MAX_TRANSACTION_BYTES = 4 * 1024 * 1024
MAX_PAGE_BYTES = 1024 * 1024
MAX_ITEMS = 100


def latency_ms(random, median_ms):
    stall = random.uniform(*STALL_FACTOR) if random.random() < STALL_CHANCE else 1
    return median_ms * stall * random.lognormvariate(0, SIGMA)


def size_bytes(item):
    size = 0
    for name, attribute in item.items():
        ((kind, value),) = attribute.items()
        size += len(name)
        size += (
            len(value) // 2 + 2 if kind == "N" else len(value.encode() if kind == "S" else value)
        )
    return size


def write_units(size):
    return max(1, ceil(size / 1024))


def read_units(size, consistent):
    return max(1, ceil(size / 4096)) * (1 if consistent else 0.5)


class Capacity:
    """A token bucket for each partition key and, until they are warmed, each table and index.

    A charge is (table or index, partition key, units). A bucket holds one second's worth.
    """

    def __init__(self, scheduler, warmed):
        self.billed = Counter()
        self.throttled = 0
        self._scheduler, self._warmed = scheduler, warmed
        self._empty_at_ms = {}

    def admits(self, kind, charges):
        now_ms = self._scheduler.now_ms
        for bucket, _, _ in self._buckets(kind, charges):
            if self._empty_at_ms.get(bucket, now_ms) > now_ms:
                self.throttled += 1
                return False
        return True

    def bill(self, kind, charges):
        full_ms = self._scheduler.now_ms - 1000
        for bucket, rate, units in self._buckets(kind, charges):
            since_ms = max(full_ms, self._empty_at_ms.get(bucket, full_ms))
            self._empty_at_ms[bucket] = since_ms + 1000 * units / rate
        for _, _, units in charges:
            self.billed[kind] += units

    def _buckets(self, kind, charges):
        for table, partition, units in charges:
            yield (kind, table, partition), PARTITION_UNITS[kind], units
            if not self._warmed:
                yield (kind, table), NEW_TABLE_UNITS[kind], units
