"""Fresh environments outside the checkout. These tests download packages."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


def run(*command, cwd, **environment):
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True
    )
    return done.returncode, done.stdout + done.stderr


def succeed(*command, cwd, **environment):
    status, output = run(*command, cwd=cwd, **environment)
    assert status == 0, output
    return output


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """Built by way of the source distribution, so that both are known to be whole."""
    folder = tmp_path_factory.mktemp("dist")
    succeed(sys.executable, "-m", "build", "--outdir", folder, CHECKOUT, cwd=folder)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture
def install(tmp_path):
    """Installs a requirement into a new environment, and returns that environment's bin folder."""

    def into_a_new_environment(*requirements):
        succeed(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
        programs = tmp_path / "venv" / "bin"
        pins = CHECKOUT / "constraints.txt"
        succeed(programs / "pip", "install", "-c", pins, *requirements, cwd=tmp_path)
        return programs

    return into_a_new_environment
