"""The layer that `sam build` makes holds all that the handlers import."""

import os
import platform
import re
from dataclasses import replace

import pytest

from earmark.local import aws
from earmark.local.template import Template
from tests.packaging.conftest import CHECKOUT, succeed

LAMBDA_PYTHON = os.environ.get("LAMBDA_PYTHON", "python3.14")
# Lambda unpacks a function and its layers into at most this much.
LAMBDA_BYTES = 250 * 1024 * 1024
# Nothing is sent: making a client opens no connection.
ENDPOINT = "http://127.0.0.1:1"


NATIVE = f"LAYER_ARCH={platform.machine()}"


def build(folder, *settings, layer="SharedLayer"):
    succeed("make", f"build-{layer}", f"ARTIFACTS_DIR={folder}", *settings, cwd=CHECKOUT)
    return folder / "python"


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    return build(tmp_path_factory.mktemp("arm64"))


@pytest.fixture(scope="module")
def runnable(tmp_path_factory):
    """The same build for this machine's processor, which can import it."""
    return build(tmp_path_factory.mktemp("native"), NATIVE)


def size(layer):
    return sum(path.stat().st_size for path in layer.rglob("*") if path.is_file())


def in_the_layer_alone(layer, function, code):
    return succeed(
        *(LAMBDA_PYTHON, "-S", "-B", "-c", code),
        cwd=function.code,
        PYTHONPATH=str(layer),
        PYTHONTZPATH="",
        **function.environment,
        **aws.environment(ENDPOINT, function.name),
    )


def test_both_builds_hold_the_same_packages(deployed, runnable):
    def packages(layer):
        return {path.name for path in layer.glob("*.dist-info")}

    assert packages(deployed) == packages(runnable)
    assert not any(name.startswith(("moto-", "pytest-")) for name in packages(deployed))


def test_it_is_compiled_for_lambda_and_fits(deployed):
    files = [path for path in deployed.rglob("*") if path.is_file()]
    native = [path.name for path in files if ".cpython-" in path.name and path.suffix == ".so"]

    assert {name.partition(".")[2] for name in native} == {"cpython-314-aarch64-linux-gnu.so"}
    assert (deployed / "earmark/ledger/__pycache__/rules.cpython-314.pyc") in files
    assert size(deployed) < LAMBDA_BYTES


def test_every_handler_starts_from_the_layer_alone(runnable, template):
    for function in template.functions():
        module, _, name = function.handler.rpartition(".")
        code = f"from {module} import {name}; import earmark; print(earmark.__file__)"
        assert str(runnable) in in_the_layer_alone(runnable, function, code)


def test_the_gateway_starts_from_the_two_layers_alone(runnable, tmp_path):
    added = build(tmp_path, NATIVE, layer="GatewayLayer")
    functions = {each.name: each for each in Template({"Gateway": "true"}).functions()}
    code = """
import admin.app, gateway.app, gateway.poll, sentencepiece, tiktoken
print(type(gateway.app.from_environment()).__name__)
"""
    both = replace(
        functions["gateway"],
        environment=functions["admin"].environment | functions["gateway"].environment,
    )

    assert in_the_layer_alone(f"{added}{os.pathsep}{runnable}", both, code) == "Gateway\n"
    assert size(added) + size(runnable) < LAMBDA_BYTES


def test_it_holds_what_handlers_load_on_first_use(runnable, template):
    sources = [*CHECKOUT.glob("functions/**/*.py"), *CHECKOUT.glob("shared/**/*.py")]
    services = {s for p in sources for s in re.findall(r'aws_client\(\s*"([\w-]+)"', p.read_text())}
    code = f"""
import zoneinfo
from earmark.store.connection import aws_client
zoneinfo.ZoneInfo("Asia/Tokyo")
print(len([aws_client(service) for service in {services}]))
"""
    assert {"dynamodb", "kms", "sns"} <= services
    assert int(in_the_layer_alone(runnable, template.functions()[0], code)) == len(services)
