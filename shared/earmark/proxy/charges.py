"""Reporting what an LLM call cost, together with what its answer gave the caller."""

import re
from contextlib import suppress

from earmark.definitions import Effect
from earmark.metering import LlmCall, Outcome, Reference, ReferenceKind, references
from earmark.metering.events import Splitter
from earmark.proxy.accounts import Account
from earmark.relay.documents import TooComplex, load_answer
from earmark.relay.holds import GatewayHold
from earmark.store.belongings import BackgroundHold

# The provider's own tools make these, and a later request sends their ids back. Quotes within a
# string are escaped, so a model's text cannot match.
_GIVES_AN_ID = re.compile(rb'"(?:file_id|container|container_id|audio)":\s*["{]')
_MADE_BY_TOOLS = (ReferenceKind.FILE, ReferenceKind.CONTAINER, ReferenceKind.ITEM)


class Charge:
    """One call's hold and meter. A `later` one is for a background response that is being read."""

    def __init__(
        self, account: Account, hold: GatewayHold, call: LlmCall, url: str, later: bool = False
    ) -> None:
        self.call, self.later = call, later
        self._account, self._hold, self._url = account, hold, url
        self._given: set[Reference] = set()

    @classmethod
    def for_reading(cls, account: Account, held: BackgroundHold) -> Charge:
        # A model that had no price went ahead on a ceiling, whose amount no longer matters.
        quote = account.meter.quote_for_reading(held.url, held.model, unit=held.unit, ceiling=1)
        hold = GatewayHold(account.service, account.owner.budget_id, held.operation_key)
        return cls(account, hold, LlmCall(account.meter, quote), held.url, later=True)

    def note(self, passed: bytes, streamed: bool) -> None:
        """Looks for files and containers in a whole answer, or in whole events."""
        if not _GIVES_AN_ID.search(passed):
            return
        events = Splitter(len(passed)).feed(passed)
        for data in [event.data for event in events] if streamed else [passed]:
            with suppress(TooComplex):
                if (
                    data
                    and _GIVES_AN_ID.search(data)
                    and isinstance(found := load_answer(data), dict)
                ):
                    self._given.update(
                        each for each in references(found) if each.kind in _MADE_BY_TOOLS
                    )

    def report(self, outcome: Outcome) -> None:
        quote, hold = self.call.quote, self._hold
        if self.later and outcome.effect is Effect.UNKNOWN:
            return
        # Whatever kept a background response's cost from being known, reading it can tell.
        is_open = outcome.effect is Effect.UNKNOWN and (
            outcome.pending or quote.needs.in_background
        )
        open_hold = (
            BackgroundHold(hold.key, self._url, quote.model.name, quote.unit) if is_open else None
        )
        puts = self._account.record(quote, self._given | outcome.created, outcome.answer, open_hold)
        hold.report(outcome.effect, outcome.evidence, outcome.amount, puts)
