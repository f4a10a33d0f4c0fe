"""DSSE envelopes. A `keyid` is only a hint: the caller says which keys to trust."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from msgspec import Meta, Struct

from earmark import dsse
from earmark.audit.keys import PublicKey

# Each one is tried against the whole payload.
_MOST_SIGNATURES = 16


class Signature(Struct, kw_only=True):
    """One signature of an envelope, in base64."""

    keyid: str | None = None
    sig: str


class Envelope(Struct, rename="camel"):
    """A payload, its type and the signatures over both."""

    payload_type: str
    payload: str
    signatures: Annotated[list[Signature], Meta(max_length=_MOST_SIGNATURES)]

    def content(self) -> bytes:
        return _decoded(self.payload)

    def is_signed(self, content: bytes, keys: Sequence[PublicKey]) -> bool:
        message = dsse.signed_bytes(self.payload_type, content)
        for signature in self.signatures:
            for key in keys:
                with suppress(InvalidSignature, ValueError):
                    if isinstance(key, ed25519.Ed25519PublicKey):
                        key.verify(_decoded(signature.sig), message)
                    else:
                        key.verify(_decoded(signature.sig), message, ec.ECDSA(hashes.SHA256()))
                    return True
        return False


def seal(payload_type: str, content: bytes, key: ed25519.Ed25519PrivateKey, keyid: str) -> Envelope:
    signature = key.sign(dsse.signed_bytes(payload_type, content))
    return Envelope(
        payload_type,
        b64encode(content).decode(),
        [Signature(keyid=keyid, sig=b64encode(signature).decode())],
    )


def _decoded(text: str) -> bytes:
    # DSSE allows the standard and the URL-safe alphabet.
    return b64decode(text.replace("-", "+").replace("_", "/"), validate=True)
