"""Generated requests, valid and not, get no 500 and no answer that departs from the schema."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from earmark import Client
from earmark.local import Stack
from earmark.local.template import DEFAULT_ROUTE

EXAMPLES = os.environ.get("EARMARK_TEST_EXAMPLES", "8")
SEED = os.environ.get("EARMARK_TEST_SEED", "1")
CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "negative_data_rejection",
    "ignored_auth",
)
# Most calls name a budget and an operation that exist, so that they get further than a 404.
CONFIG = """
[dictionaries.budgets]
values = ["fuzzed"]
[dictionaries.operations]
values = ["held", "spent"]
[dictionaries.units]
values = ["credits"]
[dictionaries.keys]
values = ["%s", "key_unknown"]
[parameters]
"path.key_id" = { dictionary = "keys" }
"path.budget_id" = { dictionary = "budgets", probability = 0.8 }
"path.operation_key" = { dictionary = "operations", probability = 0.8 }
"body.unit" = { dictionary = "units", probability = 0.8 }
"""


def test_the_schema_covers_the_routes_of_every_function(stack, template):
    with Client(stack.url) as client:
        paths = client.openapi()["paths"]

    described = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    routes = {route for function in template.functions() for route in function.routes}
    assert described == routes - {DEFAULT_ROUTE}


@pytest.mark.slow
def test_schemathesis_finds_nothing(tmp_path):
    # A stack of its own: the run creates, closes and revokes at random.
    with Stack() as stack, Client(stack.url, stack.admin_key) as admin:
        admin.create_budget("fuzzed", 10**12, unit="credits")
        # Left to itself, the run would find its own key and revoke it.
        spare = admin.create_key("spare", "auditor", "*")
        (tmp_path / "schemathesis.toml").write_text(CONFIG % spare.id)
        key = admin.create_key("fuzzer", ["admin", "agent", "observer", "auditor"], "*")
        with Client(stack.url, key.secret) as fuzzer:
            for name in ("held", "spent"):
                fuzzer.authorize("fuzzed", 10**9, action="a", resource="r", operation_key=name)
            fuzzer.occurred("fuzzed", "spent")
        options = {
            "--header": f"Authorization: Bearer {key.secret}",
            "--checks": ",".join(CHECKS),
            "--phases": os.environ.get("EARMARK_TEST_PHASES", "fuzzing"),
            "--max-examples": EXAMPLES,
            "--seed": SEED,
            "--generation-database": "none",
        }
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{stack.url}/openapi.json",
        ]
        run = subprocess.run(
            [*command, *(f"{name}={value}" for name, value in options.items())],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )

    assert run.returncode == 0, run.stdout + run.stderr
    assert "Authentication failed" not in run.stdout, run.stdout
    print(run.stdout)
