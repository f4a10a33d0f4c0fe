"""The folding counts once through crashes and rivals, keeps its bounds, and skips what is idle."""

import json
from base64 import b64decode
from contextlib import suppress
from dataclasses import replace
from datetime import date
from itertools import count
from pathlib import Path
from random import Random
from zoneinfo import ZoneInfo

import pytest

from earmark.service import restoration
from earmark.service.reports import backlog, queries, runs, steps
from earmark.service.runtime import RefusalError
from earmark.spend import entries
from earmark.spend.fold import Sums
from earmark.spend.journals import Days, Journal, grouped
from earmark.store import items, layout, report_layout, sheets
from earmark.store.connection import Unreadable
from earmark.store.report_progress import Position
from earmark.store.sheets import Sheet
from tests.audit.histories import History
from tests.spend.helpers import HOUR, Reports
from tests.spend.stories import START, TWO_DAYS, team, two_days
from tests.store.helpers import PUT, Network, no_reply

FIXTURE = Path(__file__).with_name("format_1.jsonl")


class Crash(BaseException):
    pass


class Remembered:
    """A client that keeps the reports' table in a dict, so that a test can run many foldings.

    `on_write` is called before each write. The ledger does not change, so its answers are kept.
    """

    def __init__(self, reports, answers):
        self._real, self._table, self._answers = reports.store.client, reports.table.name, answers
        self.items, self.on_write = {}, lambda write: None
        self.reports = Reports(
            replace(reports.service, store=replace(reports.store, client=self)), self._table
        )

    def _ledger(self, call, request):
        if (asked := (call, json.dumps(request))) not in self._answers:
            self._answers[asked] = getattr(self._real, call)(**request)
        return self._answers[asked]

    def batch_get_item(self, **request):
        if self._table not in request["RequestItems"]:
            return self._ledger("batch_get_item", request)
        keys = map(layout.Address.of, request["RequestItems"][self._table]["Keys"])
        return {"Responses": {self._table: [self.items[at] for at in keys if at in self.items]}}

    def query(self, **request):
        if request["TableName"] != self._table:
            return self._ledger("query", request)
        pk, low, high = (v["S"] for v in request["ExpressionAttributeValues"].values())
        found = sorted(at for at in self.items if at.pk == pk and low <= at.sk <= high)
        return {"Items": [self.items[at] for at in found]}

    def put_item(self, Item, **condition):
        self._write(layout.Address.of(Item), Item, condition)

    def delete_item(self, Key, **condition):
        self._write(layout.Address.of(Key), None, condition)

    def _write(self, address, item, condition):
        def write():
            if "ConditionExpression" in condition and address in self.items:
                stored = int(
                    self.items[address][condition["ExpressionAttributeNames"]["#name"]]["N"]
                )
                bound = int(condition["ExpressionAttributeValues"][":bound"]["N"])
                if not (stored < bound if item else stored <= bound):
                    raise sheets.WriteConflict("The conditional request failed")
            self.items[address] = item
            if item is None:
                del self.items[address]

        self.on_write(write)
        write()


def at_write(number, fault):
    writes = count()
    return lambda write: fault(write) if next(writes) == number else None


def crash_before(write):
    raise Crash


def crash_after(write):
    with suppress(sheets.WriteConflict):
        write()
    raise Crash


@pytest.fixture
def small_steps(monkeypatch):
    """Three steps for the story, whose second resource of a day overflows."""
    monkeypatch.setattr(steps, "MAX_ENTRIES", 6)
    monkeypatch.setattr(steps, "ROW_WEIGHT", 0)
    monkeypatch.setattr(steps, "SHEET_WEIGHT", 20)


def all_rows(reports):
    return {by: reports.rows("team", by) for by in TWO_DAYS}


@pytest.mark.parametrize("fault", ["before", "after", "rival", "rival that crashes"])
def test_a_fault_at_any_write_changes_no_figure(reports, small_steps, fault):
    top, intern = two_days()
    reports.put(top, intern, noted=False)
    answers = {}
    for number in count():
        table = Remembered(reports, answers)
        struck = []

        def strike(write, table=table, struck=struck):
            struck.append(True)
            if fault in ("before", "after"):
                (crash_before if fault == "before" else crash_after)(write)
            # The first run stands still in mid-write while another goes past it.
            table.on_write = at_write(-1 if fault == "rival" else 7, crash_after)
            with suppress(Crash):
                table.reports.fold()

        table.on_write = at_write(number, strike)
        try:
            table.reports.fold()
        except Crash:
            # Meanwhile, an answer is exactly that of the entries which it says it has read.
            so_far = table.reports.report("team", "label:customer")
            assert so_far.rows == folded_as_far_as(so_far.positions, (top, intern))
        table.on_write = lambda write: None
        table.reports.fold()

        assert all_rows(table.reports) == TWO_DAYS, number
        table.reports.fold()
        assert not [at for at in table.items if at.pk.startswith("BACKLOG")]
        if not struck:
            break
    assert number > 30
    assert any(at.pk.count("#") == 4 for at in table.items), "nothing overflowed"


