"""The options that most commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

_JSON = "earmark.json"


def _remember_json(context: click.Context, _: click.Parameter, as_json: bool) -> bool:
    context.meta[_JSON] = as_json
    return as_json


json_option = click.option(
    "--json", "as_json", is_flag=True, callback=_remember_json, help="Print JSON."
)


def wants_json() -> bool:
    """Whether the running command was given --json."""
    return bool(click.get_current_context().meta.get(_JSON))


def pass_client(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --url, and calls the command with an open `Client` as its first argument.

    There is no option for the secret: other users and the shell's history can read arguments.
    """

    @click.option("--url", metavar="URL", help="Where Earmark is, if not at EARMARK_URL.")
    @wraps(command)
    def with_client(url: str | None, **arguments: Any) -> None:
        from earmark.client.clients import Client

        with Client(url) as client:
            command(client, **arguments)

    return with_client
