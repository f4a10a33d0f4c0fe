"""`earmark bootstrap`: an admin key for a deployed stack, on the strength of AWS credentials."""

import json

import click


@click.command()
@click.option("--stack", "stack_name", required=True, help="The CloudFormation stack's name.")
@click.option("--region", help="The stack's region, if not that of your AWS configuration.")
@click.option("--profile", help="The AWS profile to use.")
@click.option("--name", default="admin", show_default=True, help="Who the key is for.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def bootstrap(
    stack_name: str, region: str | None, profile: str | None, name: str, as_json: bool
) -> None:
    """Issue an admin key for a stack on AWS, using your AWS credentials.

    Each run issues a new key and leaves the others working, so this is also the way back in
    after losing one.
    """
    try:
        import boto3
        from botocore.exceptions import BotoCoreError, ClientError
    except ModuleNotFoundError as error:
        raise click.ClickException(
            "This command needs the extra `aws`. In a checkout: pip install '.[aws]'"
        ) from error
    from pydantic import TypeAdapter, ValidationError

    from earmark.service import keys
    from earmark.service.runtime import Service
    from earmark.store.connection import Store, StoreError
    from earmark.vocabulary import EVERY_BUDGET, Role
    from earmark.wire.values import Principal

    try:
        TypeAdapter(Principal).validate_python(name)
    except ValidationError as error:
        raise click.BadParameter(error.errors()[0]["msg"], param_hint="--name") from error

    try:
        session = boto3.Session(profile_name=profile, region_name=region)
        (stack,) = session.client("cloudformation").describe_stacks(StackName=stack_name)["Stacks"]
    except (BotoCoreError, ClientError) as error:
        raise click.ClickException(
            f"Could not read the stack {stack_name!r}, and issued no key. Check --stack, "
            f"--region and your AWS credentials. AWS said: {error}"
        ) from error

    outputs = {output["OutputKey"]: output["OutputValue"] for output in stack.get("Outputs", [])}
    if missing := sorted({"Url", "LedgerTable", "InboxTable"} - outputs.keys()):
        raise click.ClickException(
            f"The stack {stack_name!r} ({stack['StackStatus']}) has no output {missing[0]}: it is "
            "not Earmark, or has not finished deploying. No key was issued."
        )

    store = Store(session.client("dynamodb"), outputs["LedgerTable"], outputs["InboxTable"])
    try:
        key, secret = keys.issue(Service(store), name, [Role.ADMIN], EVERY_BUDGET)
    except StoreError as error:
        raise click.ClickException(
            f"Could not store the key. It takes dynamodb:PutItem on {store.ledger_table}. "
            f"AWS said: {error}"
        ) from error

    if as_json:
        click.echo(json.dumps({"url": outputs["Url"], "id": key.id, "secret": secret}))
        return
    click.echo(f"Issued the admin key {key.id}. Its secret is shown only this once.\n", err=True)
    click.echo(f"export EARMARK_URL={outputs['Url']}\nexport EARMARK_KEY={secret}")