def folded_as_far_as(positions, histories):
    """The rows by customer of just the entries up to these positions."""
    journals = [Journal(history.budget.id) for history in histories]
    for journal, history in zip(journals, histories, strict=True):
        for entry in history.entries[: positions.get(journal.budget, Position()).revision]:
            journal.add(entries.parse(entry))
    days = Days(date.min, date.max, ZoneInfo("Asia/Tokyo"))
    return [(key, sums) for (key,), sums in grouped(journals, days, ["label:customer"])]


def test_every_write_can_lose_its_reply_and_be_sent_again(reports, small_steps):
    reports.put(*two_days())
    network = Network(reports.store.client)
    for _ in range(200):
        network.after(PUT, no_reply)
        network.after(PUT, lambda answer: None)

    reports.fold()

    assert network.injected > 30
    assert all_rows(reports) == TWO_DAYS


def test_a_run_resumes_where_time_ran_out_and_says_how_far_behind_it_is(reports, small_steps):
    reports.put(*two_days())
    reports.clock.ms += 48 * HOUR
    network = Network(reports.store.client)
    network.before(PUT, lambda request: reports.clock.sleep_ms(1000), times=1000)

    lags = [reports.fold(for_ms=5000).lag_seconds for _ in range(4)]

    assert lags[0] > 40 * 3600
    assert lags[-1] == 0
    assert all_rows(reports) == TWO_DAYS


def test_a_long_history_does_not_keep_a_sub_budget_waiting(reports, monkeypatch):
    monkeypatch.setattr(steps, "MAX_ENTRIES", 2)
    top = with_runs(20)
    children = [top.delegate(name, 10).ask("a", 1) for name in "ab"]
    reports.put(top, *children)
    network = Network(reports.store.client)
    network.before("Query", lambda request: reports.clock.sleep_ms(1000), times=100)

    # Each step reads one journal, after the queries of the survey and the backlog.
    reports.fold(for_ms=(len(report_layout.BACKLOG_PARTITIONS) + 4) * 1000)

    positions = reports.report("team", "day").positions
    assert {name: at.revision for name, at in positions.items()} == dict.fromkeys(
        ["team", "team.a", "team.b"], 2
    )


def test_a_step_that_crashed_is_finished_as_planned_though_the_journal_has_grown(reports):
    top = team().ask("a", 1)
    reports.fold()
    reports.put(top)
    network = Network(reports.store.client)
    network.before(PUT, lambda request: None, times=3)
    network.before(PUT, crash_before)
    with pytest.raises(Crash):
        reports.fold()
    assert any(item["pk"]["S"].startswith("SPEND#") for item in reports.items())

    reports.put(top.observe("a", "occurred").ask("b", 1))
    reports.fold()

    assert {row[1:] for by in TWO_DAYS for row in reports.rows("team", by)} == {(1, 2, 0)}


def test_a_commit_during_a_step_stays_on_the_backlog(reports):
    top = team().ask("a", 1)
    reports.put(top)
    network = Network(reports.store.client)
    network.before("DeleteItem", lambda request: reports.put(top.observe("a", "occurred")))

    reports.fold()
    reports.fold()

    assert reports.rows("team", "agent") == [("scout", 1, 1, 0)]


def test_idle_budgets_cost_nothing_until_the_daily_survey_finds_what_was_missed(reports):
    idle = [History(f"idle-{n}", start=START).ask("a", 1) for n in range(12)]
    reports.put(*idle, noted=False)
    reports.fold()
    reports.put(idle[5].observe("a", "occurred"), noted=False)
    network = Network(reports.store.client)

    reports.fold()

    assert network.calls == ["BatchGetItem"] + ["Query"] * len(report_layout.BACKLOG_PARTITIONS)
    reports.clock.ms += runs.SURVEY_PAUSE_MS
    reports.fold()
    assert reports.rows("idle-5", "agent") == [("scout", 1, 1, 0)]


def test_a_survey_resumes_past_the_budgets_that_it_has_seen(reports, monkeypatch):
    monkeypatch.setattr(runs, "_SURVEY_PAGE", 2)
    reports.put(*(History(f"old-{n}", start=START).ask("a", 1) for n in range(5)), noted=False)
    network = Network(reports.store.client)
    network.before(PUT, lambda request: reports.clock.sleep_ms(1000), times=3)

    reports.fold(for_ms=4000)
    first = [n for n in range(5) if reports.rows(f"old-{n}", "day")]
    reports.fold()

    assert first == [0, 1]
    assert all(reports.rows(f"old-{n}", "day") for n in range(5))


