"""A named limit's terms, as people write and read them."""

from typing import TYPE_CHECKING

from earmark.cli.common.options import read_name
from earmark.cli.common.periods import period_in_words
from earmark.client.amounts import format_amount, parse_amount
from earmark.client.errors import InvalidInput
from earmark.client.periods import period_named
from earmark.definitions import Counts, Mode

if TYPE_CHECKING:
    from earmark.wire import answers, requests

_CALLS = "calls"


def counts_of(amount: str, unit: str) -> Counts:
    """What a limit of this amount counts, where that is not said."""
    is_calls = amount.lower().endswith(("call", "calls")) and unit != _CALLS
    return Counts.CALLS if is_calls else Counts.AMOUNT


def read_counted(amount: str, counts: str, unit: str) -> int:
    """A limit's amount as a number of calls, or of the budget's unit."""
    if counts == Counts.AMOUNT:
        return parse_amount(amount, unit)
    try:
        return parse_amount(amount, _CALLS)
    except InvalidInput:
        raise InvalidInput(
            f"This limit counts calls, and {amount!r} is not a number of them. Write '100 calls'."
        ) from None


def counted_in_words(amount: int, counts: str, unit: str) -> str:
    return format_amount(amount, _CALLS if counts == Counts.CALLS else unit)


def read_per(per: str, has_period: bool) -> str:
    """Refuses `per: day`, which would deny every request that has no label named "day"."""
    if not has_period and (period := period_named(per)):
        raise InvalidInput(
            f"`per` takes a label's name, or agent, resource or request. For totals that start "
            f"again each {period}, give that as the period."
        )
    return read_name(per.lower())


def limit_in_words(limit: requests.Limit | answers.BudgetLimit, unit: str) -> str:
    """Such as "50.00 USD per customer every day (UTC) for llm:*"."""
    period, resources = limit.period, limit.resources
    parts = [
        counted_in_words(limit.limit, limit.counts, unit),
        limit.per and f"per {limit.per}",
        period and period_in_words(period.every, period.time_zone),
        None if resources is None else f"for {' and '.join(resources) or 'no resource'}",
        "(watching only)" if limit.mode == Mode.WATCH else None,
    ]
    return " ".join(part for part in parts if part)


def denial_in_words(reason: str | None, limit_name: str | None, member: str | None) -> str:
    """Such as "over_limit: limit daily, member acme"."""
    which = f": limit {limit_name}" if limit_name else ""
    return f"{reason}{which}" + (f", member {member}" if member else "")
