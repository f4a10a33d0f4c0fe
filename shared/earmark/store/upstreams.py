"""The agents and LLM providers that the gateway stands in front of."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from earmark.pricing.tariff import Tariff
from earmark.store.commit import ABSENT
from earmark.store.connection import Store
from earmark.store.formats import Codec
from earmark.store.layout import Address, Item

DIRECTORY = "UPSTREAMS"


@dataclass(frozen=True, kw_only=True)
class _Registered:
    """What every kind of upstream has.

    `secret` names the credential in Secrets Manager. `revision` is new at each registration.
    """

    name: str
    url: str
    revision: str
    secret: str | None = None
    credential_header: str | None = None


@dataclass(frozen=True, kw_only=True)
class AgentUpstream(_Registered):
    """An A2A agent behind the gateway."""

    ceiling: int
    tariff: Tariff
    kind: Literal["a2a"] = "a2a"


@dataclass(frozen=True, kw_only=True)
class LlmUpstream(_Registered):
    """An LLM provider. With a `region` and no credential, the gateway's own role calls it."""

    provider: str
    unit: str
    ceiling: int | None
    prices: dict[str, str | dict[str, str | int]]
    region: str | None
    kind: Literal["llm"] = "llm"


Upstream = AgentUpstream | LlmUpstream

_UPSTREAMS: Codec[Upstream] = Codec(
    TypeAdapter(Annotated[Upstream, Field(discriminator="kind")]),
    version=2,
    upgrades={1: lambda agent: agent | {"kind": "a2a"}},
    attributes=["revision"],
)


def served_at(upstream: Upstream) -> str:
    return f"/{upstream.kind}/{upstream.name}"


def read_upstreams(store: Store, names: list[str]) -> dict[str, Upstream]:
    found = store.read([Address(DIRECTORY, name) for name in names])
    return {address.sk: _UPSTREAMS.value(item) for address, item in found.items() if item}


def replace_upstream(store: Store, old: Upstream | None, new: Upstream) -> None:
    item = _UPSTREAMS.item(Address(DIRECTORY, new.name), new, revision={"S": new.revision})
    store.put(store.ledger_table, item, **(_unchanged(old) if old else ABSENT))


def remove_upstream(store: Store, old: Upstream) -> None:
    store.delete(store.ledger_table, Address(DIRECTORY, old.name), **_unchanged(old))


def _unchanged(old: Upstream) -> Item:
    # Whoever replaces a registration deletes its secret, so it has to know which one it replaced.
    return {
        "ConditionExpression": "revision = :read",
        "ExpressionAttributeValues": {":read": {"S": old.revision}},
    }
