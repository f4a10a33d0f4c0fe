"""The spend report's call. It is apart so that `authorize` starts without its models."""

import re
from datetime import date, datetime
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from earmark.wire.answers import Answer, Page
from earmark.wire.endpoints import ADMIN, AUDITOR, Endpoint
from earmark.wire.requests import RequestModel

MAX_DAYS = 366
MAX_PAGE_ROWS = 10_000
DIMENSION_PATTERN = "^(day|agent|resource|budget|label:[a-z0-9][a-z0-9_-]{0,63})$"


def _written_as_a_day(value: object) -> object:
    # Pydantic would also take a Unix time, and a time of day in any zone.
    if type(value) is date or (isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", value)):
        return value
    raise ValueError("must be a date, such as 2030-01-31")


Day = Annotated[date, BeforeValidator(_written_as_a_day)]


class SpendQuery(RequestModel):
    """The report that is wanted.

    Both days are included, in the time zone of the top-level budget.
    """

    start: Day = Field(alias="from")
    end: Day = Field(alias="to")
    by: Annotated[str, Field(pattern=DIMENSION_PATTERN)] = "day"
    cursor: Annotated[str, Field(pattern="^v?[0-9]{1,16}~[a-z0-9._-]{0,400}$")] | None = None
    limit: Annotated[int, Field(ge=1, le=MAX_PAGE_ROWS)] = 100

    @model_validator(mode="after")
    def _range_is_bounded(self) -> Self:
        days = (self.end - self.start).days + 1
        if days < 1:
            raise ValueError("has a `to` that is before its `from`")
        if days > MAX_DAYS:
            raise ValueError(f"covers {days} days and the limit is {MAX_DAYS}")
        return self


class SpendRow(Answer):
    """What one day, agent, resource, budget or label value spent. No label is a null `key`."""

    key: str | None
    consumed: int
    calls: int
    denied: int


class JournalPosition(Answer):
    """The last entry of a budget's journal that a report includes."""

    budget: str
    state_revision: int
    at: datetime


class SpendPage(Page[SpendRow]):
    """One page of a spend report.

    Rows and journals are both paged. Pages of one `version` are parts of one answer.
    """

    unit: str
    time_zone: str
    version: int
    journals: list[JournalPosition]


GET_SPEND = Endpoint(
    "GET",
    "/v1/budgets/{budget_id}/spend",
    "Report what a budget and those below it spent",
    (ADMIN, AUDITOR),
    {200: SpendPage},
    query=SpendQuery,
)
