"""Reading the journal, and signing where it ends."""

from base64 import b64encode
from typing import TYPE_CHECKING

from earmark import dsse
from earmark.digest import canonical, digest_bytes
from earmark.instant import to_text
from earmark.ledger.budget import Budget, parent_id
from earmark.service.budgets import load_book
from earmark.service.runtime import Service
from earmark.store import listings
from earmark.store.connection import Transient, translated_errors
from earmark.wire.answers import Envelope, Signature
from earmark.wire.requests import JournalQuery

if TYPE_CHECKING:
    from types_boto3_kms import KMSClient


def page(
    service: Service, budget_id: str, query: JournalQuery
) -> tuple[list[tuple[int, bytes]], int | None]:
    """Entries, each with the cursor that follows it, and the cursor of the next page."""
    latest = load_book(service, budget_id).budget.revision
    if query.order == "asc":
        first = query.cursor or 1
        last = min(latest, first + query.limit - 1)
    else:
        last = min(latest, query.cursor or latest)
        first = max(1, last - query.limit + 1)

    def read() -> list[bytes]:
        entries = list(listings.journal(service.store, budget_id, first, last))
        if len(entries) < last - first + 1:
            # A read can see a commit's head just before its journal item.
            raise Transient(f"The journal of '{budget_id}' lacks revision {first + len(entries)}")
        return entries

    entries = service.retry(read)
    if query.order == "asc":
        return list(enumerate(entries, first + 1)), last + 1 if last < latest else None
    return list(enumerate(entries, first - 1))[::-1], first - 1 or None


class Signer:
    """Signs checkpoints with a P-256 key that never leaves KMS."""

    def __init__(self, service: Service, kms: KMSClient, key: str) -> None:
        self._service, self._kms, self._key = service, kms, key
        self._public_der: bytes | None = None

    def public_pem(self) -> str:
        text = b64encode(self._der()).decode()
        lines = (text[start : start + 64] for start in range(0, len(text), 64))
        return "\n".join(("-----BEGIN PUBLIC KEY-----", *lines, "-----END PUBLIC KEY-----\n"))

    def checkpoint(self, budget_id: str) -> Envelope:
        budget = load_book(self._service, budget_id).budget
        payload = canonical(
            {
                "budget": budget.id,
                "stateRevision": budget.revision,
                "digest": budget.chain,
                "at": to_text(max(self._service.clock.now_ms(), budget.at_ms)),
                **self._reporting(budget),
            }
        )
        message = dsse.signed_bytes(dsse.CHECKPOINT_TYPE, payload)
        signature = self._service.retry(lambda: self._sign(message))
        return Envelope(
            payload_type=dsse.CHECKPOINT_TYPE,
            payload=b64encode(payload).decode(),
            signatures=[
                Signature(keyid=digest_bytes(self._der()), sig=b64encode(signature).decode())
            ],
        )

    def _reporting(self, budget: Budget) -> dict[str, int]:
        """Lets an audit tell a sub-budget's report that is on its way from one that is lost."""
        if budget.grant is None or (parent := parent_id(budget.id)) is None:
            return {}
        key = budget.grant.operation_key
        hold = load_book(self._service, parent, [key]).operations[key]
        if hold and hold.report:
            return {"pendingReport": hold.report.revision}
        # Read after the hold, so that every report which has left the hold is in by this revision.
        return {"parentRevision": load_book(self._service, parent).budget.revision}

    def _sign(self, message: bytes) -> bytes:
        with translated_errors():
            return self._kms.sign(
                KeyId=self._key,
                Message=message,
                MessageType="RAW",
                SigningAlgorithm="ECDSA_SHA_256",
            )["Signature"]

    def _der(self) -> bytes:
        def fetch() -> bytes:
            with translated_errors():
                return self._kms.get_public_key(KeyId=self._key)["PublicKey"]

        self._public_der = self._public_der or self._service.retry(fetch)
        return self._public_der
