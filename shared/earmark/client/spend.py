"""The call that reports who spent what."""

from datetime import date

from earmark.client.base import Base, given
from earmark.client.connection import Fields
from earmark.client.errors import Unavailable
from earmark.client.plans import Plan, method
from earmark.wire.spend import GET_SPEND, MAX_PAGE_ROWS, SpendPage

_READINGS = 5


class SpendCalls(Base):
    """The clients' call for spend reports."""

    @method
    def spend(
        self,
        budget: str,
        start: date | str,
        end: date | str,
        by: str = "day",
        *,
        page_size: int = MAX_PAGE_ROWS,
    ) -> Plan[SpendPage]:
        """What the budget and those below it spent from `start` to `end`, both days included.

        `by` is `day`, `agent`, `resource`, `budget` or `label:NAME`. The answer has every row in
        `items`, and says in `journals` how far it has read.
        """
        query = {"from": start, "to": end, "by": by, "limit": page_size}
        for _ in range(_READINGS):
            if whole := (yield from self._spend_of_one_version(budget, query)):
                return whole
        raise Unavailable(
            "The report kept changing while its pages were read. Ask for fewer or earlier days."
        )

    def _spend_of_one_version(self, budget: str, query: Fields) -> Plan[SpendPage | None]:
        """None if new spend came between two pages, which can move a row from one to the other."""
        pages: list[SpendPage] = []
        while not pages or pages[-1].next:
            cursor = given(cursor=pages[-1].next if pages else None)
            page = yield from self._call(
                GET_SPEND, {"budget_id": budget}, query={**query, **cursor}
            )
            pages.append(page)
            if page.version != pages[0].version:
                return None
        whole = {
            "items": [row for page in pages for row in page.items],
            "journals": [position for page in pages for position in page.journals],
        }
        return pages[-1].model_copy(update=whole)
