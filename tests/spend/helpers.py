"""The folding and the answers on real tables, and the command on exports."""

import json
import zlib
from itertools import count

from click.testing import CliRunner

from earmark.cli.report.command import report
from earmark.client.errors import EarmarkError
from earmark.service.reports import backlog, queries, runs
from earmark.store import backups, items, layout
from earmark.store.formats import number
from earmark.store.layout import Address
from earmark.store.sheets import ReportTable
from earmark.wire.spend import SpendQuery
from tests.audit.histories import signed

HOUR = 3_600_000
YEAR = ("2030-01-01", "2030-12-31")


class OneAtATime:
    def map(self, work, values, most):
        return [work(value) for value in values]


class Reports:
    def __init__(self, service, table_name):
        self.service, self.store, self.clock = service, service.store, service.clock
        self.table = ReportTable(service.store, table_name)

    def put(self, *histories, noted=True):
        """Stores histories as their commits would have, and notes them as the stream does."""
        for history in histories:
            head = items.head_item(history.budget)
            operations = [op for op in history.operations.values() if op]
            stored = [items.operation_item(history.budget.id, op) for op in operations]
            self.put_items(history.budget.id, history.entries, [head, *stored])
            backlog.note_heads(self.service, self.table, [head] * noted)

    def put_items(self, budget_id, entries, others):
        listed = items.LISTED.item(Address(layout.BUDGET_DIRECTORY, budget_id))
        journal = [
            items.JOURNAL.item(layout.journal(budget_id, at), entries={"B": zlib.compress(entry)})
            for at, entry in zip(count(1), entries)
        ]
        backups.copy(self.store, [listed, *journal, *others])

    def put_simulated(self, history):
        for name, entries in history.journals.items():
            revision = number(len(entries))
            stored = [_item(layout.head(name), history.heads[name], stateRevision=revision)]
            for key, document in history.operations[name].items():
                stored.append(_item(layout.operation(name, key), document))
            self.put_items(name, entries, stored)

    def fold(self, for_ms=HOUR):
        folded = runs.fold_backlog(self.service, self.table, self.clock.now_ms() + for_ms)
        assert folded.errors == []
        return folded

    def report(self, budget, by, days=YEAR, **options):
        query = SpendQuery(start=days[0], end=days[1], by=by)
        return queries.report(self.service, self.table, budget, query, **options)

    def rows(self, budget, by, days=YEAR):
        return [(key, *sums) for key, sums in self.report(budget, by, days).rows]

    def items(self):
        pages = self.store.client.get_paginator("scan").paginate(TableName=self.table.name)
        return [item for page in pages for item in page["Items"]]


def _item(address, document, **attributes):
    return {**address.key, "format": number(2), "doc": {"S": json.dumps(document)}, **attributes}


def export(folder, journals):
    """Writes an export of each journal, and returns their paths."""
    paths = [folder / f"{name}.jsonl" for name in journals]
    for path, entries in zip(paths, journals.values(), strict=True):
        path.write_bytes(b"".join(signed(entries)))
    return paths


def exports_of(folder, *histories):
    return export(folder, {history.budget.id: history.entries for history in histories})


def command(*arguments, exits=0, **environment):
    """Runs `earmark report`. Its errors are raised, where `earmark` would print them."""
    result = CliRunner().invoke(report, list(map(str, arguments)), env=environment)
    if isinstance(result.exception, EarmarkError):
        raise result.exception
    assert result.exit_code == exits, result.output or result.exception
    return result


def command_rows(*arguments, **environment):
    rows = json.loads(command(*arguments, "--json", **environment).stdout)
    return [tuple(value for name, value in row.items() if name != "unit") for row in rows]
