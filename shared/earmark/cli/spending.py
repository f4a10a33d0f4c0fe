"""The commands that follow one spend: check, authorize, claim, observe and refund."""

from collections.abc import Callable
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import click

from earmark import strict_json
from earmark.cli.budgets.limit_terms import denial_in_words
from earmark.cli.common.failures import Exit, repeatable_under
from earmark.cli.common.options import (
    amount_argument,
    json_option,
    label_option,
    operation_key_option,
    pass_client,
    reason_option,
)
from earmark.cli.common.output import print_fields, print_json, safe
from earmark.cli.common.times import Duration
from earmark.cli.holds.listing import operation_fields, print_operation
from earmark.client.amounts import format_amount
from earmark.definitions import Code, Effect

if TYPE_CHECKING:
    from earmark import Client


def _request_options(command: Callable[..., None]) -> Callable[..., None]:
    for add in (
        click.option(
            "--arguments-digest", metavar="HEX", help="A SHA-256 of the call's arguments."
        ),
        label_option("A label that limits can count by: customer=acme."),
        operation_key_option,
        click.option("--action", default="call", show_default=True, help="What will be done."),
        click.option("--resource", required=True, help="What the money is for: tool:search."),
        amount_argument("amount"),
        click.argument("budget"),
    ):
        command = add(command)
    return command


@click.command()
@_request_options
@click.option(
    "--wait-for-approval",
    type=Duration(),
    help="If a person has to approve it, wait this long for the verdict: 90s, 1h.",
)
@click.option("--no-approval", is_flag=True, help="If a person has to approve it, be denied.")
@json_option
@pass_client
def authorize(
    client: Client,
    operation_key: str | None,
    wait_for_approval: timedelta | None,
    no_approval: bool,
    as_json: bool,
    **request: Any,
) -> None:
    """Ask to spend an AMOUNT such as 0.40 USD, and hold it.

    Exits 0 only with a permit: 3 is a denial, 4 an unknown outcome, and 10 a request that still
    awaits a person's approval.
    """
    if no_approval and wait_for_approval is not None:
        raise click.UsageError("Give --wait-for-approval or --no-approval, not both.")
    seconds = wait_for_approval.total_seconds() if wait_for_approval else None
    with repeatable_under("--operation-key", operation_key) as key:
        wait = False if no_approval else seconds
        permit = client.authorize(operation_key=key, wait_for_approval=wait, **request)
    if as_json:
        print_json(permit)
        return
    read = permit.consumption
    print_fields(
        {
            "Decision": "permit (a retry: nothing more is held)" if permit.replayed else "permit",
            "Operation": permit.operation_key,
            "Held": format_amount(read.requested, read.unit),
            # A retry carries the balance of the first decision, which is out of date.
            "Available": None
            if permit.replayed
            else format_amount(permit.room - read.requested, read.unit),
            "Resets": permit.resets_at,
            "Would be denied by": permit.would_deny_by or None,
        }
    )


@click.command()
@_request_options
@json_option
@pass_client
def check(client: Client, as_json: bool, **request: Any) -> None:
    """Ask whether a spend would be permitted now.

    Holds nothing and promises nothing. Exits 3 if it would be denied, and 10 if a person would
    have to approve it.
    """
    answer = client.check(**request)
    would_wait = answer.reason == Code.AWAITING_APPROVAL
    if as_json:
        print_json(answer)
    else:
        why = denial_in_words(answer.reason, answer.limit_name, answer.member)
        verdict = "permitted" if answer.would_permit else f"denied ({why})"
        fate = "await a person's approval" if would_wait else f"be {verdict}"
        click.echo(safe(f"It would {fate}. Nothing was held."))
        if answer.room is not None:
            room = format_amount(answer.room, client.unit(request["budget"]))
            print_fields({"Available": room, "Would be denied by": answer.would_deny_by or None})
    if not answer.would_permit:
        click.get_current_context().exit(Exit.AWAITING_APPROVAL if would_wait else Exit.DENIED)


@click.command()
@click.argument("budget")
@click.argument("operation_key")
@click.option("--claim-key", metavar="KEY", help="Give the same one to retry. Random by default.")
@json_option
@pass_client
def claim(
    client: Client, budget: str, operation_key: str, claim_key: str | None, as_json: bool
) -> None:
    """Claim a permit's one run, before doing the work.

    Exits 8 if someone else has it. Reporting `none` or a lower cost under another name takes
    the claim key.
    """
    with repeatable_under("--claim-key", claim_key) as key:
        claimed = client.claim(budget, operation_key, claim_key=key)
    if as_json:
        print_json(claimed)
    else:
        print_fields(operation_fields(claimed) | {"Claim key": claimed.claim_key})


def _json_object(_: click.Context, __: click.Parameter, text: str | None) -> object:
    if text is None:
        return None
    try:
        evidence = strict_json.loads(text)
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"It is not usable JSON: {error}.") from None
    if not isinstance(evidence, dict):
        raise click.BadParameter('It must be a JSON object, such as \'{"invoice": "A-17"}\'.')
    return evidence


@click.command()
@click.argument("budget")
@click.argument("operation_key")
@click.argument(
    "effect",
    metavar="EFFECT",
    type=click.Choice([each.value for each in Effect], case_sensitive=False),
)
@amount_argument("amount", required=False)
@click.option("--claim-key", metavar="KEY", help="The one that won the claim, if it has one.")
@click.option("--evidence", metavar="JSON", callback=_json_object, help="An object of up to 1 KB.")
@click.option("--wait", is_flag=True, help="Wait until the balance shows it, for up to 30 s.")
@json_option
@pass_client
def observe(
    client: Client, budget: str, operation_key: str, wait: bool, as_json: bool, **report: Any
) -> None:
    """Report what really happened. EFFECT is one of these:

    \b
    occurred  It happened, and cost AMOUNT or else what was held.
    none      It did not happen and no longer can. This frees the hold.
    unknown   Nobody can tell. The hold stays.
    """
    if wait and report["effect"] == Effect.UNKNOWN:
        raise click.UsageError(
            "`unknown` leaves the hold as it is, so there is nothing to --wait for."
        )
    operation = client.observe(budget, operation_key, **report)
    print_operation(
        client.wait_until_settled(budget, operation_key) if wait else operation, as_json
    )


@click.command()
@click.argument("budget")
@click.argument("operation_key")
@amount_argument("amount")
@reason_option
@click.option("--refund-key", metavar="KEY", help="Give the same one to retry. Random by default.")
@json_option
@pass_client
def refund(client: Client, refund_key: str | None, as_json: bool, **request: Any) -> None:
    """Give consumed money back to the budget."""
    with repeatable_under("--refund-key", refund_key) as key:
        refunded = client.refund(refund_key=key, **request)
    print_operation(refunded, as_json)
