"""The ASGI app: who is calling which agent, and whether the call may go through."""

import asyncio
import json
import re
from collections.abc import Container
from typing import NamedTuple

from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from earmark.a2a import cards, faults
from earmark.a2a.admission import Admission, own_task
from earmark.a2a.calls import Call, Incoming, Kind, normal_path
from earmark.a2a.documents import dump
from earmark.a2a.faults import Fault, refused
from earmark.a2a.watch import Watch
from earmark.api import callers
from earmark.api.telemetry import logger
from earmark.pricing.meter import Meter
from earmark.pricing.vocabularies import Vocabularies
from earmark.service import upstreams
from earmark.service.keys import Authenticator
from earmark.service.runtime import Refused, Service
from earmark.store import tasks
from earmark.store.connection import StoreError
from earmark.store.keys import Key
from earmark.store.tasks import Owner
from earmark.store.upstreams import Upstream
from earmark.vocabulary import EVERY_BUDGET, Code, Role
from gateway import edits
from gateway.agents import Agents, NotSent, Outgoing, forwarded, read_body
from gateway.caller import JSON, Caller
from gateway.relay import Edit, Relay

# Lambda takes 6 MB, of which escaping uses some.
LARGEST_REQUEST_BYTES = 5 * 1024 * 1024

_TARGET = re.compile(r"/a2a/(?P<name>[a-z0-9][a-z0-9_-]{0,63})(?P<path>/.*)?")
_OTHER_CHARSET = re.compile(r'charset\s*=(?!\s*"?utf-?8\b)', re.IGNORECASE)
_FORMS = {Code.UNAUTHENTICATED: faults.UNAUTHENTICATED, Code.NOT_FOUND: faults.NOT_FOUND}


class Cleared(NamedTuple):
    upstream: Upstream
    owner: Owner
    call: Call
    watch: Watch | None
    outgoing: Outgoing


