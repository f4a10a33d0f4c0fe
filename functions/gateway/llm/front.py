"""Serves /llm/NAME: every call that may go through to a provider."""

import asyncio
import re
from contextlib import suppress
from typing import NamedTuple

from botocore.credentials import ReadOnlyCredentials

from earmark.definitions import Code
from earmark.metering import CallRefused, Reference, ReferenceKind, references
from earmark.metering.refusals import error_answer
from earmark.proxy.accounts import Account, Accounts
from earmark.proxy.admission import CallAdmission, Permitted, quoted
from earmark.proxy.charges import Charge
from earmark.proxy.frames import error_frame
from earmark.proxy.routes import Purpose, Route, route
from earmark.relay.documents import Json, load_request
from earmark.relay.faults import GatewayFault, refused
from earmark.relay.payers import Payer
from earmark.store.upstreams import LlmUpstream, served_at
from gateway.caller import Caller, HungUp, as_event
from gateway.connections import Outgoing
from gateway.credentials import Credential
from gateway.headers import Headers, passable
from gateway.llm import signing
from gateway.llm.followers import CallFollower, FreeFollower, SendAgain
from gateway.relay import Follower
from gateway.resources import Resources, bearer, require_relayable

# What Anthropic takes. On AWS, Lambda refuses a request of over 6 MB before it gets here.
LARGEST_REQUEST_BYTES = 32 * 1024 * 1024

# Any other header might choose a project, an account, a route or another caller's earlier answer.
_FORWARDED = re.compile(
    r"accept|user-agent|[a-z0-9-]+-(version|beta)|x-stainless-[a-z-]+|x-app|x-title|http-referer"
    r"|x-amzn-bedrock-(accept|trace|service-tier|performanceconfig-latency|guardrail[a-z]+)"
)
_SECRET_PREFIX = "emk_"
# boto3 sends a bearer token only over HTTPS, so to `earmark dev` the key goes as its access key id.
_AWS_KEY_ID = re.compile(r"^AWS4-HMAC-SHA256 Credential=([^/]+)/")


class ProviderWording(NamedTuple):
    """Words a fault as the provider's own error, in the format of the endpoint at `path`."""

    path: str

    def answer(self, fault: GatewayFault) -> tuple[int, Headers, bytes]:
        return error_answer(self.path, fault.code, f"Earmark: {fault}", fault.status)

    def event(self, fault: GatewayFault) -> bytes:
        if self.path.endswith(("/converse-stream", "/invoke-with-response-stream")):
            return error_frame(f"Earmark: {fault}")
        return as_event(self.answer(fault)[2], is_error=True)


class _Cleared(NamedTuple):
    """A request that may be sent. A metered one has an `admission`, and may have to wait for it."""

    account: Account
    route: Route
    headers: Headers
    credential: Credential
    role: ReadOnlyCredentials | None
    admission: CallAdmission | None = None
    permitted: Permitted | None = None
    reading: Charge | None = None


