"""Who spent what."""

from admin.routing import api
from earmark.api.app import Call, Reply
from earmark.instant import to_datetime
from earmark.ledger.book import shown
from earmark.service.reports import queries
from earmark.store.sheets import ReportTable
from earmark.wire.spend import GET_SPEND, JournalPosition, SpendPage, SpendQuery, SpendRow

# Lambda answers with at most 6 MB, in which a character of a key can take 12 bytes as an escape.
_KEY_CHARACTERS_PER_PAGE = 300_000

table = ReportTable.from_environment(api.service.store)


@api.serve(GET_SPEND)
def spend(call: Call, query: SpendQuery) -> Reply:
    # A cursor is `offset~budget` while there are rows left, and then `vVERSION~budget`.
    place, _, after = (query.cursor or "0~").partition("~")
    with_rows, number = not place.startswith("v"), int(place.removeprefix("v"))
    report = queries.report(api.service, table, call.budget_id, query, after, with_rows)
    version = report.version if with_rows else number

    rows, characters = [], 0
    for key, (consumed, calls, denied) in report.rows[number : number + query.limit]:
        characters += len(key or "")
        if characters > _KEY_CHARACTERS_PER_PAGE:
            break
        rows.append(SpendRow(key=key, consumed=shown(consumed), calls=calls, denied=denied))

    after, cursor = next(reversed(report.positions), after), None
    if number + len(rows) < len(report.rows):
        cursor = f"{number + len(rows)}~{after}"
    elif report.more_positions:
        cursor = f"v{version}~{after}"
    journals = [
        JournalPosition(budget=name, state_revision=revision, at=to_datetime(at_ms))
        for name, (revision, at_ms) in report.positions.items()
        if revision
    ]
    page = SpendPage(
        items=rows,
        next=cursor,
        unit=report.unit,
        time_zone=report.time_zone,
        version=version,
        journals=journals,
    )
    return Reply(200, page)
