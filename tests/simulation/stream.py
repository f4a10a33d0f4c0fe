"""The ledger table's stream and its consumers, wired as the template wires them."""

from zlib import crc32

from earmark.service.settlements import settle_all
from earmark.store import layout
from earmark.store.connection import Transient
from tests.simulation import model
from tests.simulation.process import Killed, Process

# How long a function that the template gives a minute goes on starting new work.
WORKING_MS = 45_000


class Stream:
    def __init__(self, world, mapping, wanted_attributes):
        self._world, self._mapping, self._wanted = world, mapping, wanted_attributes
        self._queues = [[] for _ in range(mapping["ParallelizationFactor"])]
        self._consuming = set()

    def written(self, item):
        faults = self._world.faults
        if not self._wanted <= item.keys() or faults.strikes("record lost"):
            return
        for _ in range(1 + faults.strikes("record repeated")):
            if faults.strikes("record delayed"):
                delay_ms = faults.duration_ms(10_000)
                self._world.scheduler.spawn(self._arrive, item["pk"]["S"], after_ms=delay_ms)
            else:
                self._arrive(item["pk"]["S"])

    def _arrive(self, pk):
        world, consumer = self._world, crc32(pk.encode()) % len(self._queues)
        queue = self._queues[consumer]
        overtakes = queue and world.faults.strikes("record reordered")
        position = world.random.randrange(len(queue)) if overtakes else len(queue)
        queue.insert(position, layout.operation_named_by(pk))
        if consumer not in self._consuming:
            self._consuming.add(consumer)
            next_poll_ms = world.random.uniform(0, model.STREAM_POLL_MS)
            world.scheduler.spawn(self._consume, consumer, after_ms=next_poll_ms)

    def _consume(self, consumer):
        queue, size = self._queues[consumer], self._mapping["BatchSize"]
        while batch := queue[:size]:
            del queue[:size]
            for _ in range(1 + self._mapping["MaximumRetryAttempts"]):
                batch = batch and self._invoke(batch)
        self._consuming.remove(consumer)

    def _invoke(self, batch):
        """Returns the records that Lambda delivers again."""
        self._world.travel(model.HTTP_MS)
        process = Process(self._world)
        try:
            failures = settle_all(process.service, batch, process.now_ms() + WORKING_MS)
        except Killed:
            return batch
        failed = (at for at, op in enumerate(batch) if isinstance(failures.get(op), Transient))
        return batch[next(failed, len(batch)) :]
