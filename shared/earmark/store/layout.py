"""Where each thing lives in the two tables.

The head, each operation, each member and the journal have partition keys of their own, because
one key takes only 1,000 write units a second.
"""

from typing import Any, NamedTuple
from zlib import crc32

from earmark.digest import digest_bytes

Item = dict[str, Any]

# Sparse indexes of the ledger table. An operation is in one only while it has the index's key.
HOLDS_INDEX = "holds"
# The holds that fund sub-budgets or await approval. The sweep need not read them.
LONG_HOLDS_INDEX = "longHolds"
FLAGGED_INDEX = "flagged"
PENDING_INDEX = "pending"

# A throttled index throttles its table, so one budget's holds are spread over several keys.
INDEX_SHARDS = 4

BUDGET_DIRECTORY = "BUDGETS"
KEY_DIRECTORY = "KEYS"
APPROVAL_DIRECTORY = "APPROVALS"


class Address(NamedTuple):
    """An item's partition key and sort key."""

    pk: str
    sk: str

    @classmethod
    def of(cls, item: Item) -> Address:
        return cls(item["pk"]["S"], item["sk"]["S"])

    @property
    def key(self) -> Item:
        return {"pk": {"S": self.pk}, "sk": {"S": self.sk}}


def head(budget_id: str) -> Address:
    return Address(f"BUDGET#{budget_id}", "HEAD")


def operation(budget_id: str, operation_key: str) -> Address:
    return Address(f"OP#{budget_id}#{operation_key}", "OP")


def operation_named_by(pk: str) -> tuple[str, str]:
    _, budget_id, operation_key = pk.split("#")
    return budget_id, operation_key


def member(budget_id: str, per: str, value: str) -> Address:
    return Address(f"MEMBER#{budget_id}#{per}#{digest_bytes(value.encode())}", "MEMBER")


def own_limit(budget_id: str, limit_id: str, member: str) -> Address:
    return Address(f"OWN#{budget_id}#{limit_id}", digest_bytes(member.encode()))


REMINDER_PARTITIONS = [f"DUE#{shard}" for shard in range(INDEX_SHARDS)]


def reminder(budget_id: str, due_ms: int, revision: int, operation_key: str) -> Address:
    partition = REMINDER_PARTITIONS[crc32(budget_id.encode()) % INDEX_SHARDS]
    return Address(partition, f"{due_ms:016d}#{budget_id}#{revision}#{operation_key}".rstrip("#"))


def approval(budget_id: str, operation_key: str) -> Address:
    """With the dot, a budget's approvals and its sub-budgets' have one prefix, and no others'."""
    return Address(APPROVAL_DIRECTORY, f"{budget_id}.#{operation_key}")


def approval_named_by(sk: str) -> tuple[str, str]:
    budget_id, _, operation_key = sk.partition(".#")
    return budget_id, operation_key


def journal(budget_id: str, last_revision: int) -> Address:
    """One item holds all the entries of one commit, and sorts by the last of them."""
    return Address(f"JOURNAL#{budget_id}", f"{last_revision:016d}")


def key(key_id: str) -> Address:
    return Address(f"KEY#{key_id}", "KEY")


def index_partition(budget_id: str, operation_key: str) -> str:
    return index_partitions(budget_id)[crc32(operation_key.encode()) % INDEX_SHARDS]


def index_partitions(budget_id: str) -> list[str]:
    return [f"{budget_id}#{shard}" for shard in range(INDEX_SHARDS)]


# The inbox table. Losing all of it costs some retries and a repeated alert, and no money.

BOOKMARKS = Address("SWEEP", "BOOKMARKS")


def lease(budget_id: str) -> Address:
    return Address(f"LEASE#{budget_id}", "LEASE")


def inbox_partition(budget_id: str, shard: int) -> str:
    return f"INBOX#{budget_id}#{shard}"


def sent_alert(alert_id: str) -> Address:
    return Address(f"ALERT#{alert_id}", "SENT")
