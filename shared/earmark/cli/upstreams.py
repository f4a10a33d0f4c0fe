"""`earmark upstreams`."""

import os
from typing import TYPE_CHECKING

import click

from earmark.cli.options import json_option, pass_client
from earmark.cli.output import print_fields, print_json, print_list
from earmark.client.amounts import format_amount

if TYPE_CHECKING:
    from earmark import Client
    from earmark.wire.upstreams import Upstream


@click.group()
def upstreams() -> None:
    """Put A2A agents behind the gateway."""


@upstreams.command()
@click.argument("name")
@click.argument("agent_url")
@click.option("--ceiling", required=True, metavar="AMOUNT", help="What to hold for each call.")
@click.option(
    "--fallback-price",
    required=True,
    metavar="AMOUNT",
    help="The price of a million tokens, where no model's price applies.",
)
@click.option("--minimum", metavar="AMOUNT", help="The least that a call costs.")
@click.option("--unit", help="The unit of the callers' budgets, if not that of the ceiling.")
@click.option("--provider", help="Who sells the agent's model, such as openai.")
@click.option("--model", help="The agent's model, such as gpt-4o.")
@click.option(
    "--credential-env",
    metavar="VARIABLE",
    help="The environment variable that holds the agent's own credential.",
)
@click.option(
    "--credential-header",
    metavar="HEADER",
    help="Send the credential as it is in this header, and not as a bearer token.",
)
@json_option
@pass_client
def put(
    client: "Client",
    name: str,
    agent_url: str,
    ceiling: str,
    fallback_price: str,
    minimum: str | None,
    credential_env: str | None,
    as_json: bool,
    **settings: str | None,
) -> None:
    """Serve the agent at AGENT_URL as /a2a/NAME.

    Replaces all earlier settings of NAME, its credential included.
    """
    credential = None
    if credential_env is not None:
        credential = os.environ.get(credential_env, "").strip()
        if not credential:
            # Not quoted: it may be the credential itself.
            raise click.UsageError("--credential-env must name a variable that is set.")
    upstream = client.put_upstream(
        name,
        agent_url,
        ceiling=ceiling,
        fallback_price=fallback_price,
        minimum=minimum or 0,
        credential=credential,
        **settings,
    )
    _print(upstream, as_json)


@upstreams.command()
@click.argument("name")
@json_option
@pass_client
def show(client: "Client", name: str, as_json: bool) -> None:
    """Show an upstream's settings."""
    _print(client.upstream(name), as_json)


@upstreams.command("list")
@json_option
@pass_client
def list_upstreams(client: "Client", as_json: bool) -> None:
    """List the upstreams."""

    def row(upstream: "Upstream") -> list[object]:
        ceiling = format_amount(upstream.ceiling, upstream.unit)
        return [upstream.name, ceiling, upstream.model, upstream.url]

    headings = ["name", ">ceiling", "model", "url"]
    print_list(client.upstreams(), as_json, headings, row, "There are no upstreams.")


@upstreams.command()
@click.argument("name")
@json_option
@pass_client
def delete(client: "Client", name: str, as_json: bool) -> None:
    """Stop serving an upstream, and delete its credential."""
    client.delete_upstream(name)
    if as_json:
        print_json({"name": name, "deleted": True})
    else:
        click.echo(f"Deleted {name}. It takes up to 5 seconds, and its open holds stay.")


def _print(upstream: "Upstream", as_json: bool) -> None:
    if as_json:
        print_json(upstream)
        return
    unit, model = upstream.unit, upstream.model and f"{upstream.model} at {upstream.provider}"
    if model and upstream.prices == "fallback":
        model += f" (counts tokens only: its prices are not in {unit})"
    header = upstream.credential_header or "Authorization, as a bearer token"
    print_fields(
        {
            "Name": upstream.name,
            "Gateway path": upstream.path,
            "Agent": upstream.url,
            "Unit": unit,
            "Ceiling": format_amount(upstream.ceiling, unit),
            "Minimum": format_amount(upstream.minimum, unit) if upstream.minimum else None,
            "Model": model,
            "Fallback price": f"{format_amount(upstream.fallback_price, unit)} a million tokens",
            "Credential": f"sent in {header}" if upstream.has_credential else None,
        }
    )
