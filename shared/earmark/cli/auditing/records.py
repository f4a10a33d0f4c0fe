"""`earmark keygen` and `earmark records`: a journal as signed agent audit records."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import click
import msgspec

from earmark.audit import keys
from earmark.audit.files import Source
from earmark.audit.findings import Unusable
from earmark.audit.journals.export_format import first_members
from earmark.audit.records.describing import Issuance
from earmark.audit.records.writing import write_records
from earmark.audit.wording import counted
from earmark.cli.auditing.audit import PATH, print_findings, public_key_option, within_memory
from earmark.cli.auditing.export import FILE, removed_if_terminated
from earmark.cli.common.failures import Exit
from earmark.cli.common.options import json_option
from earmark.cli.common.output import note, print_json
from earmark.definitions import MAX_TOTAL

_POSTURES = ("no_network", "allowlist", "sinkhole", "unsafe_bypass_egress")
_REVISION = click.IntRange(1, MAX_TOTAL)


@click.command()
@click.option("--out", type=FILE, required=True, help="The private key's file.")
@json_option
def keygen(out: Path, as_json: bool) -> None:
    """Write an Ed25519 key for signing records, and its public half beside it as .pub.

    Only you can read the private key. No file is ever replaced.
    """
    public, key_id = keys.generate(out)
    if as_json:
        print_json({"privateKey": str(out), "publicKey": str(public), "keyId": key_id})
    else:
        note(f"Wrote {out}, which stays with you, and {public}, which goes to auditors.")


@click.command()
@click.argument("journal", type=PATH)
@public_key_option
@click.option(
    "--signing-key", type=PATH, metavar="PEM", required=True, help="From `earmark keygen`."
)
@click.option(
    "--posture",
    type=click.Choice(_POSTURES),
    required=True,
    help="How the agents' network was confined. Earmark cannot see this: you declare it.",
)
@click.option("--from", "first", type=_REVISION, metavar="N", help="The first revision to record.")
@click.option("--to", "last", type=_REVISION, metavar="N", help="The last revision to record.")
@click.option("--out", type=FILE, required=True, help="The file to write.")
@json_option
def records(
    journal: Path,
    key_paths: Sequence[Path],
    signing_key: Path,
    posture: str,
    first: int | None,
    last: int | None,
    out: Path,
    as_json: bool,
) -> None:
    """Audit JOURNAL, then write a signed record of each decision and observation, as a set.

    Exits with 1 if the audit has findings. Wrong decisions are still recorded, but a journal
    that was tampered with or does not add up gives no records.
    """
    revisions = range(first or 1, (last or MAX_TOTAL) + 1)
    if not revisions:
        raise Unusable(f"--from {first} is after --to {last}.")
    if _holds_an_export_or_key(out):
        raise Unusable(f"{out} is an export or a key. Nothing was written. Choose another name.")
    source, trusted = Source(journal), keys.checkpoint_keys(key_paths)
    key, issue = keys.signing_key(signing_key), Issuance(posture, datetime.now(UTC))
    with removed_if_terminated():
        result, count = within_memory(
            lambda: write_records(source, trusted, key, issue, out, revisions)
        )
    if as_json:
        findings = msgspec.to_builtins(result.findings)
        file = str(out) if count else None
        print_json({"file": file, "records": count, "sound": result.sound, "findings": findings})
    else:
        print_findings(result)
        note(
            f"Wrote {counted(count, 'signed record')} to {out}."
            if count
            else "Records would vouch for a journal that is not sound. Nothing was written."
        )
    click.get_current_context().exit(Exit.OK if result.sound else Exit.FAILED)


def _holds_an_export_or_key(path: Path) -> bool:
    if path.is_file():
        with suppress(Unusable):
            source = Source(path)
            return bool(first_members(source)) or source.first_line.startswith("-----BEGIN")
    return False
