"""Reading a long run of a journal quickly, as the JSON that the service sent."""

from collections import deque
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from earmark.client.errors import EarmarkError

if TYPE_CHECKING:
    from earmark.client.clients import Client

PAGE_ENTRIES = 1000
_PAGES_IN_FLIGHT = 4

RawEntry = dict[str, Any]


def pages_between(client: Client, budget: str, first: int, last: int) -> Generator[list[RawEntry]]:
    """Entries in order. Revisions fix every page in advance, so several are read at once."""
    pool = ThreadPoolExecutor(_PAGES_IN_FLIGHT)
    waiting: deque[Future[list[RawEntry]]] = deque()
    try:
        for start in range(first, last + 1, PAGE_ENTRIES):
            count = min(PAGE_ENTRIES, last + 1 - start)
            waiting.append(pool.submit(exactly, client, budget, start, count))
            if len(waiting) > _PAGES_IN_FLIGHT:
                yield waiting.popleft().result()
        yield from (page.result() for page in waiting)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def exactly(client: Client, budget: str, first: int, count: int) -> list[RawEntry]:
    """So many entries from revision `first`, which the service has said that it has."""
    entries: list[RawEntry] = []
    # The service cuts a page of large entries short.
    while len(entries) < count:
        page = at_most(client, budget, first + len(entries), count - len(entries))
        if not page:
            raise EarmarkError(
                f"The service named a later revision of '{budget}' but has no revision "
                f"{first + len(entries)}. Nothing was written. Try again."
            )
        entries += page
    return entries


def at_most(client: Client, budget: str, first: int, count: int) -> list[RawEntry]:
    from earmark.wire.endpoints import READ_JOURNAL

    # Without the model, which would drop members that a later service has added.
    page = client.call(
        replace(READ_JOURNAL, answers={200: None}),
        {"budget_id": budget},
        query={"cursor": first, "limit": count},
    )
    entries: list[RawEntry] = page["items"]
    return entries
