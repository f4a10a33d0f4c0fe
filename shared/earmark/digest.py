"""Digests: lowercase SHA-256 hex over RFC 8785 bytes."""

from hashlib import sha256
from typing import Any

import rfc8785


def canonical(value: Any) -> bytes:
    return rfc8785.dumps(value)


def digest_bytes(data: bytes) -> str:
    return sha256(data).hexdigest()


def digest(value: Any) -> str:
    return digest_bytes(canonical(value))


def arguments_digest(amount: int, unit: str, callers_digest: str | None) -> str:
    """Binds the amount to the caller's own digest, so that neither can change on a retry."""
    arguments: dict[str, int | str] = {"amount": amount, "unit": unit}
    if callers_digest is not None:
        arguments["argumentsDigest"] = callers_digest
    return digest(arguments)


def request_digest(action: str, resource: str, arguments: str) -> str:
    return digest(
        {
            "action": action,
            "argumentsDigest": arguments,
            "resourceId": resource,
            "resourceKind": "tool",
        }
    )
