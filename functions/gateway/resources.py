"""What the gateway's two fronts share: who is calling, and which upstream."""

import re

from earmark.api import callers
from earmark.definitions import EVERY_BUDGET, Code, Role
from earmark.relay.faults import refused
from earmark.relay.payers import Payer, parse_labels
from earmark.service import upstreams
from earmark.service.keys import Authenticator
from earmark.service.runtime import Service
from gateway.caller import Caller
from gateway.connections import Connections, Outgoing
from gateway.credentials import Credentials
from gateway.relay import Follower, Relay, TimeLimits

LABELS_HEADER = "earmark-labels"
_OTHER_CHARSET = re.compile(r'charset\s*=(?!\s*"?utf-?8\b)', re.IGNORECASE)


class Resources:
    """One process's keys, upstreams, credentials and connections."""

    def __init__(self, service: Service, limits: TimeLimits) -> None:
        self.service, self.limits = service, limits
        self.registry = upstreams.registry(service)
        self.connections, self.credentials = Connections(), Credentials(service)
        self._authenticator = Authenticator(service)

    def payer(self, caller: Caller, secret: str) -> Payer:
        """Whose budget the call is charged to. It can block."""
        key = callers.authenticate(self._authenticator, f"Bearer {secret}")
        caller.facts.update(key_id=key.id, budget=key.scope)
        callers.require(key, [Role.AGENT], None)
        if key.scope == EVERY_BUDGET:
            raise callers.forbidden(
                "The key has to name one budget to charge, and this is for all."
            )
        return Payer(key, parse_labels(caller.headers.get(LABELS_HEADER, "")))

    async def relay(self, caller: Caller, outgoing: Outgoing, follower: Follower) -> None:
        await Relay(self.connections, caller, follower, self.limits).run(outgoing)


def bearer(caller: Caller) -> str:
    scheme, _, secret = caller.headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


def require_relayable(caller: Caller, body: bytes, secret: str) -> None:
    # The upstream has to read the same text as the gateway.
    encoded = caller.headers.get("content-encoding", "identity").lower() != "identity"
    if encoded or _OTHER_CHARSET.search(caller.headers.get("content-type", "")):
        cause = "The body must be UTF-8, and not compressed."
    elif secret.encode() in body or secret in caller.query or secret in caller.raw_path:
        cause = "The request holds your key outside its header. Take it out."
    else:
        return
    raise refused(400, Code.INVALID_REQUEST, cause)
