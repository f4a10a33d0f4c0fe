"""Simultaneous requests are served by separate processes, as on Lambda."""

import secrets
from concurrent.futures import ThreadPoolExecutor

from earmark import Client


def test_each_simultaneous_caller_is_answered_as_itself(stack):
    with Client(stack.url, stack.admin_key) as admin:
        keys = [admin.create_key(secrets.token_hex(4), "auditor", "*") for _ in range(8)]

    def names_seen(key):
        with Client(stack.url, key.secret) as client:
            return {client.whoami().name for _ in range(10)}

    with ThreadPoolExecutor(len(keys)) as pool:
        assert list(pool.map(names_seen, keys)) == [{key.name} for key in keys]
