"""`earmark restore`: from a table that DynamoDB restored, into a stack."""

import click

from earmark.cli.common.failures import Exit
from earmark.cli.common.options import json_option
from earmark.cli.common.output import note, print_json, print_table
from earmark.cli.stack.deployed import Deployed, pass_stack


@click.command()
@click.option("--from", "table", required=True, metavar="TABLE", help="The restored table.")
@json_option
@pass_stack
def restore(stack: Deployed, table: str, as_json: bool) -> None:
    """Copy the budgets of a restored backup into a stack, frozen, using your AWS credentials.

    Keys are left behind, because a backup brings revoked ones back. So is a budget that the
    stack has already, or whose items disagree with its journal. Exits 1 unless all were copied.
    """
    from earmark.service import restoration
    from earmark.store.connection import StoreError

    try:
        outcomes = restoration.restore(stack.service, table)
    except StoreError as error:
        raise click.ClickException(
            f"The copy stopped. No budget is half there, so run the command again. Cause: {error}"
        ) from error
    if as_json:
        print_json([outcome._asdict() for outcome in outcomes])
    else:
        rows = [(o.budget, o.problem or "restored") for o in outcomes]
        print_table(["Budget", "Outcome"], rows)
    if not outcomes:
        note(f"The table {table} holds no budget.")
    if not outcomes or any(outcome.problem for outcome in outcomes):
        raise click.exceptions.Exit(Exit.FAILED)
