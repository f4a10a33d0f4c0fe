"""`earmark bootstrap`: an admin key for a deployed stack, on the strength of AWS credentials."""

import click

from earmark.cli.common.options import json_option
from earmark.cli.common.output import note, print_json
from earmark.cli.stack.deployed import Deployed, pass_stack


@click.command()
@click.option("--name", default="admin", show_default=True, help="Who the key is for.")
@json_option
@pass_stack
def bootstrap(stack: Deployed, name: str, as_json: bool) -> None:
    """Issue an admin key for a stack on AWS, using your AWS credentials.

    Each run issues a new key and leaves the others working, so this is also the way back in
    after losing one.
    """
    from pydantic import TypeAdapter, ValidationError

    from earmark.definitions import EVERY_BUDGET, Role
    from earmark.service import keys
    from earmark.store.connection import StoreError
    from earmark.wire.values import Principal

    try:
        TypeAdapter(Principal).validate_python(name)
    except ValidationError as error:
        raise click.BadParameter(error.errors()[0]["msg"], param_hint="--name") from error
    try:
        key, secret = keys.issue(stack.service, name, [Role.ADMIN], EVERY_BUDGET)
    except StoreError as error:
        raise click.ClickException(
            "Could not store the key. It takes dynamodb:PutItem on "
            f"{stack.service.store.ledger_table}. AWS said: {error}"
        ) from error

    if as_json:
        print_json({"url": stack.url, "id": key.id, "secret": secret})
        return
    note(f"Issued the admin key {key.id}. Its secret is shown only this once.")
    click.echo(f"export EARMARK_URL={stack.url}\nexport EARMARK_KEY={secret}")
