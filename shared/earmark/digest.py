"""Digests: lowercase SHA-256 hex over RFC 8785 bytes."""

import re
from hashlib import sha256
from typing import Any

import msgspec
import rfc8785

from earmark.definitions import MAX_TOTAL

# This is RFC 8785 too, and far faster than the library, for all values but those with a fraction,
# a magnitude from 2^53, or a name beyond U+FFFF.
sorted_json = msgspec.json.Encoder(order="sorted").encode
_BEYOND_U_FFFF = re.compile(rb"[\xf0-\xf4]")


def canonical(value: Any) -> bytes:
    """The RFC 8785 bytes of any value. Raises ValueError if it has none."""
    try:
        return sorted_json(_usual(value))
    except TypeError, ValueError:
        return rfc8785.dumps(value)


def canonical_without_fractions(value: Any) -> bytes:
    """The same bytes, without a walk through a value whose numbers are known to be safe."""
    data = sorted_json(value)
    return data if data.isascii() or not _BEYOND_U_FFFF.search(data) else canonical(value)


def _usual(value: Any) -> Any:
    """A copy whose sorted JSON is the value's RFC 8785 form. Raises ValueError if in doubt."""
    if isinstance(value, str) or value is None:
        return value
    if isinstance(value, int) and abs(value) <= MAX_TOTAL:
        return value
    # RFC 8785 sorts names by their UTF-16 form.
    if isinstance(value, dict) and "".join(value).isascii():
        return {name: _usual(member) for name, member in value.items()}
    if isinstance(value, list | tuple):
        return [_usual(member) for member in value]
    # Outside this range the two differ on when to write an exponent.
    if isinstance(value, float) and (value == 0 or 1e-4 <= abs(value) <= MAX_TOTAL):
        return int(value) if value.is_integer() else value
    raise ValueError("Sorted JSON may not be this value's canonical form")


def digest_bytes(data: bytes) -> str:
    return sha256(data).hexdigest()


def digest(value: Any) -> str:
    return digest_bytes(canonical(value))


def arguments_digest(
    amount: int, unit: str, callers_digest: str | None, labels: dict[str, str] | None = None
) -> str:
    """Binds the amount and labels to the caller's own digest, so none can change on a retry."""
    arguments: dict[str, object] = {"amount": amount, "unit": unit}
    if callers_digest is not None:
        arguments["argumentsDigest"] = callers_digest
    if labels:
        arguments["labels"] = labels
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
