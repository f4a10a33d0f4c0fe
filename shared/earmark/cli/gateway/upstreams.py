"""`earmark upstreams`."""

import os
import re
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import click

from earmark.cli.common.options import json_option, pass_client
from earmark.cli.common.output import print_fields, print_json, print_list
from earmark.client.amounts import format_amount

if TYPE_CHECKING:
    from earmark import Client
    from earmark.wire.upstreams import Upstream

# What each kind is called, the options that it needs, and those that are the other kind's.
_KINDS = {
    "a2a": ("An A2A agent", ["ceiling", "fallback_price"], ["region", "prices"]),
    "llm": ("An LLM provider", ["provider"], ["fallback_price", "minimum", "model"]),
}
_RATES = re.compile(r"\$?([0-9]+(?:\.[0-9]+)?) */ *\$?([0-9]+(?:\.[0-9]+)?)")


@click.group()
def upstreams() -> None:
    """Put LLM providers and A2A agents behind the gateway."""


@upstreams.command()
@click.argument("name")
@click.argument("upstream_url", required=False)
@click.option(
    "--kind",
    type=click.Choice(["llm", "a2a"]),
    help="By default llm if there is a provider, and no model or fallback price.",
)
@click.option("--provider", help="Who sells the models, such as openai, anthropic or aws.")
@click.option(
    "--credential-env",
    metavar="VARIABLE",
    help="The environment variable that holds the upstream's own credential.",
)
@click.option(
    "--credential-header",
    metavar="HEADER",
    help="Send the credential as it is in this header, and not in the usual way.",
)
@click.option(
    "--ceiling",
    metavar="AMOUNT",
    help="What to hold for each call to an agent, or for a provider's work that has no bound.",
)
@click.option("--unit", help="The unit of the callers' budgets, if not that of the ceiling.")
@click.option("--region", help="llm: the region of the provider aws.")
@click.option(
    "--price",
    "prices",
    metavar="MODEL=PRICE",
    multiple=True,
    help="llm: dollars for a million tokens in and out, as 0.15/0.60, or a known model that "
    "costs the same. Repeat it for more models.",
)
@click.option(
    "--fallback-price",
    metavar="AMOUNT",
    help="a2a: the price of a million tokens, where no model's price applies.",
)
@click.option("--minimum", metavar="AMOUNT", help="a2a: the least that a call costs.")
@click.option("--model", help="a2a: the agent's model, such as gpt-4o.")
@json_option
@pass_client
def put(
    client: Client,
    name: str,
    upstream_url: str | None,
    kind: str | None,
    credential_env: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Serve an LLM provider as /llm/NAME, or the agent at UPSTREAM_URL as /a2a/NAME.

    A well-known provider needs only --provider and --credential-env. An agent needs --ceiling and
    --fallback-price. Replaces all earlier settings of NAME, its credential included.
    """
    settings = {option: value for option, value in options.items() if value}
    is_llm = "provider" in settings and not settings.keys() & {"model", "fallback_price"}
    _require_options_of(kind := kind or ("llm" if is_llm else "a2a"), settings)
    if credential_env is not None:
        settings["credential"] = os.environ.get(credential_env, "").strip()
        if not settings["credential"]:
            # Not quoted: it may be the credential itself.
            raise click.UsageError("--credential-env must name a variable that is set.")
    if kind == "llm":
        prices = dict(map(_price, settings.pop("prices", ())))
        upstream = client.put_llm_upstream(name, url=upstream_url, prices=prices, **settings)
    elif upstream_url:
        upstream = client.put_upstream(name, upstream_url, **settings)
    else:
        raise click.UsageError("An A2A agent needs its UPSTREAM_URL.")
    _print(upstream, as_json)


def _require_options_of(kind: str, given: Collection[str]) -> None:
    what, needed, foreign = _KINDS[kind]
    for option in needed:
        if option not in given:
            raise click.UsageError(f"{what} needs {_flag(option)}.")
    for option in foreign:
        if option in given:
            raise click.UsageError(f"{what} takes no {_flag(option)}.")


def _flag(option: str) -> str:
    return "--" + option.replace("_", "-").removesuffix("s")


def _price(written: str) -> tuple[str, str | dict[str, str]]:
    model, _, price = (part.strip() for part in written.partition("="))
    if rates := _RATES.fullmatch(price):
        return model, {"input_mtok": rates[1], "output_mtok": rates[2]}
    if not (model and price[:1].isalpha()):
        raise click.UsageError("Write --price as llama3=0.15/0.60, or as my-model=gpt-4o.")
    return model, price


@upstreams.command()
@click.argument("name")
@json_option
@pass_client
def show(client: Client, name: str, as_json: bool) -> None:
    """Show an upstream's settings."""
    _print(client.upstream(name), as_json)


@upstreams.command("list")
@json_option
@pass_client
def list_upstreams(client: Client, as_json: bool) -> None:
    """List the upstreams."""

    def row(upstream: Upstream) -> list[object]:
        ceiling = _amount(upstream.ceiling, upstream.unit)
        return [upstream.name, upstream.kind, ceiling, upstream.model, upstream.url]

    headings = ["name", "kind", ">ceiling", "model", "url"]
    print_list(client.upstreams(), as_json, headings, row, "There are no upstreams.")


@upstreams.command()
@click.argument("name")
@json_option
@pass_client
def delete(client: Client, name: str, as_json: bool) -> None:
    """Stop serving an upstream, and delete its credential."""
    client.delete_upstream(name)
    if as_json:
        print_json({"name": name, "deleted": True})
    else:
        click.echo(f"Deleted {name}. It takes up to 5 seconds, and its open holds stay.")


def _print(upstream: Upstream, as_json: bool) -> None:
    if as_json:
        print_json(upstream)
        return
    unit, model = upstream.unit, upstream.model and f"{upstream.model} at {upstream.provider}"
    if model and upstream.prices == "fallback":
        model += f" (counts tokens only: its prices are not in {unit})"
    credential = None
    if upstream.has_credential:
        credential = f"sent in {upstream.credential_header or 'Authorization, as a bearer token'}"
    elif upstream.region:
        credential = "the gateway's own role"
    fallback_price = _amount(upstream.fallback_price, unit)
    own_prices = upstream.prices if isinstance(upstream.prices, dict) else {}
    print_fields(
        {
            "Name": upstream.name,
            "Gateway path": upstream.path,
            "Agent" if upstream.kind == "a2a" else "URL": upstream.url,
            "Provider": None if model else upstream.provider,
            "Region": upstream.region,
            "Unit": unit,
            "Ceiling": _amount(upstream.ceiling, unit),
            "Minimum": _amount(upstream.minimum, unit),
            "Model": model,
            "Fallback price": fallback_price and f"{fallback_price} a million tokens",
            "Own prices": ", ".join(own_prices) or None,
            "Credential": credential,
        }
    )


def _amount(amount: int | None, unit: str) -> str | None:
    return format_amount(amount, unit) if amount else None
