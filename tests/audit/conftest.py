import pytest

from tests.audit.desk import Desk
from tests.client.scene import budget, network, people  # noqa: F401


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    return Desk(tmp_path_factory.mktemp("desk"))
