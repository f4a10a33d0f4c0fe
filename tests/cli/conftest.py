import json
import shlex

import pytest
from click.testing import CliRunner

from earmark import Retry
from earmark.cli.main import main
from tests.client.scene import budget, dead_url, network, people  # noqa: F401


@pytest.fixture
def earmark(stack, people):  # noqa: F811
    """Runs a command line as a role or with a secret, and checks its exit code."""

    def run(line, who="admin", exits=0, url=stack.url):
        arguments = shlex.split(line) if isinstance(line, str) else line
        env = {"EARMARK_URL": url, "EARMARK_KEY": people.secrets.get(who, who)}
        result = CliRunner().invoke(main, arguments, env=env, catch_exceptions=False)
        assert result.exit_code == exits, result.output
        if "--json" in arguments and result.stdout:
            result.json = json.loads(result.stdout)
        # Columns are as wide as their widest cell, which is no test's concern.
        result.lines = [" ".join(each.split()) for each in result.stdout.splitlines()]
        return result

    return run


@pytest.fixture
def no_waits(monkeypatch):
    wait = Retry.wait
    monkeypatch.setattr(Retry, "wait", lambda *given: None if wait(*given) is None else 0.0)
