import pytest

from earmark.integrations.pytest_plugin import earmark_sandbox as earmark_sandbox
from tests.integrations.provider import Provider


@pytest.fixture(scope="session")
def earmark_stack(stack):
    return stack


@pytest.fixture
def box(earmark_sandbox):
    return earmark_sandbox


@pytest.fixture
def budget(box):
    return box.budget("10 USD")


@pytest.fixture
def provider():
    with Provider() as running:
        yield running
