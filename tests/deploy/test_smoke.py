"""`make smoke` passes on a sound stack, and fails on one that does not settle."""

import pytest

from earmark import Client
from tests import smoke


@pytest.fixture(autouse=True)
def admin_secret(stack, monkeypatch):
    monkeypatch.setenv("EARMARK_KEY", stack.admin_key)


def test_it_passes_and_leaves_no_key_behind(stack, capsys):
    assert smoke.main(stack.url) == 0

    assert "audits clean" in capsys.readouterr().out
    with Client(stack.url) as admin:
        assert not any(key.budget.startswith("smoke-") for key in list(admin.keys()))


def test_it_fails_when_the_stream_delivers_nothing(stack, monkeypatch):
    monkeypatch.setattr(smoke, "SETTLE_SECONDS", 0.2)

    with stack.schedule_off(), stack.stream_paused():
        outcome = smoke.main(stack.url)

    assert outcome.startswith("FAILED")
    assert "race-" in outcome
