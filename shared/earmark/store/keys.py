"""API keys. A secret is stored only as its digest."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pydantic import TypeAdapter

from earmark.definitions import EVERY_BUDGET, Role
from earmark.ledger.budget import Labels
from earmark.store import layout
from earmark.store.connection import Store
from earmark.store.formats import Codec
from earmark.store.items import LISTED
from earmark.store.layout import Address


@dataclass(frozen=True)
class Key:
    """A caller's key as it is stored, without its secret.

    `delegators` are the keys that this one descends from, nearest last.
    """

    id: str
    secret_digest: str
    name: str
    roles: tuple[Role, ...]
    scope: str
    created_at_ms: int
    delegators: tuple[str, ...] = ()
    revoked: bool = False
    labels: Labels = field(default_factory=dict)

    def covers(self, budget_id: str) -> bool:
        return self.scope in (EVERY_BUDGET, budget_id) or budget_id.startswith(f"{self.scope}.")

    def reaches(self, labels: Labels) -> bool:
        """A key that is tied to a customer has no say in what another customer does."""
        return Role.ADMIN in self.roles or self.labels.items() <= labels.items()


_KEYS = Codec(TypeAdapter(Key), version=2)


def read_keys(store: Store, key_ids: Sequence[str]) -> dict[str, Key]:
    found = store.read([layout.key(key_id) for key_id in key_ids]).values()
    keys = (_KEYS.value(item) for item in found if item)
    return {key.id: key for key in keys}


def add_key(store: Store, key: Key) -> None:
    listed = LISTED.item(Address(layout.KEY_DIRECTORY, key.id))
    store.transact([_put(store, key), {"Put": {"TableName": store.ledger_table, "Item": listed}}])


def revoke_key(store: Store, key: Key) -> None:
    """The item stays, so that a repeated revocation can be told from a mistyped id."""
    listed = Address(layout.KEY_DIRECTORY, key.id)
    unlist = {"Delete": {"TableName": store.ledger_table, "Key": listed.key}}
    store.transact([_put(store, replace(key, revoked=True)), unlist])


def _put(store: Store, key: Key) -> dict[str, object]:
    return {"Put": {"TableName": store.ledger_table, "Item": _KEYS.item(layout.key(key.id), key)}}
