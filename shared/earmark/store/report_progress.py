"""What the folding of reports has done, and what it has yet to do."""

from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import TypeAdapter

from earmark.store import report_layout, sheets
from earmark.store.formats import Codec, ItemFormat, number
from earmark.store.layout import Address, Item
from earmark.store.sheets import ReportTable, Sheet


@dataclass(frozen=True)
class FoldProgress:
    """A family's last finished step. `plan` says how far the next one reads each journal."""

    step: int = 0
    plan: dict[str, int] = field(default_factory=dict)

    @property
    def rank(self) -> int:
        """Each plan and each finished step raises it by one."""
        return 2 * self.step + bool(self.plan)


@dataclass(frozen=True)
class Survey:
    """The walk over all budgets, which is either past the budget `after` or due at `due_ms`."""

    after: str | None = None
    due_ms: int = 0


class Unread(NamedTuple):
    """An entry of the backlog: a journal that had reached `revision` at `noted_ms`."""

    budget_id: str
    revision: int
    noted_ms: int


class Position(NamedTuple):
    """The last entry of a journal that has been folded."""

    revision: int = 0
    at_ms: int = 0

    @classmethod
    def on(cls, sheet: Sheet) -> Position:
        return cls(*sheet.rows.get("read", ()))

    def sheet(self, step: int) -> Sheet:
        return Sheet({"read": tuple(self)}, step=step)


_PROGRESS = Codec(TypeAdapter(FoldProgress), attributes=["rank"], compact=True)
_SURVEY = Codec(TypeAdapter(Survey), compact=True)
_UNREAD = ItemFormat(attributes=["revision", "noted"])


def read_progress(table: ReportTable, root: str) -> FoldProgress:
    return next(map(_PROGRESS.value, table.read([report_layout.progress(root)])), FoldProgress())


def advance(table: ReportTable, root: str, progress: FoldProgress) -> bool:
    """False if another run has got this far first."""
    item = _PROGRESS.item(report_layout.progress(root), progress, rank=number(progress.rank))
    return table.put_if(item, "rank", below=progress.rank)


def read_survey(table: ReportTable) -> Survey:
    return next(map(_SURVEY.value, table.read([report_layout.SURVEY])), Survey())


def write_survey(table: ReportTable, survey: Survey) -> None:
    table.store.put(table.name, _SURVEY.item(report_layout.SURVEY, survey))


def note(table: ReportTable, unread: Unread) -> None:
    attributes = {"revision": number(unread.revision), "noted": number(unread.noted_ms)}
    item = _UNREAD.item(report_layout.backlog(unread.budget_id), **attributes)
    table.put_if(item, "revision", below=unread.revision)


def clear(table: ReportTable, budget_id: str, read_revision: int) -> None:
    """Take a budget off the backlog, unless it has been noted at a later revision."""
    table.delete_if(report_layout.backlog(budget_id), "revision", at_most=read_revision)


def backlog(
    table: ReportTable, partition: str, after: str, limit: int
) -> tuple[list[Unread], bool]:
    """One page of a partition of the backlog, and whether more may follow."""
    found, more = _between(table, partition, f"{after}!", "~", limit)
    return list(map(_unread, found)), more


def _unread(item: Item) -> Unread:
    _UNREAD.version_of(item)
    return Unread(item["sk"]["S"], int(item["revision"]["N"]), int(item["noted"]["N"]))


def read_positions(table: ReportTable, budget_ids: list[str], step: int) -> dict[str, Sheet]:
    """The sheet that holds each budget's position."""
    found = dict(sheets.read(table, map(report_layout.position, budget_ids), step))
    return {name: found.get(report_layout.position(name), Sheet()) for name in budget_ids}


def positions_below(
    table: ReportTable, budget_id: str, after: str, limit: int, step: int
) -> tuple[dict[str, Position], bool]:
    """One page of the positions of a budget and those below it, and whether more may follow."""
    own = report_layout.position(budget_id)
    low, high = max(own.sk, f"{after}.!" if after else ""), f"{own.sk}~"
    found, more = _between(table, own.pk, low, high, limit) if low < high else ([], False)
    return {Address.of(i).sk[:-1]: Position.on(sheets.as_of(i, step)) for i in found}, more


def _between(
    table: ReportTable, partition: str, low: str, high: str, limit: int
) -> tuple[list[Item], bool]:
    # "!" is below every character of an id, and "~" above.
    values = {":pk": {"S": partition}, ":low": {"S": low}, ":high": {"S": high}}
    condition = "pk = :pk AND sk BETWEEN :low AND :high"
    return table.store.query(table.name, condition, values, limit, ConsistentRead=True)
