"""`earmark keys` and `earmark whoami`."""

from typing import TYPE_CHECKING

import click

from earmark.cli.common.options import json_option, label_option, pass_client
from earmark.cli.common.output import note, print_fields, print_json, print_list
from earmark.definitions import EVERY_BUDGET, Role

if TYPE_CHECKING:
    from earmark import Client
    from earmark.wire.answers import IssuedKey, Key


@click.group()
def keys() -> None:
    """Create, list and revoke keys."""


@keys.command()
@click.argument("name")
@click.option(
    "--role",
    "roles",
    type=click.Choice([role.value for role in Role], case_sensitive=False),
    multiple=True,
    required=True,
    help="What the key may do. Repeat it for more.",
)
@click.option("--budget", help="The budget that it covers, or '*'. An admin's is always '*'.")
@label_option("Add this label to all that the key asks for.")
@json_option
@pass_client
def create(
    client: Client,
    name: str,
    roles: tuple[str, ...],
    budget: str | None,
    labels: dict[str, str] | None,
    as_json: bool,
) -> None:
    """Issue a key, and show its secret once.

    NAME is who the journal will say acted. To rotate a key, create another with the same name.
    """
    if budget is None and Role.ADMIN not in roles:
        raise click.UsageError("Give the key's --budget, or --budget '*' for every budget.")
    scope = EVERY_BUDGET if budget is None else budget
    issued = client.create_key(name, sorted(set(roles)), scope, labels=labels)
    if as_json:
        print_json(issued)
    else:
        print_secret(issued, _fields(issued))


@keys.command("list")
@json_option
@pass_client
def list_keys(client: Client, as_json: bool) -> None:
    """List the keys in force, without their secrets."""

    def row(key: Key) -> list[object]:
        return [
            key.id,
            key.roles,
            key.budget,
            key.created_at,
            key.delegated_by,
            key.labels,
            key.name,
        ]

    headings = ["key", "roles", "budget", "created", "delegated by", "labels", "name"]
    print_list(client.keys(), as_json, headings, row, "There are no keys.")


@keys.command()
@click.argument("key_id")
@json_option
@pass_client
def revoke(client: Client, key_id: str, as_json: bool) -> None:
    """Revoke a key, and the keys that it delegated.

    KEY_ID is the id that `earmark keys list` shows, and not the secret.
    """
    client.revoke_key(key_id)
    if as_json:
        print_json({"id": key_id, "revoked": True})
    else:
        click.echo(f"Revoked {key_id} and any keys that it delegated. It takes up to 5 seconds.")


@click.command()
@json_option
@pass_client
def whoami(client: Client, as_json: bool) -> None:
    """Show the name, roles and scope of your key."""
    key = client.whoami()
    if as_json:
        print_json(key)
    else:
        print_fields(_fields(key) | {"URL": client.url})


def print_secret(key: IssuedKey, fields: dict[str, object]) -> None:
    print_fields(fields | {"Key": key.id, "Secret": key.secret})
    note("The secret is shown only this once. Its holder sets EARMARK_KEY to it.")


def _fields(key: Key) -> dict[str, object]:
    return {
        "Key": key.id,
        "Name": key.name,
        "Roles": key.roles,
        "Budget": key.budget,
        "Labels": key.labels or None,
        "Created": key.created_at,
        "Delegated by": key.delegated_by,
    }
