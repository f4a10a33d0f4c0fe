"""Where requests go and under which key, and the checks that each passes before it is sent."""

import os
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import httpx2
from pydantic import ConfigDict, TypeAdapter, ValidationError

from earmark.client.clock import ServerClock
from earmark.client.errors import InvalidInput
from earmark.wire import values
from earmark.wire.endpoints import Endpoint
from earmark.wire.requests import RequestModel

Fields = Mapping[str, Any]

_LOOPBACK = re.compile(r"localhost|::1|127(\.[0-9]+){3}")
_SECRET = re.compile(r"emk_[A-Za-z0-9_-]{43}")
_LAZY = ConfigDict(defer_build=True, strict=True)
_SEGMENT = (
    TypeAdapter[str](values.OperationKey, config=_LAZY),
    "up to 200 letters, digits and ._:@=+-, starting with a letter or digit",
)
_NAMES = {
    "budget_id": (
        TypeAdapter[str](values.BudgetId, config=_LAZY),
        "lower-case letters, digits, - and _, with a dot before each sub-budget's name",
    ),
    "unit": (
        TypeAdapter[str](values.Unit, config=_LAZY),
        "a currency such as GBP (pence) or USD/6 (millionths), or a lower-case name such as tokens",
    ),
    "key_id": (TypeAdapter[str](values.KeyId, config=_LAZY), "the id that the list of keys shows"),
}


class Connection:
    """One service's URL and one key, from which requests are built."""

    def __init__(self, url: str | None, key: str | None, timeout: float, own_transport: bool):
        address = _address(os.environ.get("EARMARK_URL", "") if url is None else url)
        if address.scheme == "http" and not (_LOOPBACK.fullmatch(address.host) or own_transport):
            raise InvalidInput(f"Use https for {address.host}: http would expose the key.")
        self.url = str(address).rstrip("/")
        self._secret = (os.environ.get("EARMARK_KEY", "") if key is None else key).strip()
        if not re.fullmatch("[!-~]*", self._secret):
            raise InvalidInput("The key has a space or a character that no key has. Copy it again.")
        self._timeout = httpx2.Timeout(timeout).as_dict()
        self.clock = ServerClock()

    def request(
        self,
        endpoint: Endpoint,
        path: Fields,
        body: RequestModel | None,
        query: RequestModel | None,
    ) -> httpx2.Request:
        headers = {"Accept": "application/json", "User-Agent": "earmark-python"}
        if endpoint.roles:
            if not self._secret:
                raise InvalidInput("No key is set. Set EARMARK_KEY to a key's secret.")
            headers["Authorization"] = f"Bearer {self._secret}"
        if body is not None:
            headers["Content-Type"] = "application/json"
        return httpx2.Request(
            endpoint.method,
            self.url + _fill(endpoint.path, path),
            params=query.model_dump(mode="json", exclude_none=True) if query else None,
            headers=headers,
            content=body.model_dump_json(exclude_unset=True) if body else None,
            extensions={"timeout": self._timeout},
        )

    def without_secret(self, text: str) -> str:
        return text.replace(self._secret, "[secret]") if self._secret else text


def validated(
    model: type[RequestModel] | None, fields: RequestModel | Fields | None
) -> RequestModel | None:
    if model is None:
        if fields:
            raise InvalidInput("This endpoint does not take the body or query that it was given.")
        return None
    try:
        return model.model_validate(fields or {})
    except ValidationError as error:
        faults = [
            f"{'.'.join(map(str, fault['loc'])) or 'the request'}: "
            + fault["msg"].removeprefix("Value error, ")
            for fault in error.errors()
        ]
    raise InvalidInput(f"Nothing was sent. Check {'; '.join(faults)}.")


def checked(name: str, value: object) -> str:
    """The value, if it is well formed. A bad one is not quoted: it may be a pasted secret."""
    adapter, rule = _NAMES.get(name, _SEGMENT)
    if isinstance(value, str) and _SECRET.fullmatch(value):
        # In a URL, it would end up in access logs.
        raise InvalidInput(f"That is a key's secret. The {name.replace('_', ' ')} must be {rule}.")
    try:
        return adapter.validate_python(value)
    except ValidationError:
        raise InvalidInput(f"The {name.replace('_', ' ')} must be {rule}.") from None


def _fill(template: str, path: Fields) -> str:
    def segment(name: re.Match[str]) -> str:
        # A bare + can be decoded as a space on the way.
        return quote(checked(name[1], path.get(name[1])), safe=":@=")

    return re.sub(r"\{(\w+)\}", segment, template)


def _address(url: str) -> httpx2.URL:
    if not url.strip():
        raise InvalidInput(
            "No URL is set. Set EARMARK_URL to the stack's URL, which `earmark dev` prints."
        )
    # The message leaves the URL out, since it may be the key in the wrong place.
    unusable = InvalidInput("The URL must be like https://host/path, with no user or query.")
    try:
        address = httpx2.URL(url.strip())
    except httpx2.InvalidURL:
        raise unusable from None
    if address.scheme not in ("http", "https") or not address.host:
        raise unusable
    if address.userinfo or "?" in url or "#" in url or (address.port or 0) > 65535:
        raise unusable
    return address
