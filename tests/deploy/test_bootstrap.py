"""`earmark bootstrap`, against the local stack's tables."""

import json

import pytest

from earmark import Client
from earmark.local.server import HttpResponse
from tests.deploy.cloudformation import NO_SUCH_STACK, XML, described, outputs_of, run


def test_the_template_has_the_outputs_that_it_reads(stack, template):
    assert outputs_of(stack).keys() <= template.document["Outputs"].keys()


def test_it_issues_an_admin_key_that_works(stack):
    issued = json.loads(run(stack, "bootstrap", "--name", "on-call", "--json").stdout)

    with Client(issued["url"], issued["secret"]) as client:
        key = client.whoami()
    assert (key.id, key.name, key.roles, key.budget) == (issued["id"], "on-call", ["admin"], "*")


def test_its_output_is_two_lines_for_a_shell(stack):
    url, key = run(stack, "bootstrap").stdout.splitlines()

    assert url == f"export EARMARK_URL={stack.url}"
    assert key.startswith("export EARMARK_KEY=emk_")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (HttpResponse(400, NO_SUCH_STACK, XML), "does not exist"),
        (described({"Bucket": "logs"}), "it is not Earmark"),
        (described({"Url": "-", "LedgerTable": "gone", "InboxTable": "gone"}), "store the key"),
    ],
)
def test_a_wrong_stack_is_named_and_gets_no_key(stack, answer, cause):
    result = run(stack, "bootstrap", answer=answer)

    assert result.exit_code == 1
    assert cause in result.stderr
    assert result.stdout == ""
