"""The cards of upstream agents, fetched as they are needed and kept for a while."""

import asyncio
import time
from dataclasses import dataclass, field

from earmark.a2a.cards import CARD_PATH, Offer
from earmark.relay.documents import Json, TooComplex, load_answer
from earmark.relay.faults import NOTHING_HAPPENED, GatewayFault
from earmark.store.upstreams import AgentUpstream
from gateway.connections import Connections, Outgoing
from gateway.credentials import NO_CREDENTIAL, Credential, Credentials

CARD_SECONDS = 60
_LARGEST_CARD_BYTES = 1024 * 1024
_CARD_TIMEOUT_SECONDS = 10
_OUT_OF_SERVICE = (429, 502, 503, 504)


@dataclass
class FetchedCard:
    """One agent's card, as it was last fetched. A `private` card needed the credential."""

    revision: str
    credential: Credential = NO_CREDENTIAL
    card: Json | None = None
    private: bool = False
    offer: Offer = field(default_factory=Offer)
    fresh_until: float = 0
    fetching: asyncio.Lock = field(default_factory=asyncio.Lock)


class Directory:
    """The cards of all upstream agents that this process has been asked for."""

    def __init__(self, connections: Connections, credentials: Credentials) -> None:
        self._connections, self._credentials = connections, credentials
        self._listings: dict[str, FetchedCard] = {}

    async def listing(self, agent: AgentUpstream) -> FetchedCard:
        """Raises `GatewayFault` if the agent's card has never been within reach."""
        listing = self._listings.get(agent.name)
        if listing is None or listing.revision != agent.revision:
            listing = self._listings[agent.name] = FetchedCard(agent.revision)
        async with listing.fetching:
            if time.time() >= listing.fresh_until:
                await self._refresh(agent, listing)
        return listing

    async def _refresh(self, agent: AgentUpstream, listing: FetchedCard) -> None:
        request = Outgoing("GET", agent.url.rstrip("/") + CARD_PATH, {})
        listing.credential = credential = await asyncio.to_thread(self._credentials.get, agent)
        try:
            status, card = await self._fetch(request)
            if private := status in (401, 403) and bool(credential.headers):
                status, card = await self._fetch(request._replace(credential=credential))
        except GatewayFault as fault:
            if listing.card is None:
                raise GatewayFault(
                    fault.status, fault.code, f"{fault.detail} {NOTHING_HAPPENED}"
                ) from fault
        else:
            if card is not None:
                listing.card, listing.private, listing.offer = card, private, Offer.of(card)
        # An agent without a card is called at its registered URL, and soon asked again.
        listing.fresh_until = time.time() + (CARD_SECONDS if listing.card else 1)

    async def _fetch(self, request: Outgoing) -> tuple[int, Json | None]:
        try:
            async with asyncio.timeout(_CARD_TIMEOUT_SECONDS):
                with await self._connections.send(request) as answer:
                    card = load_answer(await answer.body(_LARGEST_CARD_BYTES) or b"")
        except (GatewayFault, TimeoutError, TooComplex) as error:
            cause = "The agent cannot be reached, or its card cannot be read."
            raise GatewayFault(502, "upstream_unreachable", cause) from error
        if answer.status in _OUT_OF_SERVICE:
            cause = f"The agent answered HTTP {answer.status} when asked for its card."
            raise GatewayFault(502, "upstream_unreachable", cause)
        return answer.status, card if 200 <= answer.status < 300 and isinstance(
            card, dict
        ) else None
