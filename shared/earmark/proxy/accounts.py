"""One caller's dealings with one provider, whose account it shares with every other caller."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from earmark.definitions import Code
from earmark.metering import LlmMeter, Quote, Reference, ReferenceKind, Repeats
from earmark.metering.formats.responses import Responses
from earmark.metering.memory import Memory
from earmark.metering.references import is_stored_item
from earmark.relay.documents import Json, items_of
from earmark.relay.faults import refused
from earmark.service import upstreams
from earmark.service.runtime import Service
from earmark.store.belongings import BackgroundHold, Belonging, belonging_put, read_belongings
from earmark.store.commit import Put
from earmark.store.owners import Owner
from earmark.store.upstreams import LlmUpstream

MOST_REFERENCES = 1000
# With their observation they fit in one transaction. Any more cannot be named later.
_MOST_RECORDED = 90
_MOST_ACCOUNTS = 2000


@dataclass
class Account:
    """One paying caller's use of one LLM upstream.

    It has a meter of its own, so that what one caller's answers teach cannot harm another.
    """

    service: Service
    upstream: LlmUpstream
    owner: Owner
    meter: LlmMeter
    repeats: Repeats = field(default_factory=Repeats)

    def require_own(self, named: Iterable[Reference]) -> dict[str, Belonging]:
        """Refuses what no earlier answer has given this caller, and recalls the rest's sizes."""
        # The provider's own skills have plain names, and belong to nobody.
        kinds = {
            id_: kind
            for kind, id_ in named
            if kind is not ReferenceKind.SKILL or id_.startswith("skill")
        }
        if len(kinds) > MOST_REFERENCES:
            cause = f"A request can name at most {MOST_REFERENCES:,} stored things."
            raise refused(400, Code.INVALID_REQUEST, cause)
        if not kinds:
            return {}
        service = self.service
        found = service.retry(lambda: read_belongings(service.store, self.owner, kinds))
        if foreign := min(kinds.keys() - found.keys(), default=None):
            cause = (
                f"This key has not been given the {kinds[foreign].replace('_', ' ')} "
                f"{foreign[:100]!r} through the proxy. Callers share the provider's account, so "
                "each can name only its own. Send the content itself."
            )
            raise refused(404, "not_your_own", cause)
        for stored_id, belonging in found.items():
            if belonging.model and belonging.tokens is not None:
                self.meter.known_sizes.put((belonging.model, stored_id), belonging.tokens)
        return found

    def record(
        self, quote: Quote, given: set[Reference], answer: Json, open_hold: BackgroundHold | None
    ) -> list[Put]:
        """The items that make what an answer has given the caller's own."""
        kept = [each for each in given if _can_be_named(each, quote, answer)]
        kept.sort(
            key=lambda each: (
                each.kind is ReferenceKind.ITEM,
                each.kind is ReferenceKind.FILE,
                each.id,
            )
        )
        model, puts = quote.model.id, {}
        for kind, stored_id in reversed(kept[:_MOST_RECORDED]):
            tokens = self.meter.known_sizes.get((model, stored_id))
            held = open_hold if kind is ReferenceKind.RESPONSE else None
            belonging = Belonging(None if tokens is None else model, tokens, held)
            puts[stored_id] = belonging_put(self.owner, stored_id, belonging)
        return list(puts.values())


def _can_be_named(given: Reference, quote: Quote, answer: Json) -> bool:
    """Every answer has an id, and most can never be asked for. Those are not worth a write."""
    is_responses = isinstance(quote.format, Responses)
    is_stored = is_responses and (quote.body.get("store") is not False or quote.needs.in_background)
    if given.kind is ReferenceKind.RESPONSE:
        return is_stored or "diagnostics" in quote.body
    if given.kind is not ReferenceKind.ITEM or is_stored or not is_responses:
        return True
    return any(
        item.get("id") == given.id
        and (is_stored_item(item) or item.get("type") == "mcp_approval_request")
        for item in items_of(answer.get("output"))
        if isinstance(item, dict)
    )


class Accounts:
    """The accounts that this process has served lately. Threads can share it."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._meters: Memory[str, LlmMeter] = Memory(_MOST_ACCOUNTS)
        self._accounts: Memory[tuple[str, Owner], Account] = Memory(_MOST_ACCOUNTS)

    def get(self, upstream: LlmUpstream, owner: Owner) -> Account:
        if account := self._accounts.get((upstream.revision, owner)):
            return account
        if (priced := self._meters.get(upstream.revision)) is None:
            self._meters.put(upstream.revision, priced := upstreams.meter_for(upstream))
        meter = LlmMeter()
        meter.catalog = priced.catalog
        account = Account(self._service, upstream, owner, meter)
        self._accounts.put((upstream.revision, owner), account)
        return account
