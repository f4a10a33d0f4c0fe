"""The server's time. On a clock that ran fast, every fresh hold would look old enough to free."""

import time
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

# A Date header leaves out the fraction of a second.
_RESOLUTION = timedelta(seconds=1)


def http_date(text: str | None) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text or "")
    except ValueError, OverflowError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


class ServerClock:
    """This machine's clock, corrected by the dates of the server's answers."""

    def __init__(self) -> None:
        self._heard: tuple[str | None, float] = (None, 0)

    def hear(self, date_header: str | None) -> None:
        self._heard = (date_header, time.monotonic())

    def now(self) -> datetime:
        """This machine's time, moved as little as it takes to agree with the last answer."""
        (header, heard_at), local = self._heard, datetime.now(UTC)
        if (said := http_date(header)) is None:
            return local
        earliest = said + timedelta(seconds=time.monotonic() - heard_at)
        return min(max(local, earliest), earliest + _RESOLUTION)
