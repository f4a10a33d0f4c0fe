"""What a run leaves for the checker: plain data, taken from the callers and the raw items."""

import json
import zlib
from collections import defaultdict
from dataclasses import dataclass, field


@dataclass
class Call:
    """Times are the simulator's own, which no skew touches.

    `outcome` is "answered", "unknown" (a 503), "killed", or the code of a refusal.
    """

    kind: str
    budget: str
    by: str
    asked: dict
    began_ms: float
    ended_ms: float = float("inf")
    outcome: str = "killed"
    answer: dict = field(default_factory=dict)
    writes: int = 0
    skew_ms: float = 0


@dataclass
class History:
    """Each of the dicts is by budget id."""

    epoch_ms: int
    ended_ms: float
    calls: list
    faults: dict
    # Every entry that was ever written, in the order of the journal's keys.
    journals: dict = field(default_factory=lambda: defaultdict(list))
    # Every version of the head, as (when it became readable, its document).
    heads: dict = field(default_factory=lambda: defaultdict(list))
    # The last version of each operation's document, by key.
    operations: dict = field(default_factory=lambda: defaultdict(dict))
    # When each operation could first be read, by key.
    decided_ms: dict = field(default_factory=lambda: defaultdict(dict))
    # The operation keys in each index, by the index's name.
    indexed: dict = field(default_factory=lambda: defaultdict(lambda: defaultdict(set)))


def record(world, calls):
    history = History(world.epoch_ms, world.scheduler.now_ms, calls, dict(world.faults.injected))
    for (pk, _), versions in sorted(world.ledger.versions.items()):
        match pk.split("#"):
            case "JOURNAL", budget:
                for version in versions:
                    entries = zlib.decompress(version.item["entries"]["B"])
                    history.journals[budget] += entries.split(b"\n")
            case "BUDGET", budget:
                history.heads[budget] = [(v.at_ms, _document(v)) for v in versions]
            case "OP", budget, key:
                history.operations[budget][key] = _document(versions[-1])
                history.decided_ms[budget][key] = versions[0].at_ms
    for name in world.ledger.indexes:
        for entry in world.ledger.index_entries(name):
            _, budget, key = entry["pk"]["S"].split("#")
            history.indexed[budget][name].add(key)
    return history


def _document(version):
    return json.loads(version.item["doc"]["S"])
