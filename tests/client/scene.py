"""Fixtures that the client's and the command line's tests share."""

import secrets
import socket
from types import SimpleNamespace

import pytest

from earmark import Client
from tests.client.network import Network

CALL = {"action": "call", "resource": "tool:search"}


def unique(prefix):
    return f"{prefix}-{secrets.token_hex(4)}"


@pytest.fixture(scope="session")
def people(stack):
    """Secrets for every budget, and a plain client for each that sets scenes and checks results."""
    with Client(stack.url, stack.admin_key) as admin:
        roles = {"admin": "olivia", "agent": "scout", "observer": "till", "auditor": "audrey"}
        keys = {role: admin.create_key(name, role, "*").secret for role, name in roles.items()}
    clients = {role: Client(stack.url, secret) for role, secret in keys.items()}
    yield SimpleNamespace(secrets=keys, **clients)
    for client in clients.values():
        client.close()


@pytest.fixture
def budget(people):
    """The id of a fresh budget of 10 USD."""
    return people.admin.create_budget(unique("b"), "10 USD").id


@pytest.fixture
def network(stack):
    with Network(stack.url) as running:
        yield running


@pytest.fixture
def dead_url():
    """A port that is bound, so that nothing else takes it, and refuses every connection."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"
