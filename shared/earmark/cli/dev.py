"""`earmark dev`: the whole service on this machine."""

import os
import signal
from contextlib import suppress
from typing import Any

import click

_SWEEP_SECONDS = 2


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="The port on 127.0.0.1. 0 picks a free one.",
)
@click.option(
    "--workers",
    type=click.IntRange(1, 256),
    default=16,
    show_default=True,
    help="The most processes that one function runs at once.",
)
@click.option(
    "--gateway-port",
    type=click.IntRange(0, 65535),
    help="Also serve the A2A gateway, on this port. Needs the extra `gateway`.",
)
@click.option("--verbose", is_flag=True, help="Show the functions' logs, not only their errors.")
def dev(port: int, workers: int, gateway_port: int | None, verbose: bool) -> None:
    """Serve Earmark on this machine, with its data in memory.

    Runs the real handlers on an emulator and never contacts AWS. The admin secret is
    EARMARK_ADMIN_KEY, or a fresh one that is printed.
    """
    from earmark.local import Stack, StackError

    # A shell starts background jobs with SIGINT ignored, so it is set here as well.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    given_key = os.environ.get("EARMARK_ADMIN_KEY", "").strip()
    stack = Stack(
        port,
        given_key or None,
        workers=workers,
        sweep_seconds=_SWEEP_SECONDS,
        on_alert=_print_alert,
        verbose=verbose,
        gateway_port=gateway_port,
    )
    try:
        with suppress(KeyboardInterrupt), stack:
            key = '"$EARMARK_ADMIN_KEY"' if given_key else stack.admin_key
            gateway = stack.gateway_url and f"The A2A gateway is at {stack.gateway_url}/a2a/NAME.\n"
            click.echo(
                f"Earmark is serving at {stack.url}. It never contacts AWS.\n"
                f"{gateway or ''}"
                "Its data lives in memory, and is gone when you stop it with Ctrl-C.\n\n"
                f"  export EARMARK_URL={stack.url}\n"
                f"  export EARMARK_KEY={key}\n"
            )
            stack.wait()
            raise StackError("The local stack stopped unexpectedly, and its data is gone.")
    except StackError as error:
        raise click.ClickException(str(error)) from error


def _print_alert(alert: dict[str, Any]) -> None:
    click.echo(f"Alert ({alert['kind']}): {alert['message']}")
