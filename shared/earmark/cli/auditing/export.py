"""`earmark export` and `earmark public-key`: what an auditor takes away from the service."""

import signal
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from earmark.audit.envelopes import Envelope
from earmark.audit.files import Source, written
from earmark.audit.findings import KEPT_OF_EACH_KIND, Unusable
from earmark.audit.journals import export_format
from earmark.audit.journals.entries import Checkpoint
from earmark.audit.journals.export_format import LastLine, OpenHold
from earmark.audit.wording import counted
from earmark.cli.common.journal_pages import PAGE_ENTRIES, RawEntry, at_most, exactly, pages_between
from earmark.cli.common.options import json_option, pass_client
from earmark.cli.common.output import note, print_json
from earmark.client.errors import EarmarkError

if TYPE_CHECKING:
    from earmark.client.clients import Client

FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("budget")
@click.option("--out", type=FILE, required=True, help="The file to write.")
@click.option("--force", is_flag=True, help="Replace an export that this one does not extend.")
@json_option
@pass_client
def export(client: Client, budget: str, out: Path, force: bool, as_json: bool) -> None:
    """Save BUDGET's journal, one entry to a line, with a signed checkpoint as its last line.

    The export is of the moment it starts, however much is spent while it runs.
    """
    older = None if force else _checkpoint_in(out)
    with removed_if_terminated(), written(out) as file:
        # Listed before the checkpoint is made, so that the export must have each one's decision.
        holds = _open_holds(client, budget)
        envelope = msgspec.convert(client.checkpoint(budget).model_dump(), LastLine)
        try:
            checkpoint = export_format.open_checkpoint(envelope)
        except ValueError as error:
            raise EarmarkError(f"The service's checkpoint cannot be used: {error}.") from None
        last = checkpoint.state_revision
        if older and not _still_stands(client, older, checkpoint):
            raise Unusable(
                f"{out} is an export of '{older.budget}' up to revision {older.state_revision} "
                "that this one would not extend, so it may be evidence. Nothing was written. "
                "Export to another file and audit that with --since, or give --force."
            )
        with (
            closing(pages_between(client, budget, 1, last)) as chunks,
            click.progressbar(
                length=last, label="Exporting", show_pos=True, file=sys.stderr
            ) as bar,
        ):
            for entries in chunks:
                file.writelines(map(export_format.entry_line, entries))
                holds -= _decided(entries)
                bar.update(len(entries))
        envelope.unknown_holds = _unknown(client, budget, holds, last)
        file.write(msgspec.json.encode(envelope) + b"\n")
    if as_json:
        print_json({"file": str(out), "entries": last, **msgspec.to_builtins(checkpoint)})
    else:
        note(f"Wrote {counted(last, 'entry', 'entries')} and a signed checkpoint to {out}.")
    if envelope.unknown_holds:
        note(f"The service has open holds that the journal lacks. Audit {out} to see them.")


@click.command()
@click.option("--out", type=FILE, help="Write the key to this file.")
@json_option
@pass_client
def public_key(client: Client, out: Path | None, as_json: bool) -> None:
    """Print the key that verifies checkpoints, as PEM. Fetch it once, and keep it."""
    pem = client.public_key()
    if out:
        if out.is_file() and out.read_bytes().split() not in ([], pem.encode().split()):
            raise Unusable(
                f"{out} holds something else, perhaps the key of older exports. "
                "Nothing was written. Choose another name."
            )
        with written(out) as file:
            file.write(pem.encode())
    if as_json:
        print_json({"pem": pem})
    elif not out:
        click.echo(pem, nl=False)


@contextmanager
def removed_if_terminated() -> Iterator[None]:
    """Makes SIGTERM unwind the stack as Ctrl-C does, so that no partial file stays behind."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _checkpoint_in(path: Path) -> Checkpoint | None:
    """The checkpoint of the export that is at `path` now, if one is."""
    if not path.is_file():
        return None
    with suppress(ValueError):
        last_line = deque(filter(str.strip, Source(path).lines()), maxlen=1)[0]
        return export_format.open_checkpoint(msgspec.json.decode(last_line, type=Envelope))
    return None


def _still_stands(client: Client, older: Checkpoint, now: Checkpoint) -> bool:
    if older.budget != now.budget or older.state_revision > now.state_revision:
        return False
    (entry,) = exactly(client, now.budget, older.state_revision, 1)
    return bool(entry["digest"] == older.digest)


def _open_holds(client: Client, budget: str) -> set[OpenHold]:
    return {
        OpenHold(hold.operation_key, hold.state_revision, hold.amount)
        for hold in client.holds(budget)
    }


def _decided(entries: list[RawEntry]) -> set[OpenHold]:
    return {
        OpenHold(entry["operationKey"], entry["stateRevision"], entry["consumption"]["requested"])
        for entry in entries
        if entry.get("decision") in ("permit", "await")
    }


def _unknown(client: Client, budget: str, holds: set[OpenHold], last: int) -> tuple[OpenHold, ...]:
    """Those of `holds`, which the export lacks, that were not just then being committed."""
    if any(hold.state_revision > last for hold in holds):
        holds = holds - _decided(at_most(client, budget, last + 1, PAGE_ENTRIES))
    return tuple(sorted(holds, key=lambda hold: hold.state_revision)[:KEPT_OF_EACH_KIND])
