"""A stand-in for CloudFormation, for the commands that look a stack up."""

from click.testing import CliRunner

from earmark.cli.main import main
from earmark.local.server import HttpResponse, Server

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
    return HttpResponse(200, text.encode(), XML)


def outputs_of(stack):
    return {
        "Url": stack.url,
        "LedgerTable": stack.store.ledger_table,
        "InboxTable": stack.store.inbox_table,
    }


def run(stack, command, *options, answer=None):
    with Server() as cloudformation:
        cloudformation.start(lambda request: answer or described(outputs_of(stack)))
        endpoints = {
            "AWS_ENDPOINT_URL": stack.aws_endpoint,
            "AWS_ENDPOINT_URL_CLOUDFORMATION": cloudformation.url,
        }
        result = CliRunner(env=endpoints).invoke(main, [command, "--stack", "prod", *options])
        cloudformation.shutdown()
    return result
