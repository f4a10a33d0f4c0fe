"""`earmark apply`: makes budgets, their limits and members' own limits match a file."""

from typing import TYPE_CHECKING, BinaryIO

import click

from earmark.cli.common.failures import Exit, document, explain
from earmark.cli.common.options import json_option, pass_client
from earmark.cli.common.output import note, print_json, print_table
from earmark.client.errors import EarmarkError, OutcomeUnknown

if TYPE_CHECKING:
    from earmark import Client
    from earmark.cli.apply.differences import Change
    from earmark.cli.apply.sections import Faults

_FAULTS_SHOWN = 20


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option("--dry-run", is_flag=True, help="Print the difference, and change nothing.")
@json_option
@pass_client
def apply(client: Client, file: BinaryIO, dry_run: bool, as_json: bool) -> None:
    """Make budgets and their limits match a YAML file.

    The whole file is checked before anything changes. A rule or a limit that a budget in it leaves
    out is removed. Other budgets stay as they are, and none is ever closed or unfrozen.

    \b
      budgets:
        research:
          limit: 4000 USD
          period: monthly
          limits:
            customer-daily:
              limit: 50 USD
              period: daily
              per: customer
              members:
                acme: 200 USD
    """
    from earmark.cli.apply.planning import carry_out, changeset_for
    from earmark.cli.apply.yaml_nodes import MOST_BYTES

    changeset = changeset_for(client, file.read(MOST_BYTES + 1))
    if changeset.faults:
        _print_faults(getattr(file, "name", "-"), changeset.faults, as_json)
        raise click.exceptions.Exit(Exit.INVALID)
    changes, failure = changeset.changes, None
    if not dry_run:
        made: set[Change] = set()
        try:
            carry_out(client, changeset, made)
        except EarmarkError as error:
            failure = error
        except KeyboardInterrupt:
            failure = OutcomeUnknown("It was interrupted.")
        changes = [change for change in changes if change in made]
    _print_changes(changes, dry_run, failure, as_json)
    for remark in changeset.remarks:
        note(remark)
    if failure:
        code = explain(failure)
        note(f"Made {len(changes):,} of {_count(changeset.changes)}. It is safe to run it again.")
        raise click.exceptions.Exit(code)
    if not changes:
        note("There is nothing to change.")
    elif dry_run:
        note(f"Would make {_count(changes)}. Nothing was changed.")
    else:
        note(f"Made {_count(changes)}.")


def _print_faults(file_name: str, faults: Faults, as_json: bool) -> None:
    # Through an alias, one line can be at fault many times.
    found = sorted({(fault.line, str(fault)) for fault in faults})
    lines = [f"{file_name}, line {line}: {message}" for line, message in found]
    if as_json:
        errors = [{"line": line, "detail": message} for line, message in found]
        print_json({"code": "invalid", "detail": lines[0], "errors": errors})
    for line in lines[:_FAULTS_SHOWN]:
        note(f"Error: {line}")
    if len(lines) > _FAULTS_SHOWN:
        note(f"... and {len(lines) - _FAULTS_SHOWN:,} more, which --json lists.")
    note("Nothing was changed.")


def _print_changes(
    changes: list[Change], dry_run: bool, failure: EarmarkError | None, as_json: bool
) -> None:
    rows = [[each.action, each.budget, each.limit_name, each.member, each.what] for each in changes]
    if as_json:
        names = ("action", "budget", "limitName", "member", "what")
        listed = [dict(zip(names, row, strict=True)) for row in rows]
        print_json({"dryRun": dry_run, "changes": listed, "error": failure and document(failure)})
    else:
        print_table(["action", "budget", "limit", "member", "what"], rows)


def _count(changes: list[Change]) -> str:
    return "1 change" if len(changes) == 1 else f"{len(changes):,} changes"
