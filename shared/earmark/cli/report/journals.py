"""Where `earmark report` gets its journals: from the service, or from exports."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date, datetime, timedelta
from itertools import chain, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from earmark.audit.envelopes import Envelope
from earmark.audit.files import Source
from earmark.audit.findings import Unusable
from earmark.audit.journals.export_format import open_checkpoint
from earmark.cli.common.journal_pages import PAGE_ENTRIES, pages_between
from earmark.client.errors import EarmarkError
from earmark.spend import entries
from earmark.spend.entries import Created, Entry, Terms
from earmark.spend.journals import Journal

if TYPE_CHECKING:
    from earmark.client.clients import Client
    from earmark.wire.answers import Budget

_JOURNALS_AT_ONCE = 4
# A request can wait a day for its permit, and no time zone is a day ahead of UTC.
_MARGIN = timedelta(days=2)


class FamilyJournals(NamedTuple):
    """The journals of a budget and those below it, top first.

    `time_zone` is None if the top-level budget is not known. `missing` are the sub-budgets that
    the journals name and that were not given.
    """

    journals: list[Journal]
    unit: str
    time_zone: str | None
    missing: list[str]


def from_service(
    client: Client, budget: str, start: date | None, with_details: bool
) -> FamilyJournals:
    """The journals as they were when the budgets were listed, from a little before `start`."""
    from earmark.wire.endpoints import LIST_BUDGETS
    from earmark.wire.spend import GET_SPEND

    # A report names the top-level budget's zone, which a key for a sub-budget cannot read there.
    any_day = {"from": "2000-01-01", "to": "2000-01-01"}
    empty = client.call(GET_SPEND, {"budget_id": budget}, query=any_day)
    listed = client.items(LIST_BUDGETS, query={"cursor": f"{budget}.", "limit": PAGE_ENTRIES})
    budgets = [client.budget(budget), *takewhile(lambda b: b.id.startswith(f"{budget}."), listed)]

    def read(head: Budget) -> Journal:
        last = head.state_revision
        journal = Journal(head.id, _first_needed(client, head, start), with_details)
        with closing(pages_between(client, head.id, journal.first, last)) as pages:
            for page in pages:
                try:
                    for members in page:
                        journal.add(entries.convert(members))
                except ValueError as error:
                    raise EarmarkError(
                        f"The journal of '{head.id}' is unusable: {error}."
                    ) from None
        return journal

    # The largest is read here, where Ctrl-C can stop it.
    largest = max(budgets, key=lambda head: head.state_revision)
    pool = ThreadPoolExecutor(_JOURNALS_AT_ONCE)
    try:
        others = pool.map(read, [head for head in budgets if head is not largest])
        journals = sorted([read(largest), *others], key=lambda journal: journal.budget)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return FamilyJournals(journals, empty.unit, empty.time_zone, [])


def _first_needed(client: Client, head: Budget, start: date | None) -> int:
    """The start of the last page that begins too early to have a purchase of these days."""
    if start is None:
        return 1

    def is_recent(revision: int) -> bool:
        entry = next(client.journal(head.id, start=revision, page_size=1))
        return datetime.fromisoformat(entry.at).date() + _MARGIN >= start

    later_pages = range(1 + PAGE_ENTRIES, head.state_revision + 1, PAGE_ENTRIES)
    return 1 + PAGE_ENTRIES * bisect_left(later_pages, True, key=is_recent)


def from_exports(paths: Sequence[Path], with_details: bool) -> FamilyJournals:
    journals: dict[str, Journal] = {}
    terms: dict[str, Terms] = {}
    for path in paths:
        try:
            remaining = _exported(Source(path))
            created = next(remaining, None)
            if not isinstance(created, Created):
                raise ValueError("it does not begin with the entry that created its budget")
            journal = Journal(created.budget, with_details=with_details)
            for entry in chain([created], remaining):
                journal.add(entry)
        except Unusable:
            raise
        except ValueError as error:
            raise Unusable(f"{path} is not a whole export: {error}. Export it again.") from None
        # Of two exports of one budget, the later has all that the earlier has.
        rival = journals.get(journal.budget, journal)
        journals[journal.budget] = max(rival, journal, key=lambda each: each.revision)
        terms[journal.budget] = created.terms
    roots = sorted({name.partition(".")[0] for name in journals})
    if len(roots) > 1:
        raise Unusable(
            f"These are exports of '{roots[0]}' and of '{roots[1]}', which can differ in unit and "
            "time zone. Report on one top-level budget at a time."
        )
    root = terms.get(roots[0])
    named = (name for journal in journals.values() for name in journal.sub_budgets)
    return FamilyJournals(
        [journals[name] for name in sorted(journals)],
        terms[min(terms)].unit,
        root.time_zone if root else None,
        sorted(name for name in named if name not in journals),
    )


def _exported(source: Source) -> Iterator[Entry]:
    """An export's entries. Its signature is not checked, but it must end with its checkpoint."""
    lines = ((number, line) for number, line in enumerate(source.lines(), 1) if not line.isspace())
    revision = 0
    for number, line in lines:
        try:
            entry = entries.parse(line)
        except (ValueError, RecursionError) as error:
            if '"payloadType"' not in line:
                raise ValueError(f"line {number} is no journal entry ({error})") from None
            if (signed := _last_revision_signed(line)) != revision:
                raise ValueError(f"it ends at revision {revision}, and not at {signed}") from None
            if following := next(lines, None):
                raise ValueError(f"line {following[0]} follows its checkpoint") from None
            return
        revision = entry.state_revision
        yield entry
    raise ValueError("it lacks the checkpoint that is an export's last line")


def _last_revision_signed(line: str) -> int:
    return open_checkpoint(msgspec.json.decode(line, type=Envelope)).state_revision
