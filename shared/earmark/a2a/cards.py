"""Agent cards: where the upstream's endpoints are, and the card that points at the gateway."""

import re
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from earmark.a2a.documents import Json, fold, items_of, members, text_of
from earmark.a2a.faults import Dialect

CARD_PATH = "/.well-known/agent-card.json"
SCHEME = "earmark"

_RELAYED = {dialect.binding for dialect in Dialect}
_PLAIN_PATH = re.compile(r"(/(?!\.\.?(/|$))[A-Za-z0-9._~:@$&+,=-]*)*")
_SECURITY = ("securityschemes", "security", "securityrequirements")
_LISTS = ("supportedinterfaces", "additionalinterfaces")
_ABOUT = "An Earmark agent key. The call is charged to the key's budget."


class Interface(NamedTuple):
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


def interfaces(card: Json) -> list[Interface]:
    found = members(card)
    current, older = (list(map(members, items_of(found.get(name)))) for name in _LISTS)
    older = [found, *older] if found.get("url") else older
    return [_interface(each, "1.0") for each in current] + [
        _interface(each, "0.3") for each in older
    ]


def endpoint(base_url: str, offered: list[Interface], dialect: Dialect, tenant: str) -> str | None:
    """Where a call goes, which is always at or under `base_url`, whatever the card says.

    None if the card does not offer the tenant: a tenant is another agent at the same address.
    """
    if tenant not in ({each.tenant for each in offered} or {""}):
        return None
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
            bindings = [each.binding for each in interfaces(card) if each.binding in _RELAYED]
            new[names.get("preferredtransport", "preferredTransport")] = [*bindings, "JSONRPC"][0]
        scheme |= {"type": "http", "scheme": "bearer", "description": _ABOUT}
        new["security"] = [{SCHEME: []}]
    return new | {"securitySchemes": {SCHEME: scheme}}


def _is_relayed(interface: Any) -> bool:
    return isinstance(interface, dict) and _interface(members(interface), "").binding in _RELAYED


def _without(document: Json, *names: str) -> Json:
    return {name: value for name, value in document.items() if fold(name) not in names}