class ProviderFront:
    """Serves every LLM upstream to its callers."""

    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._accounts = Accounts(resources.service)

    async def serve(self, caller: Caller, name: str, path: str) -> None:
        body = await caller.body(LARGEST_REQUEST_BYTES)
        body = body if caller.verb == "POST" else b""
        cleared = await asyncio.to_thread(self._clear, caller, name, path, body)
        if cleared.admission:
            permitted = cleared.permitted or await _wait_for_room(caller, cleared.admission)
            await self._send_metered(caller, cleared, permitted)
            return
        streams, secrets = "stream=true" in caller.query, cleared.credential.secrets
        reading = cleared.reading and CallFollower(cleared.reading, streams, secrets)
        await self._send(caller, cleared, body, reading or FreeFollower(streams))

    async def _send_metered(self, caller: Caller, cleared: _Cleared, permitted: Permitted) -> None:
        hold, call = permitted
        caller.facts["operation_key"] = hold.key
        charge = Charge(cleared.account, hold, call, cleared.route.url)
        streams = call.quote.needs.streams or cleared.route.url.endswith("stream")
        while True:
            follower = CallFollower(charge, streams, cleared.credential.secrets)
            with suppress(SendAgain):
                await self._send(caller, cleared, call.body, follower)
                return

    async def _send(
        self, caller: Caller, cleared: _Cleared, body: bytes, follower: Follower
    ) -> None:
        upstream = cleared.account.upstream
        url = cleared.route.url + (f"?{caller.query}" if caller.query else "")
        outgoing = Outgoing(caller.verb, url, cleared.headers, body, cleared.credential)
        if cleared.role and upstream.region:
            outgoing = signing.signed(outgoing, cleared.role, upstream.region)
        await self._resources.relay(caller, outgoing, follower)

    def _clear(self, caller: Caller, name: str, path: str, body: bytes) -> _Cleared:
        """Every check, and the first bids for a hold. It blocks."""
        secret = _secret(caller)
        payer, upstream = self._resources.payer(caller, secret), self._resources.registry.get(name)
        if not isinstance(upstream, LlmUpstream):
            raise refused(404, Code.NOT_FOUND, f"'{name}' is served at {served_at(upstream)}.")
        found = route(upstream.url, caller.verb, path, caller.query)
        require_relayable(caller, body, secret)
        account = self._accounts.get(upstream, payer.owner(name))
        named = references(_document(body))
        if found.response_id:
            named.add(Reference(ReferenceKind.RESPONSE, found.response_id))
        own = account.require_own(named)
        role = signing.role_credentials() if upstream.region and not upstream.secret else None
        credential = self._resources.credentials.get(upstream)
        cleared = _Cleared(account, found, _forwarded(caller, secret), credential, role)
        if found.purpose is Purpose.METERED:
            return self._bid(cleared, payer, body)
        held = own[found.response_id].open_hold if found.response_id else None
        if held and found.purpose is Purpose.DELETE:
            cause = (
                "That response has yet to be charged. Read it once it has ended, then delete it."
            )
            raise refused(409, "not_yet_charged", cause)
        if held and found.purpose is Purpose.READ:
            with suppress(CallRefused):
                return cleared._replace(reading=Charge.for_reading(account, held))
        return cleared

    def _bid(self, cleared: _Cleared, payer: Payer, body: bytes) -> _Cleared:
        quote = quoted(cleared.account, cleared.route, body, cleared.headers)
        admission = CallAdmission(
            cleared.account, payer, quote, self._resources.limits.wait_seconds
        )
        return cleared._replace(admission=admission, permitted=admission.bid())


async def _wait_for_room(caller: Caller, admission: CallAdmission) -> Permitted:
    """It waits without a thread, which the reports that it waits for will need."""
    while True:
        with suppress(TimeoutError):
            await asyncio.wait_for(caller.hang_up(), admission.pause_seconds)
            raise HungUp
        if permitted := await asyncio.to_thread(admission.bid):
            return permitted


def _secret(caller: Caller) -> str:
    """An SDK can send a provider's key from its environment beside the one that it was given."""
    sent = [bearer(caller), caller.headers.get("x-api-key", ""), caller.headers.get("api-key", "")]
    sent += _AWS_KEY_ID.findall(caller.headers.get("authorization", ""))
    return max(sent, key=lambda secret: (secret.startswith(_SECRET_PREFIX), bool(secret)))


def _document(body: bytes) -> Json:
    """The provider must find in the body just what the quote does."""
    try:
        document = load_request(body) if body else {}
    except ValueError as error:
        cause = f"The body is not JSON that can be relayed: {error}."
        raise refused(400, Code.INVALID_REQUEST, cause) from None
    if not isinstance(document, dict):
        raise refused(400, Code.INVALID_REQUEST, "The body must be one JSON object.")
    return document


def _forwarded(caller: Caller, secret: str) -> Headers:
    allowed = {name: value for name, value in caller.headers.items() if _FORWARDED.fullmatch(name)}
    content = {"content-type": "application/json"} if caller.verb == "POST" else {}
    return passable(allowed, [secret]) | content
