"""How stored items outlive the release that wrote them.

Each kind of item has a version of its own, in the attribute `format`. An earlier version is
upgraded as it is read. A later one is refused, and so is any member or attribute that this release
does not know: writing the item back would drop it.
"""

import json
from collections.abc import Callable, Collection, Mapping
from typing import Any

from pydantic import TypeAdapter

from earmark.store.connection import Unreadable
from earmark.store.layout import Address, Item

Document = dict[str, Any]
# Takes a document of one version to the next.
Upgrade = Callable[[Document], Document]


def number(value: int) -> Item:
    return {"N": str(value)}


class ItemFormat:
    """One kind of item: the version that is written, and the attributes that it may have."""

    def __init__(self, version: int = 1, attributes: Collection[str] = ()) -> None:
        self._version = version
        self._known = {"pk", "sk", "format", *attributes}
        self._readable = {str(earlier): earlier for earlier in range(1, version + 1)}

    def item(self, address: Address, **attributes: Item) -> Item:
        return {**address.key, "format": number(self._version), **attributes}

    def version_of(self, item: Item) -> int:
        """Raises `Unreadable` unless this release knows the item's version and attributes."""
        version = self._readable.get(item.get("format", {}).get("N"))
        if version is None:
            raise Unreadable(f"{Address.of(item)} has format {item.get('format')}")
        if not self._known.issuperset(item):
            raise Unreadable(f"{Address.of(item)} has {sorted(item.keys() - self._known)}")
        return version


class Codec[Value]:
    """A kind of item that keeps one value as JSON, in the attribute `doc`.

    `attributes` are those that conditions, indexes and stream filters need beside it. `upgrades`
    has an entry for each version whose documents differ in meaning from the next one's. With
    `compact`, members that have their default are left out, so a default is part of the format.
    """

    def __init__(
        self,
        adapter: TypeAdapter[Value],
        *,
        version: int = 1,
        upgrades: Mapping[int, Upgrade] | None = None,
        attributes: Collection[str] = (),
        compact: bool = False,
    ) -> None:
        self._adapter, self._compact = adapter, compact
        self._upgrades = sorted((upgrades or {}).items())
        self._format = ItemFormat(version, ("doc", *attributes))

    def item(self, address: Address, value: Value, **attributes: Item) -> Item:
        document = self._adapter.dump_json(value, exclude_defaults=self._compact).decode()
        return self._format.item(address, doc={"S": document}, **attributes)

    def value(self, item: Item) -> Value:
        stored = self._format.version_of(item)
        try:
            text = item["doc"]["S"]
            for version, upgrade in self._upgrades:
                if version >= stored:
                    text = json.dumps(upgrade(json.loads(text)))
            return self._adapter.validate_json(text, strict=True, extra="forbid")
        except (KeyError, TypeError, ValueError) as error:
            raise Unreadable(f"{Address.of(item)} is damaged or has unknown members") from error
