"""What a test needs from the offline stack: budgets, keys, clients and settled balances."""

from collections.abc import Hashable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from earmark.client.base import new_key
from earmark.client.clients import AsyncClient, Client
from earmark.client.labelling import Labels
from earmark.definitions import EVERY_BUDGET
from earmark.wire.answers import Budget, Operation

if TYPE_CHECKING:
    from earmark.local import Stack


class Sandbox(ExitStack):
    """One test's budgets, keys and clients. Its blocking clients close with its `with` block."""

    def __init__(self, stack: Stack) -> None:
        super().__init__()
        self.stack = stack
        self.url = stack.url
        self.admin = self.enter_context(Client(stack.url, stack.admin_key))
        self._keys: dict[Hashable, str] = {}

    def budget(self, limit: int | str, *, name: str | None = None, **terms: Any) -> str:
        """Creates a budget and returns its id. `terms` are those of `Client.create_budget`."""
        return self.admin.create_budget(name or f"test-{new_key()[:12]}", limit, **terms).id

    def key(self, *roles: str, budget: str = EVERY_BUDGET, labels: Labels | None = None) -> str:
        """The secret of a key with these roles and labels, named after the roles."""
        wanted = (roles, budget, frozenset((labels or {}).items()))
        if wanted not in self._keys:
            issued = self.admin.create_key("-".join(roles), roles, budget, labels=labels)
            self._keys[wanted] = issued.secret
        return self._keys[wanted]

    def client(
        self, *roles: str, budget: str = EVERY_BUDGET, labels: Labels | None = None
    ) -> Client:
        return self.enter_context(Client(self.url, self.key(*roles, budget=budget, labels=labels)))

    def async_client(
        self, *roles: str, budget: str = EVERY_BUDGET, labels: Labels | None = None
    ) -> AsyncClient:
        """Only the test's own event loop can close it: use `async with`."""
        return AsyncClient(self.url, self.key(*roles, budget=budget, labels=labels))

    def settled(self, budget: str, timeout: float = 30) -> Budget:
        """The budget, once every report so far is applied. Holds with no outcome remain."""
        self.stack.settled(timeout)
        return self.admin.budget(budget)

    def operations(self, budget: str, timeout: float = 30) -> list[Operation]:
        """The budget's operations, oldest first, once every report so far is applied."""
        self.stack.settled(timeout)
        entries = (entry.model_extra or {} for entry in self.admin.journal(budget))
        keys = dict.fromkeys(entry["operationKey"] for entry in entries if "operationKey" in entry)
        return [self.admin.operation(budget, key) for key in keys]
