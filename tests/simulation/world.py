"""Everything in one run. All chance comes from one seed, and all time from one scheduler."""

from base64 import urlsafe_b64encode
from contextlib import suppress
from functools import cache
from json import loads
from random import Random
from unittest.mock import patch

from earmark.local.template import Template
from earmark.service import sweeps
from earmark.store.connection import StoreError
from tests.simulation import cpu, model
from tests.simulation.dynamodb import DynamoDB
from tests.simulation.faults import Faults
from tests.simulation.process import LEDGER, Killed, Process
from tests.simulation.scheduler import Scheduler
from tests.simulation.stream import WORKING_MS, Stream

NEW_YEAR_2030_MS = 1_893_456_000_000
_LONGEST_PHASE_MS = 900_000


@cache
def _deployed():
    template = Template()
    mapping = template.resources("AWS::Lambda::EventSourceMapping")["SettleStream"]
    (only_filter,) = mapping["FilterCriteria"]["Filters"]
    attributes = loads(only_filter["Pattern"])["dynamodb"]["NewImage"].keys()
    return template.resources("AWS::DynamoDB::Table"), mapping, attributes


class World:
    def __init__(self, seed, epoch_ms=NEW_YEAR_2030_MS, warmed=False):
        tables, mapping, attributes = _deployed()
        self.epoch_ms = epoch_ms
        self.greatest_skew_ms = 0
        self.last_sweep_ms = 0
        # What a function that is warm remembers from its earlier invocations.
        self.limits_per = {}
        self.random = Random(seed)
        self.scheduler = Scheduler()
        self.faults = Faults(self.random)
        self.dynamodb = DynamoDB(self.scheduler, self.random, self.faults, tables, warmed)
        self.ledger = self.dynamodb.tables[LEDGER]
        self.ledger.listeners.append(Stream(self, mapping, attributes).written)

    @property
    def now_ms(self):
        """The true time, since 1970."""
        return self.epoch_ms + int(self.scheduler.now_ms)

    def run(self, *tasks):
        """Runs the tasks side by side, until they and all that they set off have ended."""
        for task in tasks:
            self.scheduler.spawn(task)
        with patch("secrets.token_urlsafe", self._token), cpu.charged():
            self.scheduler.run(_LONGEST_PHASE_MS)

    def travel(self, median_ms):
        self.scheduler.sleep(model.latency_ms(self.random, median_ms))

    def sweep(self):
        process, self.last_sweep_ms = Process(self), self.scheduler.now_ms
        with suppress(Killed, StoreError):
            # Every hold counts as old, which must free none of them.
            sweeps.sweep(process.service, 0, process.now_ms() + WORKING_MS)

    def _token(self, size):
        return urlsafe_b64encode(self.random.randbytes(size)).decode().rstrip("=")
