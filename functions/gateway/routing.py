"""The ASGI app: it hands each request to its protocol's front, and answers for what goes wrong."""

import re
from urllib.parse import quote, unquote

from earmark.api.telemetry import logger
from earmark.definitions import Code
from earmark.pricing.tokenizers import Vocabularies
from earmark.relay.faults import GatewayFault, refused
from earmark.service.runtime import RefusalError, Service
from earmark.store.connection import StoreError
from gateway.a2a.front import AgentFront, AgentWording
from gateway.caller import Caller, HungUp, Message, Receive, Send
from gateway.llm.front import ProviderFront, ProviderWording
from gateway.relay import TimeLimits
from gateway.resources import Resources

_TARGET = re.compile(r"/(?P<front>a2a|llm)/(?P<name>[a-z0-9][a-z0-9_-]{0,63})(?P<path>/.*)?")
_STATUSES = {
    Code.INVALID_REQUEST: 400,
    Code.UNAUTHENTICATED: 401,
    Code.FORBIDDEN: 403,
    Code.NOT_FOUND: 404,
}


class Gateway:
    """The ASGI app that serves both A2A agents and LLM providers."""

    def __init__(
        self, service: Service, vocabularies: Vocabularies, limits: TimeLimits, url: str | None
    ) -> None:
        self._resources = Resources(service, limits)
        self._fronts: dict[str, AgentFront | ProviderFront] = {
            "a2a": AgentFront(self._resources, vocabularies, url),
            "llm": ProviderFront(self._resources),
        }

    async def aclose(self) -> None:
        await self._resources.connections.aclose()

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        path = scope["path"]
        wording = AgentWording() if path.startswith("/a2a/") else ProviderWording(path)
        caller, fault = Caller(scope, receive, send, wording), None
        try:
            await self._route(caller)
        except HungUp:
            return
        except Exception as error:
            fault = _as_a_fault(error)
            await caller.refuse(fault)
        outcome = {"status": caller.status, "code": fault and fault.code}
        logger.info("gateway request", extra=outcome | caller.facts)

    async def _route(self, caller: Caller) -> None:
        target = _TARGET.fullmatch(_normal_path(caller.raw_path))
        if target is None:
            raise refused(404, Code.NOT_FOUND, "An upstream is served at /a2a/NAME or /llm/NAME.")
        caller.facts["upstream"] = target["name"]
        await self._fronts[target["front"]].serve(caller, target["name"], target["path"] or "")


def _normal_path(raw_path: str) -> str:
    """One spelling for each path, which is also the one forwarded: `%3A` becomes `:`."""
    segments = raw_path.removesuffix("/").split("/")
    return "/".join(quote(unquote(segment), safe=":") for segment in segments)


def _as_a_fault(error: Exception) -> GatewayFault:
    if isinstance(error, GatewayFault):
        return error
    if isinstance(error, RefusalError):
        code = error.refusal.code
        if code is Code.UNIT_MISMATCH:
            cause = f"The budget counts {error.refusal.unit}, and the upstream has another unit."
            return refused(402, code, cause)
        return GatewayFault(_STATUSES.get(code, 402), code, error.refusal.detail)
    if isinstance(error, StoreError):
        logger.warning("store unavailable", cause=str(error))
        detail = (
            "The ledger is busy or cannot be reached. Nothing was paid for, though a hold may have "
            "been made. The call can be sent again."
        )
        return GatewayFault(503, Code.UNAVAILABLE, detail)
    logger.exception("unexpected failure")
    detail = "The gateway failed, and has logged why. Any hold for this call stays."
    return GatewayFault(500, Code.INTERNAL_ERROR, detail)
