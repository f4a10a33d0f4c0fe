"""The credentials that upstreams are called with, and keeping them out of what is relayed."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote

from earmark.definitions import Code
from earmark.relay.faults import refused
from earmark.service import upstreams
from earmark.service.runtime import Service
from earmark.store.connection import StoreError
from earmark.store.upstreams import Upstream
from gateway.headers import Headers

# Anything shorter is a placeholder, and would be found all over an answer.
_SHORTEST_SECRET = 6
# A local server's placeholder, such as "lm-studio", can be an ordinary word of an answer.
_SHORTEST_OUTSIDE_AN_ERROR = 20
_ERROR = re.compile(rb'"error"(?!:\s*null)|:exception-type')
# Providers quote a key that they refuse with its middle left out, as in "sk-ab***wxyz".
_ABRIDGED = re.compile(rb"(?<![\w-])[\w-]{0,24}(?:\*{3,200}|\.{3})([\w-]{2,12})")
_MASK = b"[credential]"


class Credential(NamedTuple):
    """The headers that an upstream is called with, and the secrets that are in them."""

    headers: Headers
    secrets: tuple[str, ...]


NO_CREDENTIAL = Credential({}, ())


class Credentials:
    """Reads each registration's secret once. Threads can share it."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._by_name: dict[str, tuple[str, Credential]] = {}

    def get(self, upstream: Upstream) -> Credential:
        """It can block."""
        revision, credential = self._by_name.get(upstream.name, ("", NO_CREDENTIAL))
        if revision != upstream.revision:
            credential = self._read(upstream) if upstream.secret else NO_CREDENTIAL
            self._by_name[upstream.name] = upstream.revision, credential
        return credential

    def _read(self, upstream: Upstream) -> Credential:
        try:
            secret = upstreams.credential(self._service, upstream)
        except StoreError as error:
            raise refused(
                503, Code.UNAVAILABLE, "The upstream's credential cannot be read."
            ) from error
        header = upstream.credential_header
        headers = {header.lower(): secret} if header else {"authorization": f"Bearer {secret}"}
        # The value may begin with a scheme, which an error would not quote.
        token = secret.split()[-1]
        return Credential(headers, (token,) if len(token) >= _SHORTEST_SECRET else ())


class Mask:
    """Masks the secrets in one answer, as they are and as JSON or a URL would escape them."""

    def __init__(self, secrets: Sequence[str], failed: bool) -> None:
        self._failed = failed
        self._spellings = {
            spelling.encode()
            for secret in secrets
            for spelling in (secret, secret.replace("/", "\\/"), quote(secret, safe=""))
        }

    def __call__(self, data: bytes) -> bytes:
        if not self._spellings:
            return data
        is_error = self._failed or _ERROR.search(data)
        for spelling in self._spellings:
            if is_error or len(spelling) >= _SHORTEST_OUTSIDE_AN_ERROR:
                data = data.replace(spelling, _MASK)
        return _ABRIDGED.sub(self._abridged, data) if self._failed else data

    def _abridged(self, found: re.Match[bytes]) -> bytes:
        return _MASK if any(secret.endswith(found[1]) for secret in self._spellings) else found[0]
