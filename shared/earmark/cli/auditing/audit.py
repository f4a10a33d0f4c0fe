"""`earmark audit`: checks exports or sets of records, with no network."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import click
import msgspec

from earmark.audit import keys
from earmark.audit.files import Source
from earmark.audit.findings import Finding, Unusable
from earmark.audit.journals.checking import audit_journals
from earmark.audit.journals.export_format import first_members
from earmark.audit.results import AuditResult, JournalSummary, LimitSummary, ListedOperation
from earmark.audit.wording import counted, money, when
from earmark.cli.common.failures import Exit
from earmark.cli.common.options import json_option
from earmark.cli.common.output import print_fields, print_json, print_table, safe

# Unchecked by click, so that a missing file is reported like any other that cannot be read.
PATH = click.Path(readable=False, path_type=Path)

_SHOWN = 20


public_key_option = click.option(
    "--public-key",
    "key_paths",
    type=PATH,
    metavar="PEM",
    multiple=True,
    required=True,
    help="A key to trust. Give it again to trust several.",
)


@click.command()
@click.argument("files", metavar="FILE...", type=PATH, nargs=-1, required=True)
@public_key_option
@click.option(
    "--since",
    type=PATH,
    metavar="OLDER",
    multiple=True,
    help="An older export, or its last line. History must only have been added to.",
)
@click.option(
    "--receipt",
    "receipts",
    metavar="DIGEST",
    multiple=True,
    help="A decision's receipt, which the journal must contain.",
)
@json_option
def audit(
    files: Sequence[Path],
    key_paths: Sequence[Path],
    since: Sequence[Path],
    receipts: Sequence[str],
    as_json: bool,
) -> None:
    """Check exported journals, or sets of signed records, offline.

    Give a budget's export together with its sub-budgets' to check them against each other.
    Exits with 0 if all is sound, 1 if there are findings and 2 if the input cannot be read.
    """
    result = within_memory(lambda: _audit(files, key_paths, since, receipts))
    if as_json:
        within_memory(lambda: print_json(msgspec.to_builtins(result)))
    else:
        _print_result(result)
    click.get_current_context().exit(Exit.OK if result.sound else Exit.FAILED)


def _audit(
    files: Sequence[Path], key_paths: Sequence[Path], since: Sequence[Path], receipts: Sequence[str]
) -> AuditResult:
    sources = [Source(path) for path in files]
    if any(map(first_members, sources)):
        olders = [Source(path) for path in since]
        return audit_journals(sources, keys.checkpoint_keys(key_paths), olders, receipts)
    from earmark.audit.records.set_format import read_sets
    from earmark.audit.records.sets import audit_set

    envelopes = read_sets(sources)
    if since or receipts:
        raise Unusable("--since and --receipt are checked against a journal, not records.")
    return audit_set(envelopes, keys.record_keys(key_paths))


def within_memory[T](job: Callable[[], T]) -> T:
    """Gives running out of memory the exit code of unusable input, since 1 means findings."""
    with suppress(MemoryError):
        return job()
    # Only here has the job's memory been freed.
    raise Unusable("Memory ran out, so there is no verdict. Run this again with more memory.")


def print_findings(result: AuditResult) -> None:
    several = len({finding.budget for finding in result.findings}) > 1 or len(result.journals) > 1
    if result.under_old_rules:
        click.echo(
            "Not findings, since the old rules allowed them, but ways past a period's limit:"
        )
        _print_some(result.under_old_rules, result.under_old_rules_counts, several)
        click.echo()
    _print_some(result.findings, result.finding_counts, several)


def _print_some(findings: list[Finding], counts: dict[str, int], name_budgets: bool) -> None:
    for code, count in counts.items():
        for finding in [each for each in findings if each.code == code][:_SHOWN]:
            budget = f" in {finding.budget}" if name_budgets and finding.budget else ""
            click.echo(safe(f"{code}{budget}: {finding.message}"))
        if count > _SHOWN:
            click.echo(f"{code}: and {count - _SHOWN:,} more.")


def _print_result(result: AuditResult) -> None:
    for journal in result.journals:
        _print_journal(journal)
    if summary := result.record_set:
        print_fields({"Records": summary.records, "Valid": summary.valid, "Limits": summary.groups})
        click.echo()
    for receipt in result.receipts:
        of = f", about '{receipt.operation_key}'" if receipt.operation_key else ""
        where = f"revision {receipt.revision} of '{receipt.budget}'{of}"
        click.echo(safe(f"Receipt {receipt.digest} is {where}."))
    for line in result.notes:
        click.echo(safe(line))
    click.echo("Not checked:")
    for line in result.not_checked:
        click.echo(f"- {line}")
    click.echo()
    print_findings(result)
    total = sum(result.finding_counts.values())
    click.echo(f"Not sound: {counted(total, 'finding')}." if total else "Sound: no findings.")


def _print_journal(journal: JournalSummary) -> None:
    checkpoint, totals, unit = journal.checkpoint, journal.totals, journal.unit or ""
    print_fields(
        {
            "Budget": journal.budget,
            "Entries": f"{journal.entries:,}",
            "Checkpoint": checkpoint
            and f"revision {checkpoint.state_revision} at {when(checkpoint.at)}",
            "Limit": totals and money(totals.limit, unit),
            "Consumed": totals and money(totals.consumed, unit),
            "Reserved": totals and money(totals.reserved, unit),
        }
    )
    if journal.limits:
        click.echo()
        print_table(
            ["Named limit", "Mode", "Per", ">Members", ">Limit", ">Consumed", ">Reserved"],
            (_limit_row(limit, unit) for limit in journal.limits),
        )
    _print_operations(counted(len(journal.open_holds), "open hold"), journal.open_holds, unit)
    _print_operations(counted(len(journal.flagged), "flagged operation"), journal.flagged, unit)
    click.echo()


def _limit_row(limit: LimitSummary, unit: str) -> list[object]:
    amounts = (
        counted(amount, "call") if limit.counts == "calls" else money(amount, unit)
        for amount in (limit.limit, limit.consumed, limit.reserved)
    )
    return [limit.name, limit.mode, limit.per, limit.members, *amounts]


def _print_operations(title: str, operations: list[ListedOperation], unit: str) -> None:
    if not operations:
        return
    more = f" (the first {_SHOWN}; --json lists all)" if len(operations) > _SHOWN else ""
    click.echo(f"\n{title}{more}:")
    print_table(
        ["Operation", ">Revision", "Decided", "Agent", ">Asked", ">Held", ">Consumed", "Flags"],
        (
            [
                each.operation_key,
                each.revision,
                each.at,
                each.agent,
                *(money(amount, unit) for amount in (each.amount, each.reserved, each.consumed)),
                each.flags,
            ]
            for each in operations[:_SHOWN]
        ),
    )
