"""`earmark vocabularies`: the only code that downloads one."""

from pathlib import Path
from typing import BinaryIO

import click

from earmark.cli.common.options import json_option
from earmark.cli.common.output import note, print_json, print_list, safe
from earmark.pricing.tokenizers import PINS, Vocabularies, WrongFile, default_directory

# The largest pinned file is 15 MB.
_LARGEST_BYTES = 32 * 1024 * 1024

directory_option = click.option(
    "--directory",
    type=click.Path(file_okay=False, path_type=Path),
    default=default_directory,
    help="Where they are kept: EARMARK_VOCABULARIES, or else ./vocabularies.",
)


@click.group()
def vocabularies() -> None:
    """Give the gateway its tokenizers.

    `sam build` and `earmark dev` take them from ./vocabularies. Where one is absent, the gateway
    counts bytes.
    """


@vocabularies.command("list")
@directory_option
@json_option
def list_vocabularies(directory: Path, as_json: bool) -> None:
    """Show each vocabulary, and whether its pinned file is there."""
    folder = Vocabularies(directory)
    rows = [
        {"name": name, "status": _status(folder, name), "models": pin.models, "sha256": pin.sha256}
        for name, pin in PINS.items()
    ]
    print_list(rows, as_json, list(rows[0]), lambda row: list(row.values()), "")


@vocabularies.command()
@click.argument("names", nargs=-1, required=True, type=click.Choice(list(PINS)))
@click.option(
    "--from", "source", type=click.File("rb"), help="Take this file, and download nothing."
)
@directory_option
@json_option
def add(names: tuple[str, ...], source: BinaryIO | None, directory: Path, as_json: bool) -> None:
    """Download vocabularies from their makers, and keep each if its SHA-256 is the pinned one."""
    if source and len(names) > 1:
        raise click.UsageError("--from is one file, so give one name.")
    folder = Vocabularies(directory)
    for name in names:
        try:
            if source or _status(folder, name) != "present":
                folder.add(name, source.read(_LARGEST_BYTES) if source else _download(name))
        except (WrongFile, OSError) as error:
            raise click.ClickException(safe(f"{name} was not added. {error}")) from error
        if not as_json:
            click.echo(f"{name} is in {safe(str(directory))}.")
    if as_json:
        print_json({"directory": str(directory), "present": names})


def _status(folder: Vocabularies, name: str) -> str:
    try:
        folder.read(name)
    except FileNotFoundError:
        return "absent"
    except WrongFile, OSError:
        return "damaged"
    return "present"


def _download(name: str) -> bytes:
    import httpx2

    url = PINS[name].url
    note(f"Downloading {url}")
    try:
        return httpx2.get(url, timeout=30, follow_redirects=True).raise_for_status().content
    except httpx2.HTTPError as error:
        raise OSError(f"The download failed ({error}). Get it elsewhere and use --from.") from error
