"""Calls that issue, list and revoke keys."""

from collections.abc import Sequence

from earmark.client.base import Base, given
from earmark.client.labelling import Labels, as_text
from earmark.client.plans import Pages, Plan, listing, method
from earmark.wire import answers, endpoints


class KeyCalls(Base):
    """The clients' calls about keys."""

    @method
    def create_key(
        self, name: str, roles: str | Sequence[str], budget: str, *, labels: Labels | None = None
    ) -> Plan[answers.IssuedKey]:
        """Issue a key for a budget and its sub-budgets, or for "*". Its secret is shown once.

        `labels` are added to each of the key's requests, which cannot contradict them.
        """
        return self._call(
            endpoints.CREATE_KEY,
            body={
                "name": name,
                "roles": [roles] if isinstance(roles, str) else roles,
                "budget": budget,
                **given(labels=as_text(labels) if labels else None),
            },
            advice=f"List the keys, revoke any new one named {name!r}, and create it again.",
        )

    @listing
    def keys(self, *, page_size: int = 1000) -> Pages[answers.Key]:
        """The keys in force, without their secrets."""
        return self._pages(endpoints.LIST_KEYS, query={"limit": page_size})

    @method
    def revoke_key(self, key_id: str) -> Plan[None]:
        """Revoke a key and the keys that it delegated."""
        return self._call(endpoints.REVOKE_KEY, {"key_id": key_id})

    @method
    def whoami(self) -> Plan[answers.Key]:
        """The name, roles and scope of this client's key."""
        return self._call(endpoints.WHO_AM_I)
