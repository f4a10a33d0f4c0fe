"""Where contending callers leave their commands, and the lease that says who commits them.

Safety rests on the commit's conditions alone, and never on when a lease runs out.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

from pydantic import ConfigDict, Field, TypeAdapter

from earmark.ledger.commands import Authorize, Command, Delegate, Settle
from earmark.store import layout
from earmark.store.connection import Store, Transient, Unreadable, translated_errors
from earmark.store.formats import Codec, ItemFormat, number
from earmark.store.layout import Address, Item

# A dead leader stops its budget for this long. A crowd's large commits can stall for longer.
_LEASE_MS = 400
_CROWDS_LEASE_MS = 800
_CROWD = 50
# A ticket costs 2 write units and a key takes 1,000 a second. Each shard costs a leader a query.
SHARDS = 2
MOST_DELETED_AT_ONCE = 25
_KEEP_SECONDS = 3600

# Built on first use: an uncontended function never needs it.
_COMMANDS: Codec[Command] = Codec(
    TypeAdapter(
        Annotated[Command, Field(discriminator="kind")], config=ConfigDict(defer_build=True)
    ),
    version=2,
    attributes=["expires"],
)
_LEASE_NUMBERS = ("heldUntil", "busyUntil", "crowd")
_LEASE = ItemFormat(attributes=["holder", "expires", *_LEASE_NUMBERS])


class Ticket(NamedTuple):
    """A command that waits in a budget's inbox."""

    address: Address
    command: Command

    @property
    def binds(self) -> bool:
        """Whether the command may land only while its ticket is there.

        A late change, refund or review would surprise its caller. A late decision or settlement is
        no worse than a late request, and the operation's own condition makes it happen once. Its
        ticket goes only after the commit has ended, so whoever finds it gone can read all of that.
        """
        return not isinstance(self.command, Authorize | Delegate | Settle)


class Lease(NamedTuple):
    """The right to commit for a budget's inbox, which its holder has until `until_ms`.

    Until `busy_until_ms`, a lone commit would probably lose. `crowd` is how many tickets the holder
    last saw waiting.
    """

    until_ms: int = 0
    busy_until_ms: int = 0
    crowd: int = 0

    @classmethod
    def of(cls, item: Item | None) -> Lease:
        return cls(*(int(item[name]["N"]) for name in _LEASE_NUMBERS if item and name in item))

    def held(self, now_ms: int) -> bool:
        return now_ms < self.until_ms <= _latest_credible_ms(now_ms)

    def busy(self, now_ms: int) -> bool:
        return now_ms < self.busy_until_ms <= _latest_credible_ms(now_ms)


def lease_ms(crowd: int) -> int:
    return _CROWDS_LEASE_MS if crowd > _CROWD else _LEASE_MS


def _latest_credible_ms(now_ms: int) -> int:
    # A lease written by a clock that runs far ahead must not stop everyone else.
    return now_ms + _LEASE_MS + _CROWDS_LEASE_MS


def _expiry(instant_ms: int) -> Item:
    return number(instant_ms // 1000 + _KEEP_SECONDS)


def new_ticket(budget_id: str, shard: int, due_ms: int, nonce: str, command: Command) -> Ticket:
    """Tickets are served in the order that they fall due, and not at all after that."""
    address = Address(layout.inbox_partition(budget_id, shard), f"{due_ms:016d}#{nonce}")
    return Ticket(address, command)


def post(store: Store, ticket: Ticket, now_ms: int) -> None:
    item = _COMMANDS.item(ticket.address, ticket.command, expires=_expiry(now_ms))
    store.put(store.inbox_table, item)


def withdraw(store: Store, ticket: Ticket) -> None:
    store.delete(store.inbox_table, ticket.address)


def deletion(store: Store, ticket: Ticket) -> dict[str, Any]:
    """The action that deletes a ticket, and cancels its transaction if it has been withdrawn."""
    exists = {"ConditionExpression": "attribute_exists(pk)"}
    return {"Delete": {"TableName": store.inbox_table, "Key": ticket.address.key, **exists}}


def discard(store: Store, served: Sequence[Address]) -> None:
    """Delete tickets that have been served. Any that stay are served again, to no effect."""
    requests: Any = [{"DeleteRequest": {"Key": address.key}} for address in served]
    with suppress(Transient), translated_errors():
        store.client.batch_write_item(RequestItems={store.inbox_table: requests})


def waiting(store: Store, budget_id: str, shard: int, now_ms: int, limit: int) -> list[Item]:
    values = {
        ":pk": {"S": layout.inbox_partition(budget_id, shard)},
        ":now": {"S": f"{now_ms:016d}"},
    }
    condition = "pk = :pk AND sk > :now"
    return store.query(store.inbox_table, condition, values, limit, ConsistentRead=True)[0]


def ticket_in(item: Item) -> Ticket | None:
    # During a deployment a later release may have posted it, and will serve it.
    with suppress(Unreadable):
        return Ticket(Address.of(item), _COMMANDS.value(item))
    return None


def take_lease(store: Store, budget_id: str, holder: str, lease: Lease, now_ms: int) -> None:
    store.put(
        store.inbox_table,
        _lease_item(budget_id, holder, lease),
        ConditionExpression="attribute_not_exists(pk) OR heldUntil <= :now OR heldUntil > :latest",
        ExpressionAttributeValues={
            ":now": number(now_ms),
            ":latest": number(_latest_credible_ms(now_ms)),
        },
    )


def renewal(store: Store, budget_id: str, holder: str, lease: Lease) -> dict[str, Any]:
    """The action that extends a lease, and cancels its transaction if another has taken that."""
    item = _lease_item(budget_id, holder, lease)
    return {"Put": {"TableName": store.inbox_table, "Item": item, **_held_by(holder)}}


def release_lease(store: Store, budget_id: str, holder: str, lease: Lease) -> None:
    item = _lease_item(budget_id, holder, lease)
    store.put(store.inbox_table, item, **_held_by(holder))


def _held_by(holder: str) -> dict[str, Any]:
    return {
        "ConditionExpression": "holder = :holder",
        "ExpressionAttributeValues": {":holder": {"S": holder}},
    }


def _lease_item(budget_id: str, holder: str, lease: Lease) -> Item:
    return _LEASE.item(
        layout.lease(budget_id),
        holder={"S": holder},
        expires=_expiry(lease.busy_until_ms),
        **dict(zip(_LEASE_NUMBERS, map(number, lease), strict=True)),
    )
