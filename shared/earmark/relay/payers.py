"""Who pays for a relayed call: an agent's key, and the labels that it spends under."""

from typing import NamedTuple
from urllib.parse import unquote

from pydantic import TypeAdapter, ValidationError

from earmark.definitions import MAX_LABELS, Code
from earmark.ledger.budget import Labels
from earmark.ledger.operation import Request
from earmark.relay.faults import refused
from earmark.service.authorizations import request_for
from earmark.service.runtime import Service
from earmark.store.keys import Key
from earmark.store.owners import Owner
from earmark.wire import values

_LABELS: TypeAdapter[Labels] = TypeAdapter(values.Labels)


class Payer(NamedTuple):
    """Who pays for one call through the gateway.

    `labels` are those of this one call. The key's own are added to them.
    """

    key: Key
    labels: Labels

    def owner(self, upstream: str) -> Owner:
        key = self.key
        return Owner(upstream, key.scope, key.name, tuple(sorted(key.labels.items())))

    def request(
        self,
        service: Service,
        operation_key: str,
        amount: int,
        unit: str,
        action: str,
        resource: str,
        arguments_digest: str,
    ) -> Request:
        asked = operation_key, amount, unit, action, resource, arguments_digest
        return request_for(service, self.key, *asked, self.labels)


def parse_labels(header: str) -> Labels:
    """Reads `customer=acme,run=7`. A value can be percent-encoded, and a comma in it has to be."""
    labels: Labels = {}
    for pair in filter(str.strip, header.split(",")):
        name, _, written = (part.strip() for part in pair.partition("="))
        value = unquote(written)
        if labels.setdefault(name, value) != value:
            cause = f"Earmark-Labels gives {name[:64]!r} two values."
            raise refused(400, Code.INVALID_REQUEST, cause)
    try:
        # Bytes that are not UTF-8 would make two customers' names the same.
        if not any("\ufffd" in value for value in labels.values()):
            return _LABELS.validate_python(labels)
    except ValidationError:
        pass
    cause = (
        f"Earmark-Labels takes up to {MAX_LABELS} pairs, as in customer=acme,run=7. A name has "
        "lower-case letters, digits, - and _, and a value 1 to 128 characters of UTF-8."
    )
    raise refused(400, Code.INVALID_REQUEST, cause)
