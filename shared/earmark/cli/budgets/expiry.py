"""Turns --expires-in into a time, and into the same time when the command is repeated."""

import math
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from earmark.client.errors import Conflict, NotFound
from earmark.definitions import Code

if TYPE_CHECKING:
    from earmark import Client

Rules = dict[str, Any]

_OTHER_TERMS = (Code.KEY_REUSED, Code.BUDGET_EXISTS)
# How long before its decision a request can have been written, likeliest first. The client stops
# retrying well within a minute, and knows the server's clock to a second.
_DELAYS_S = (0, 1, -1, *range(2, 60))


def from_now(client: Client, rules: Rules) -> Rules:
    """The rules, with a relative expiry counted from now on the server's clock."""
    if "expires_in" not in rules:
        return rules
    client.health()
    return _counted_from(client.now(), rules)


def send_repeatably[Answer](
    client: Client,
    rules: Rules,
    send: Callable[[Rules], Answer],
    first_decided_at: Callable[[], datetime],
) -> Answer:
    """Sends a request, or the one that an earlier run of the same command sent.

    The server keeps only a digest of the first request, so each expiry that it can have had is
    tried in turn. A wrong one is refused and changes nothing.
    """
    try:
        return send(from_now(client, rules))
    except Conflict as conflict:
        if "expires_in" not in rules or conflict.code not in _OTHER_TERMS:
            raise
        refusal = conflict
    try:
        decided_at = first_decided_at()
    except NotFound:
        raise refusal from None
    for delay_s in _DELAYS_S:
        try:
            return send(_counted_from(decided_at - timedelta(seconds=delay_s), rules))
        except Conflict as conflict:
            if conflict.code not in _OTHER_TERMS:
                raise
    raise refusal


def _counted_from(start: datetime, rules: Rules) -> Rules:
    others = dict(rules)
    seconds = math.ceil(others.pop("expires_in").total_seconds())
    # The milliseconds depend on the duration. Otherwise 90s would pass for a repeat of 60s that
    # was written half a minute earlier.
    duration = timedelta(seconds=seconds, milliseconds=-(seconds % 1000))
    return others | {"expires_at": start.replace(microsecond=0) + duration}