class Gateway:
    """`url` is where callers reach it. On AWS, API Gateway says that with each request."""

    def __init__(
        self, service: Service, vocabularies: Vocabularies, timeout_seconds: float, url: str | None
    ) -> None:
        self._service, self._vocabularies = service, vocabularies
        self._timeout_seconds, self._url = timeout_seconds, url
        self._authenticator = Authenticator(service)
        self._registry = upstreams.registry(service)
        self._agents = Agents(service)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        caller, fault = Caller(receive, send), None
        facts: dict[str, str | None] = {}
        try:
            await self._serve(Request(scope, receive), caller, facts)
        except ClientDisconnect:
            return
        except Fault as error:
            fault = error
        except Refused as error:
            form = _FORMS.get(error.refusal.code, faults.FORBIDDEN)
            fault = Fault(form, error.refusal.code, error.refusal.detail)
        except StoreError as error:
            logger.warning("store unavailable", cause=str(error))
            detail = (
                "The ledger is busy or cannot be reached. The agent was not called, though a hold "
                "may have been made. Send the same message again: it is held and run at most once."
            )
            fault = Fault(faults.UNAVAILABLE, Code.UNAVAILABLE, detail)
        except Exception:
            logger.exception("unexpected failure")
            detail = "The gateway failed, and has logged why. Any hold for this message stays."
            fault = Fault(faults.INTERNAL, Code.INTERNAL_ERROR, detail)
        if fault:
            await caller.refuse(fault)
        logger.info(
            "a2a request", extra={"status": caller.status, "code": fault and fault.code} | facts
        )

    async def _serve(self, request: Request, caller: Caller, facts: dict[str, str | None]) -> None:
        target = _TARGET.fullmatch(normal_path(request.scope["raw_path"].decode("latin-1")))
        if target is None:
            cause = "An agent is served at /a2a/{name}."
            raise refused(faults.NOT_FOUND, Code.NOT_FOUND, cause)
        name, path = target["name"], target["path"] or ""
        if (request.method, path) == ("GET", cards.CARD_PATH):
            await caller.answer(200, JSON, await self._card(request, name))
            return
        caller.dialect = Incoming(request.method, path, "", b"").dialect
        body = await _body(request)
        cleared = await asyncio.to_thread(self._clear, request, name, path, body, caller, facts)
        edit = self._edit(request, cleared)
        relay = Relay(self._agents, caller, cleared.call, cleared.watch, edit)
        await relay.run(cleared.upstream, cleared.outgoing, self._timeout_seconds)

    def _agent_key(self, request: Request) -> Key:
        key = callers.authenticate(self._authenticator, request.headers.get("authorization"))
        callers.require(key, [Role.AGENT], None)
        if key.scope == EVERY_BUDGET:
            raise callers.forbidden(
                "The key has to name one budget to charge, and this is for all."
            )
        return key

    def _clear(
        self,
        request: Request,
        name: str,
        path: str,
        body: bytes,
        caller: Caller,
        facts: dict[str, str | None],
    ) -> Cleared:
        """Every check, and for a message the hold and the claim. It blocks."""
        key = self._agent_key(request)
        query: bytes = request.scope["query_string"]
        incoming = Incoming(request.method, path, query.decode("latin-1"), body)
        caller.dialect, caller.request_id = incoming.dialect, incoming.id
        upstream = self._registry.get(name)
        facts.update(key_id=key.id, budget=key.scope, upstream=name)
        call = incoming.call()
        secret = request.headers["authorization"].split(maxsplit=1)[1].strip().encode("latin-1")
        _require_relayable(request, secret in body or secret in query)

        owner, watch = Owner(name, key.scope, key.name), None
        if call.message:
            tokenizer = self._vocabularies.tokenizer(upstream.tariff.model)
            admission = Admission(self._service, key, upstream, call, call.message)
            admitted = admission.admit(Meter(tokenizer))
            facts["operation_key"] = admitted.operation.key
            watch = Watch(self._service, owner, call, admitted, tokenizer)
        elif (task := own_task(self._service, owner, call)) and call.kind is not Kind.PUSH_CONFIG:
            tokenizer = self._vocabularies.tokenizer(task.turns[-1].tariff.model)
            watch = Watch(self._service, owner, call, task, tokenizer)
        headers = forwarded(request.scope["headers"], secret)
        outgoing = Outgoing(request.method, query.decode("latin-1"), headers, body)
        return Cleared(upstream, owner, call, watch, outgoing)

    def _edit(self, request: Request, cleared: Cleared) -> Edit | None:
        service, dialect = self._service, cleared.call.dialect

        def own(task_ids: list[str]) -> Container[str]:
            return service.retry(lambda: tasks.read_tasks(service.store, cleared.owner, task_ids))

        if cleared.call.kind is Kind.LIST:
            return lambda body: asyncio.to_thread(edits.task_list, body, dialect, own)
        if cleared.call.kind is Kind.CARD:
            url = self._address(request, cleared.upstream.name)
            return lambda body: asyncio.to_thread(edits.extended_card, body, dialect, url)
        return None

    async def _card(self, request: Request, name: str) -> bytes:
        upstream = await asyncio.to_thread(self._registry.get, name)
        try:
            known = await self._agents.known(upstream)
        except NotSent as error:
            raise Fault(error.form, error.code, f"{error} No money moved.") from error
        if known.card is None:
            detail = "The agent serves no card. An admin can check its registered URL."
            raise Fault(faults.BAD_UPSTREAM, "upstream_unreadable", detail)
        if known.private:
            await asyncio.to_thread(self._agent_key, request)
        return dump(cards.rewrite(known.card, self._address(request, name)))

    def _address(self, request: Request, name: str) -> str:
        if self._url:
            return f"{self._url}/a2a/{name}"
        # The adapter sets this header, over any that a caller sent. Its path includes the stage.
        context = json.loads(request.headers["x-amzn-request-context"])
        prefix = context["path"].removesuffix(request.scope["raw_path"].decode("latin-1"))
        return f"https://{context['domainName']}{prefix}/a2a/{name}"


async def _body(request: Request) -> bytes:
    body = await read_body(request.stream(), LARGEST_REQUEST_BYTES)
    if body is None:
        cause = f"A request can be {LARGEST_REQUEST_BYTES} bytes. Send a large file by its URL."
        raise refused(faults.TOO_LARGE, Code.TOO_LARGE, cause)
    return body


def _require_relayable(request: Request, holds_the_key: bool) -> None:
    # The agent has to read the same text as the gateway.
    encoded = request.headers.get("content-encoding", "identity").lower() != "identity"
    if encoded or any(map(_OTHER_CHARSET.search, request.headers.getlist("content-type"))):
        cause = "The body must be UTF-8, and not compressed."
    elif holds_the_key:
        cause = "The request holds your key outside its Authorization header. Take it out."
    else:
        return
    raise refused(faults.INVALID_REQUEST, Code.INVALID_REQUEST, cause)
