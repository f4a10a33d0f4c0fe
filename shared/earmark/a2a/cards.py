"""Agent cards: what an agent offers and where, and the card that points at the gateway."""

import re
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from earmark.a2a import faults
from earmark.a2a.calls import A2aCall
from earmark.a2a.faults import Dialect, ProtocolFault
from earmark.relay.documents import Json, fold, items_of, members, text_of

CARD_PATH = "/.well-known/agent-card.json"
SCHEME = "earmark"

_RELAYED = {dialect.binding for dialect in Dialect}
_PLAIN_PATH = re.compile(r"(/(?!\.\.?(/|$))[A-Za-z0-9._~:@$&+,=-]*)*")
_SECURITY = ("securityschemes", "security", "securityrequirements")
_LISTS = ("supportedinterfaces", "additionalinterfaces")
_ABOUT = "An Earmark agent key. The call is charged to the key's budget."


class Interface(NamedTuple):
    """One address at which an agent's card says that it speaks a dialect."""

    url: str
    binding: str
    version: str
    tenant: str


def _interface(found: Json, version: str) -> Interface:
    named = (found.get(name) for name in ("protocolbinding", "transport", "preferredtransport"))
    return Interface(
        text_of(found.get("url")) or "",
        (next(filter(None, map(text_of, named)), None) or "JSONRPC").upper(),
        text_of(found.get("protocolversion")) or version,
        text_of(found.get("tenant")) or "",
    )


def _interfaces(card: Json) -> list[Interface]:
    found = members(card)
    current, older = (list(map(members, items_of(found.get(name)))) for name in _LISTS)
    older = [found, *older] if found.get("url") else older
    return [_interface(each, "1.0") for each in current] + [
        _interface(each, "0.3") for each in older
    ]


class Offer(NamedTuple):
    """What an agent's card says that it takes. An agent without a card rules nothing out."""

    interfaces: tuple[Interface, ...] = ()
    streams: bool = True
    required_extensions: tuple[str, ...] = ()

    @classmethod
    def of(cls, card: Json) -> Offer:
        capabilities = members(card).get("capabilities")
        extensions = map(members, items_of(members(capabilities).get("extensions")))
        required = (text_of(each.get("uri")) for each in extensions if each.get("required") is True)
        streams = capabilities is None or members(capabilities).get("streaming") is True
        return cls(tuple(_interfaces(card)), streams, tuple(filter(None, required)))


def require_offered(offer: Offer, call: A2aCall, version: str, extensions: str) -> None:
    """Refuses a message that the card rules out, since the agent's refusal might lock a hold.

    `version` and `extensions` are as the caller sent them.
    """
    binding, asked = call.dialect.binding, version.strip() or "0.3"
    versions = {each.version for each in offer.interfaces if each.binding == binding}
    if offer.interfaces and not versions:
        cause = f"The agent's card does not offer {binding}."
        raise ProtocolFault(faults.UNSUPPORTED, "binding_not_offered", cause)
    if versions and _major(asked) not in map(_major, versions):
        cause = (
            f"This call is in A2A {asked[:20]}, and the agent's card offers "
            f"{' and '.join(sorted(versions))[:100]}. Name the version in the A2A-Version header."
        )
        raise ProtocolFault(faults.OTHER_VERSION, "version_not_offered", cause)
    if call.streams and not offer.streams:
        cause = "The agent's card does not offer streaming."
        raise ProtocolFault(faults.UNSUPPORTED, "streaming_not_offered", cause)
    if missing := set(offer.required_extensions).difference(map(str.strip, extensions.split(","))):
        cause = f"The agent's card requires {min(missing)[:200]} in the A2A-Extensions header."
        raise ProtocolFault(faults.NEEDS_EXTENSION, "extension_required", cause)


def _major(version: str) -> str:
    return version.partition(".")[0]


def endpoint(base_url: str, offer: Offer, call: A2aCall) -> str:
    """Where a call goes, which is always at or under `base_url`, whatever the card says."""
    # A tenant is another agent at the same address.
    if call.tenant not in ({each.tenant for each in offer.interfaces} or {""}):
        cause = f"The agent's card does not offer the tenant {call.tenant[:100]!r}."
        raise ProtocolFault(faults.INVALID_PARAMS, "unknown_tenant", cause)
    url = _interface_url(base_url, offer.interfaces, call.dialect, call.tenant)
    return url.rstrip("/") + call.path if call.path else url


def _interface_url(
    base_url: str, offered: tuple[Interface, ...], dialect: Dialect, tenant: str
) -> str:
    base = urlsplit(base_url)
    fitting = sorted(
        (each for each in offered if (each.binding, each.tenant) == (dialect.binding, tenant)),
        key=lambda each: (
            not each.url.startswith(f"{base.scheme}://{base.netloc}"),
            each.version[0] != dialect.version[0],
        ),
    )
    for interface in fitting:
        # Cards often give a host that is right only from inside, so only the path is taken.
        path = re.sub(r"^[^/]*//[^/]*|[?#].*", "", interface.url, flags=re.DOTALL)
        if _PLAIN_PATH.fullmatch(path) and f"{path}/".startswith(base.path.rstrip("/") + "/"):
            return base._replace(path=path).geturl()
    return base_url


def rewrite(card: Json, gateway_url: str) -> Json:
    """The card with the gateway's address and key. Its signatures would no longer verify."""
    new = _without(card, "signatures", *_SECURITY)
    names = {fold(name): name for name in new}
    for name in [name for name in new if fold(name) in _LISTS]:
        relayed = [each for each in items_of(new[name]) if _is_relayed(each)]
        new[name] = [_without(each, "url") | {"url": gateway_url} for each in relayed]
    if "skills" in names:
        skills = items_of(new[names["skills"]])
        new[names["skills"]] = [_without(s, *_SECURITY) for s in skills if isinstance(s, dict)]
    scheme: Json = {}
    if "supportedinterfaces" in names:
        scheme["httpAuthSecurityScheme"] = {"scheme": "bearer", "description": _ABOUT}
        new["securityRequirements"] = [{"schemes": {SCHEME: {}}}]
    if "url" in names:
        new[names["url"]] = gateway_url
        if not _is_relayed(card):
            bindings = [each.binding for each in _interfaces(card) if each.binding in _RELAYED]
            new[names.get("preferredtransport", "preferredTransport")] = [*bindings, "JSONRPC"][0]
        scheme |= {"type": "http", "scheme": "bearer", "description": _ABOUT}
        new["security"] = [{SCHEME: []}]
    return new | {"securitySchemes": {SCHEME: scheme}}


def _is_relayed(interface: Any) -> bool:
    return isinstance(interface, dict) and _interface(members(interface), "").binding in _RELAYED


def _without(document: Json, *names: str) -> Json:
    return {name: value for name, value in document.items() if fold(name) not in names}
