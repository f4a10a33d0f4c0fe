from functools import partial

import httpx2
import pytest

from tests.api.helpers import PATIENCE_SECONDS, Budget, Caller


@pytest.fixture(scope="session")
def http(stack):
    options = {"timeout": PATIENCE_SECONDS, "limits": httpx2.Limits(), "trust_env": False}
    with httpx2.Client(base_url=stack.url, **options) as client:
        yield client


@pytest.fixture(scope="session")
def admin(stack, http):
    return Caller(http, stack.admin_key)


@pytest.fixture(scope="session")
def new_budget(stack, admin):
    return partial(Budget.create, stack, admin)


@pytest.fixture
def budget(new_budget):
    """1,000 pence."""
    return new_budget()
