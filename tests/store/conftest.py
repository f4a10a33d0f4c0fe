from dataclasses import replace
from random import Random

import pytest

from earmark.service.runtime import Service
from tests.store.helpers import Calls, Network, StoppedClock


@pytest.fixture
def clock():
    return StoppedClock()


@pytest.fixture
def service(store, clock):
    return Service(store, clock, Random(1))


@pytest.fixture
def calls(service):
    return Calls(service)


@pytest.fixture
def network(store):
    """The network of `calls`."""
    return Network(store.client)


@pytest.fixture(scope="session")
def sound_client(local_aws):
    return local_aws.client("dynamodb")


@pytest.fixture
def other(store, clock, sound_client):
    """Another process on the same tables, whose network never fails."""
    return Calls(Service(replace(store, client=sound_client), clock, Random(2)))
