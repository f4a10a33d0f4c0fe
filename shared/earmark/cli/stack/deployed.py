"""Reaching a deployed stack's tables with the operator's AWS credentials."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, NamedTuple

import click

if TYPE_CHECKING:
    from earmark.service.runtime import Service


class Deployed(NamedTuple):
    """A stack on AWS: its API's URL, and direct access to its tables."""

    url: str
    service: Service


def pass_stack(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options that name a stack, and calls the command with it as its first argument."""

    @click.option("--stack", required=True, help="The CloudFormation stack's name.")
    @click.option("--region", help="The stack's region, if not that of your AWS configuration.")
    @click.option("--profile", help="The AWS profile to use.")
    @wraps(command)
    def with_stack(stack: str, region: str | None, profile: str | None, **options: Any) -> None:
        command(_find(stack, region, profile), **options)

    return with_stack


def _find(name: str, region: str | None, profile: str | None) -> Deployed:
    try:
        import boto3
        from botocore.exceptions import BotoCoreError, ClientError
    except ModuleNotFoundError as error:
        raise click.ClickException(
            "This command needs the extra `aws`. In a checkout: pip install '.[aws]'"
        ) from error
    from earmark.service.runtime import Service
    from earmark.store.connection import Store

    try:
        session = boto3.Session(profile_name=profile, region_name=region)
        (stack,) = session.client("cloudformation").describe_stacks(StackName=name)["Stacks"]
    except (BotoCoreError, ClientError) as error:
        raise click.ClickException(
            f"Could not read the stack {name!r}, and changed nothing. Check --stack, "
            f"--region and your AWS credentials. AWS said: {error}"
        ) from error

    outputs = {output["OutputKey"]: output["OutputValue"] for output in stack.get("Outputs", [])}
    if missing := sorted({"Url", "LedgerTable", "InboxTable"} - outputs.keys()):
        raise click.ClickException(
            f"The stack {name!r} ({stack['StackStatus']}) has no output {missing[0]}: it is "
            "not Earmark, or has not finished deploying. Nothing was changed."
        )
    store = Store(session.client("dynamodb"), outputs["LedgerTable"], outputs["InboxTable"])
    return Deployed(outputs["Url"], Service(store))
