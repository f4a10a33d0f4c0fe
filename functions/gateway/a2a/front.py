"""Serves /a2a/NAME: the agent's card, and every call that may go through to it."""

import asyncio
import json
import re
from collections.abc import Container
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from earmark.a2a import cards, faults
from earmark.a2a.admission import MessageAdmission, own_task
from earmark.a2a.calls import A2aCall, CallKind, Incoming
from earmark.a2a.faults import Dialect
from earmark.a2a.results import read_result
from earmark.a2a.turn_meter import TurnMeter
from earmark.definitions import Code
from earmark.digest import digest_bytes
from earmark.pricing.counting import TokenCounter
from earmark.pricing.tokenizers import Vocabularies
from earmark.relay.documents import dump
from earmark.relay.faults import GatewayFault, refused
from earmark.relay.payers import Payer
from earmark.store import tasks
from earmark.store.owners import Owner
from earmark.store.tasks import Task
from earmark.store.upstreams import AgentUpstream, served_at
from gateway.a2a import edits
from gateway.a2a.directory import CARD_SECONDS, Directory
from gateway.a2a.followers import EditingFollower, TurnFollower
from gateway.caller import Caller, as_event
from gateway.connections import Outgoing
from gateway.credentials import Mask
from gateway.headers import JSON, ONE_HOP, Headers, passable
from gateway.relay import Follower
from gateway.resources import LABELS_HEADER, Resources, bearer, require_relayable

# Lambda takes 6 MB, of which escaping uses some.
LARGEST_REQUEST_BYTES = 5 * 1024 * 1024

# The caller's credentials, and whatever could steer a request or hide part of its answer.
_NOT_FORWARDED = re.compile(
    rf"{ONE_HOP}|{LABELS_HEADER}|host|authorization|cookie|expect|accept-encoding|range|if-.*"
    r"|forwarded|via|x-(forwarded|amzn?|envoy|original|rewrite|real|http|method|host)(-.*)?"
)
_ADVICE: dict[int, Headers] = {401: {"www-authenticate": "Bearer"}, 503: {"retry-after": "1"}}


class AgentWording(NamedTuple):
    """Words a fault as an A2A error, in the caller's dialect."""

    dialect: Dialect = Dialect.REST
    request_id: object = None

    def answer(self, fault: GatewayFault) -> tuple[int, Headers, bytes]:
        status, body = faults.worded(fault, self.dialect, self.request_id)
        return status, JSON | _ADVICE.get(status, {}), body

    def event(self, fault: GatewayFault) -> bytes:
        return as_event(self.answer(fault)[2], is_error=True)


