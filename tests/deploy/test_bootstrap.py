"""`earmark bootstrap`, against the local stack's tables and a stand-in for CloudFormation."""

import json

import pytest
from click.testing import CliRunner

from earmark import Client
from earmark.cli.main import main
from earmark.local.server import Response, Server

XML = (("Content-Type", "text/xml"),)
NO_SUCH_STACK = b"""<ErrorResponse><Error><Code>ValidationError</Code>
<Message>Stack with id prod does not exist</Message></Error></ErrorResponse>"""


def described(outputs):
    members = "".join(
        f"<member><OutputKey>{name}</OutputKey><OutputValue>{value}</OutputValue></member>"
        for name, value in outputs.items()
    )
    text = (
        "<DescribeStacksResponse><DescribeStacksResult><Stacks><member>"
        f"<StackStatus>CREATE_COMPLETE</StackStatus><Outputs>{members}</Outputs>"
        "</member></Stacks></DescribeStacksResult></DescribeStacksResponse>"
    )
    return Response(200, text.encode(), XML)


@pytest.fixture
def outputs(stack, template):
    outputs = {
        "Url": stack.url,
        "LedgerTable": stack.store.ledger_table,
        "InboxTable": stack.store.inbox_table,
    }
    assert outputs.keys() <= template.document["Outputs"].keys()
    return outputs


@pytest.fixture
def bootstrap(stack):
    def run(answer, *options):
        with Server() as cloudformation:
            cloudformation.start(lambda request: answer)
            endpoints = {
                "AWS_ENDPOINT_URL": stack.aws_endpoint,
                "AWS_ENDPOINT_URL_CLOUDFORMATION": cloudformation.url,
            }
            result = CliRunner(env=endpoints).invoke(
                main, ["bootstrap", "--stack", "prod", *options]
            )
            cloudformation.shutdown()
        return result

    return run


def test_it_issues_an_admin_key_that_works(bootstrap, outputs):
    issued = json.loads(bootstrap(described(outputs), "--name", "on-call", "--json").stdout)

    with Client(issued["url"], issued["secret"]) as client:
        key = client.whoami()
    assert (key.id, key.name, key.roles, key.budget) == (issued["id"], "on-call", ["admin"], "*")


def test_its_output_is_two_lines_for_a_shell(bootstrap, outputs):
    url, key = bootstrap(described(outputs)).stdout.splitlines()

    assert url == f"export EARMARK_URL={outputs['Url']}"
    assert key.startswith("export EARMARK_KEY=emk_")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Response(400, NO_SUCH_STACK, XML), "does not exist"),
        (described({"Bucket": "logs"}), "it is not Earmark"),
        (described({"Url": "-", "LedgerTable": "gone", "InboxTable": "gone"}), "store the key"),
    ],
)
def test_a_wrong_stack_is_named_and_gets_no_key(bootstrap, answer, cause):
    result = bootstrap(answer)

    assert result.exit_code == 1
    assert cause in result.stderr
    assert result.stdout == ""
