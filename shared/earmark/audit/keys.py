"""Keys in PEM files: P-256 for checkpoints and Ed25519 for records."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

from earmark.audit.files import Source, written
from earmark.audit.findings import Unusable
from earmark.digest import digest_bytes

PublicKey = ec.EllipticCurvePublicKey | ed25519.Ed25519PublicKey

_MOST_LINES = 200
_SPKI = serialization.PublicFormat.SubjectPublicKeyInfo


def key_id(key: PublicKey) -> str:
    return digest_bytes(key.public_bytes(serialization.Encoding.DER, _SPKI))


def public_pem(key: PublicKey) -> bytes:
    return key.public_bytes(serialization.Encoding.PEM, _SPKI)


def checkpoint_keys(paths: Sequence[Path]) -> list[PublicKey]:
    return _of_kind(
        paths,
        ec.EllipticCurvePublicKey,
        "A journal's checkpoint needs the P-256 key that `earmark public-key` prints",
    )


def record_keys(paths: Sequence[Path]) -> list[PublicKey]:
    return _of_kind(
        paths,
        ed25519.Ed25519PublicKey,
        "Records need their signer's Ed25519 key, such as the .pub file from `earmark keygen`",
    )


def signing_key(path: Path) -> ed25519.Ed25519PrivateKey:
    advice = "Give the file that `earmark keygen` wrote, not its .pub."
    try:
        key = serialization.load_pem_private_key(_pem(path), password=None)
    except Unusable:
        raise
    except TypeError:
        raise Unusable(f"{path} is encrypted. Give a key without a passphrase.") from None
    except ValueError, UnsupportedAlgorithm:
        raise Unusable(f"{path} is not a private key in PEM. {advice}") from None
    if not isinstance(key, ed25519.Ed25519PrivateKey):
        raise Unusable(f"{path} is not an Ed25519 key. {advice}")
    return key


def generate(path: Path) -> tuple[Path, str]:
    """Writes a key pair, and returns the path and id of its public half."""
    public_path = Path(f"{path}.pub")
    # An old public half may be all that can still verify old records.
    for taken in filter(Path.exists, (path, public_path)):
        raise Unusable(f"{taken} exists already. Nothing was written. Choose another name.")
    key = ed25519.Ed25519PrivateKey.generate()
    with written(public_path) as public, written(path, private=True) as private:
        public.write(public_pem(key.public_key()))
        private.write(
            key.private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.PKCS8,
                serialization.NoEncryption(),
            )
        )
    return public_path, key_id(key.public_key())


def _of_kind(paths: Sequence[Path], kind: type, need: str) -> list[PublicKey]:
    keys = []
    for path in paths:
        if not isinstance(key := _public_key(path), kind):
            raise Unusable(f"{need}, and {path} is another kind.")
        keys.append(key)
    return keys


def _public_key(path: Path) -> PublicKey:
    pem = _pem(path)
    if b"PRIVATE KEY" in pem:
        raise Unusable(f"{path} is a private key. Give its public half, such as {path}.pub.")
    if pem.count(b"BEGIN PUBLIC KEY") > 1:
        raise Unusable(f"{path} holds several keys. Give each in a file of its own.")
    try:
        key = serialization.load_pem_public_key(pem)
    except ValueError, UnsupportedAlgorithm:
        raise Unusable(
            f"{path} is not a public key in PEM, from a BEGIN PUBLIC KEY line to an END line."
        ) from None
    if isinstance(key, ed25519.Ed25519PublicKey) or (
        isinstance(key, ec.EllipticCurvePublicKey) and isinstance(key.curve, ec.SECP256R1)
    ):
        return key
    raise Unusable(f"{path} is neither a P-256 key, for journals, nor an Ed25519 one, for records.")


def _pem(path: Path) -> bytes:
    lines = map(str.strip, islice(Source(path).lines(), _MOST_LINES))
    return "\n".join(filter(None, lines)).encode()