def test_a_restored_family_is_folded_once_it_is_whole(new_reports):
    backup, reports = new_reports(), new_reports()
    top, intern = two_days()
    backup.put(top, intern)
    backup.fold()
    reports.fold()
    # The stream tells of the sub-budget's copy long before the family is opened.
    backlog.note(reports.service, reports.table, {"team.intern": intern.budget.revision})
    reports.clock.ms += 2 * runs.ABSENCE_MS
    assert reports.fold().lag_seconds == 0

    assert restoration.restore(reports.service, backup.store.ledger_table) == [("team", None)]
    backlog.note(reports.service, reports.table, {"team": top.budget.revision + 1})
    reports.fold()
    reports.fold()

    assert all_rows(reports) == TWO_DAYS


def test_a_journal_that_cannot_be_read_stops_its_own_family_only(reports):
    later = History("later", start=START).ask("a", 1)
    later.entries[1] = later.entries[1].replace(b'"format":2', b'"format":3')
    reports.put(later, *two_days())
    reports.clock.ms += HOUR

    folded = runs.fold_backlog(reports.service, reports.table, reports.clock.ms + HOUR)

    assert [type(error) for error in folded.errors] == [Unreadable]
    assert folded.lag_seconds == 3600
    assert all_rows(reports) == TWO_DAYS


def with_runs(number):
    top = team()
    for n in range(number):
        top.ask(f"k{n}", 1, run=f"{n:0128}", customer="acme")
    return top


def test_a_day_with_more_values_than_are_kept_is_refused_by_that_label_only(reports, monkeypatch):
    monkeypatch.setattr(steps, "SHEET_WEIGHT", 500)
    monkeypatch.setattr(steps, "ROW_WEIGHT", 0)
    reports.put(with_runs(100))
    reports.fold()

    with pytest.raises(RefusalError, match="On 2030-01-01 there were too many keys by label:run"):
        reports.rows("team", "label:run")
    assert reports.rows("team", "label:customer") == [("acme", 0, 100, 0)]


@pytest.mark.parametrize("limit", ["MAX_KEYS", "MAX_DAILY_ROWS"])
def test_an_answer_with_too_many_keys_is_refused(reports, monkeypatch, limit):
    reports.put(with_runs(3))
    reports.fold()
    monkeypatch.setattr(queries, limit, 2)

    with pytest.raises(RefusalError, match="Ask for fewer days"):
        reports.rows("team", "label:run")


def test_a_new_label_name_on_every_call_keeps_steps_small(reports, monkeypatch):
    monkeypatch.setattr(steps, "MAX_SHEETS", 10)
    top = team()
    for n in range(20):
        top.ask(f"k{n}", 1, **{f"name-{n}": "x"})
    reports.put(top)
    reports.fold()

    assert max(int(item["step"]["N"]) for item in reports.items() if "step" in item) == 4
    assert reports.rows("team", "label:name-19") == [(None, 0, 19, 0), ("x", 0, 1, 0)]


@pytest.mark.parametrize("length", [1, 12, 256])
def test_the_fullest_sheet_fits_an_item(reports, length):
    random = Random(length)

    def figures():
        return Sums(random.getrandbits(53), random.getrandbits(26), random.getrandbits(26))

    letters = (
        [chr(n) for n in range(0x800, 0xD000)] if length == 1 else list(map(chr, range(32, 127)))
    )
    keys = ["".join(random.choices(letters, k=length)) for _ in range(13_000)]
    before, left_over = steps._with_rows(Sheet(), {key: figures() for key in keys}, 1)
    after, _ = steps._with_rows(before, {key: figures() for key in keys}, 2)

    sheets.write(reports.table, report_layout.figures("b", "agent", "2030-01-01"), before, after)

    (item,) = reports.items()
    assert left_over
    assert items.size_bytes(item) < 390_000
    assert (sheets.as_of(item, 1), sheets.as_of(item, 2)) == (before, after)


def test_journals_are_paged_and_a_sub_budget_shows_only_those_below_it(reports, monkeypatch):
    monkeypatch.setattr(queries, "JOURNALS_PER_PAGE", 2)
    top = team()
    first, second = top.delegate("a", 10), top.delegate("a-b", 10)
    reports.put(top, first, second, first.delegate("x", 1))
    reports.put(first)
    reports.fold()
    after, seen, more = "", [], True

    while more:
        page = reports.report("team", "day", journals_after=after)
        seen, more = [*seen, *page.positions], page.more_positions
        after = seen[-1]

    assert sorted(seen) == ["team", "team.a", "team.a-b", "team.a.x"]
    assert list(reports.report("team.a", "day").positions) == ["team.a", "team.a.x"]


def test_a_table_of_format_1_is_read_and_its_half_done_step_is_finished(reports, small_steps):
    reports.put(*two_days(), noted=False)
    for line in FIXTURE.read_text().splitlines():
        item = json.loads(line, object_hook=lambda v: {"B": b64decode(v["B"])} if "B" in v else v)
        reports.store.put(reports.table.name, item)

    assert reports.rows("team", "budget") == [("team.intern", 70, 1, 0), ("team", 0, 1, 0)]
    reports.fold()
    assert all_rows(reports) == TWO_DAYS