class AgentFront:
    """Serves every A2A upstream to its callers.

    `url` is where callers reach the gateway. On AWS, API Gateway says that with each request.
    """

    def __init__(self, resources: Resources, vocabularies: Vocabularies, url: str | None) -> None:
        self._resources, self._service = resources, resources.service
        self._vocabularies, self._url = vocabularies, url
        self._directory = Directory(resources.connections, resources.credentials)

    async def serve(self, caller: Caller, name: str, path: str) -> None:
        if (caller.verb, path) == ("GET", cards.CARD_PATH):
            await self._serve_the_card(caller, name)
            return
        caller.wording = AgentWording(Incoming(caller.verb, path, "", b"").dialect)
        body = await caller.body(LARGEST_REQUEST_BYTES)
        payer, agent, call = await asyncio.to_thread(self._understand, caller, name, path, body)
        listing = await self._directory.listing(agent)
        url = cards.endpoint(agent.url, listing.offer, call)
        if call.message:
            extensions = (caller.headers.get(f"{old}a2a-extensions", "") for old in ("", "x-"))
            cards.require_offered(listing.offer, call, _version(caller), ",".join(extensions))
        follower = await asyncio.to_thread(self._follower, caller, payer, agent, call)
        url += f"?{caller.query}" if caller.query else ""
        outgoing = Outgoing(caller.verb, url, _forwarded(caller), body, listing.credential)
        await self._resources.relay(caller, outgoing, follower)

    def _understand(
        self, caller: Caller, name: str, path: str, body: bytes
    ) -> tuple[Payer, AgentUpstream, A2aCall]:
        payer = self._resources.payer(caller, bearer(caller))
        incoming = Incoming(caller.verb, path, caller.query, body)
        caller.wording = AgentWording(incoming.dialect, incoming.id)
        agent, call = self._agent(name), incoming.call()
        require_relayable(caller, body, bearer(caller))
        return payer, agent, call

    def _agent(self, name: str) -> AgentUpstream:
        upstream = self._resources.registry.get(name)
        if not isinstance(upstream, AgentUpstream):
            raise refused(404, Code.NOT_FOUND, f"'{name}' is served at {served_at(upstream)}.")
        return upstream

    def _follower(
        self, caller: Caller, payer: Payer, agent: AgentUpstream, call: A2aCall
    ) -> Follower:
        """For a message, this takes the hold."""
        owner, meter = payer.owner(agent.name), None
        if call.message:
            tokenizer = self._vocabularies.tokenizer(agent.tariff.model)
            admission = MessageAdmission(self._service, payer, agent, call, call.message)
            admitted = admission.admit(TokenCounter(tokenizer))
            caller.facts["operation_key"] = admitted.hold.key
            meter = TurnMeter(self._service, owner, call, admitted, tokenizer)
        elif (
            task := own_task(self._service, owner, call)
        ) and call.kind is not CallKind.PUSH_CONFIG:
            meter = self._meter(call, task)
        if call.kind is CallKind.LIST:
            own = partial(self._count_listed, owner, call)
            return EditingFollower(call, lambda body: edits.task_list(body, call.dialect, own))
        if call.kind is CallKind.CARD:
            url = self._address(caller, agent.name)
            return EditingFollower(call, lambda body: edits.extended_card(body, call.dialect, url))
        return TurnFollower(call, meter)

    def _meter(self, call: A2aCall, task: Task) -> TurnMeter:
        tokenizer = self._vocabularies.tokenizer(task.turns[-1].tariff.model)
        return TurnMeter(self._service, task.owner, call, task, tokenizer)

    def _count_listed(
        self, owner: Owner, call: A2aCall, listed: list[tuple[str, Any]]
    ) -> Container[str]:
        """The caller's own tasks. What the list shows of them is output like any other."""
        service, task_ids = self._service, [task_id for task_id, _ in listed]
        own = service.retry(lambda: tasks.read_tasks(service.store, owner, task_ids))
        for task_id, shown in listed:
            if task_id in own and (result := read_result({"task": shown})):
                meter = self._meter(call, own[task_id])
                meter.count(result)
                meter.save()
        return own

    async def _serve_the_card(self, caller: Caller, name: str) -> None:
        listing = await self._directory.listing(await asyncio.to_thread(self._agent, name))
        if listing.card is None:
            cause = "The agent serves no card. An admin can check its registered URL."
            raise GatewayFault(502, "upstream_unreadable", cause)
        if listing.private:
            await asyncio.to_thread(self._resources.payer, caller, bearer(caller))
        card = dump(cards.rewrite(listing.card, self._address(caller, name)))
        card = Mask(listing.credential.secrets, failed=False)(card)
        tag, reach = f'"{digest_bytes(card)[:32]}"', "private" if listing.private else "public"
        headers = JSON | {"etag": tag, "cache-control": f"{reach}, max-age={CARD_SECONDS}"}
        known = caller.headers.get("if-none-match", "")
        unchanged = tag in known or known == "*"
        await caller.answer(304 if unchanged else 200, headers, b"" if unchanged else card)

    def _address(self, caller: Caller, name: str) -> str:
        if self._url:
            return f"{self._url}/a2a/{name}"
        # The adapter sets this header, over any that a caller sent. Its path includes the stage.
        context = json.loads(caller.headers["x-amzn-request-context"])
        prefix = context["path"].removesuffix(caller.raw_path)
        return f"https://{context['domainName']}{prefix}/a2a/{name}"


def _version(caller: Caller) -> str:
    in_query = (value for name, value in parse_qsl(caller.query) if name.lower() == "a2a-version")
    return caller.headers.get("a2a-version") or next(in_query, "")


def _forwarded(caller: Caller) -> Headers:
    return {
        name: value
        for name, value in passable(caller.headers, [bearer(caller)]).items()
        # Some servers read an underscore in a name as a dash.
        if not _NOT_FORWARDED.fullmatch(name.replace("_", "-"))
    }
