"""`make deploy` and `make destroy`, with a script in the place of the SAM CLI."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from earmark.local.server import HttpResponse, Server
from earmark.local.template import PROJECT, Template
from tests.deploy.cloudformation import NO_SUCH_STACK, XML, described

VENV = Path(sys.executable).parents[1]


@pytest.fixture
def make(tmp_path):
    """Runs make, and returns its result and SAM's calls. Those that begin with `failing` fail."""
    sam, log = tmp_path / "sam", tmp_path / "calls"
    sam.write_text(
        f'#!/bin/sh\necho "$*" >> "{log}"\ncase " $FAILING " in *" $1 "*) exit 1; esac\n'
    )
    sam.chmod(0o755)
    log.touch()

    def run(*arguments, failing="", **environment):
        done = subprocess.run(
            ["make", "-o", f"{VENV}/.demo", f"SAM={sam}", f"VENV={VENV}", *arguments],
            cwd=PROJECT,
            env=os.environ | environment | {"FAILING": failing, "MAKEFLAGS": ""},
            capture_output=True,
            text=True,
        )
        return done, log.read_text().splitlines()

    return run


def overrides(calls):
    return [call.partition("--parameter-overrides ")[2] for call in calls if call[:6] == "deploy"]


def test_a_new_stacks_ledger_is_protected_once_the_stack_stands(make):
    done, calls = make("deploy", "STACK=prod", "PARAMETERS=Gateway=true", failing="list")

    assert (done.returncode, calls[0]) == (0, "build")
    assert overrides(calls) == [f"Gateway=true ProtectLedger={on}" for on in ("false", "true")]
    assert "--no-confirm-changeset" in calls[-1]


def test_a_failed_first_deploy_never_protects_the_ledger(make):
    done, calls = make("deploy", "STACK=prod", failing="list deploy")

    assert (done.returncode, overrides(calls)) == (2, ["ProtectLedger=false"])


def test_an_update_never_lifts_the_protection(make):
    done, calls = make("deploy", "STACK=prod")

    assert (done.returncode, overrides(calls)) == (0, ["ProtectLedger=true"])


@pytest.mark.parametrize("target", ["deploy", "destroy"])
def test_nothing_happens_without_a_stacks_name(make, target):
    done, calls = make(target, "STACK=")

    assert (done.returncode, calls) == (2, [])
    assert f"make {target} STACK=" in done.stderr


@pytest.mark.parametrize("is_gone", [True, False])
def test_destroy_deletes_just_that_stacks_secrets_and_only_once_it_is_gone(
    make, local_aws, is_gone
):
    def secret_of(stack):
        (admin,) = [f for f in Template({"AWS::StackName": stack}).functions() if f.name == "admin"]
        return f"{admin.environment['UPSTREAM_SECRETS']}openai.{is_gone}"

    manager, own, other = local_aws.client("secretsmanager"), secret_of("prod"), secret_of("prod-2")
    for name in (own, other):
        manager.create_secret(Name=name, SecretString="made-up")
    answer = HttpResponse(400, NO_SUCH_STACK, XML) if is_gone else described({})

    with Server() as cloudformation:
        cloudformation.start(lambda request: answer)
        done, calls = make(
            "destroy",
            "STACK=prod",
            AWS_ENDPOINT_URL=local_aws.endpoint,
            AWS_ENDPOINT_URL_CLOUDFORMATION=cloudformation.url,
        )
        cloudformation.shutdown()

    left = {secret["Name"] for secret in manager.list_secrets()["SecretList"]}
    assert calls == ["delete --stack-name prod"]
    assert (done.returncode == 0, own in left, other in left) == (is_gone, not is_gone, True)
