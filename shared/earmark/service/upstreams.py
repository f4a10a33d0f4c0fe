"""Registering upstreams, and keeping their credentials in Secrets Manager."""

import os
from contextlib import suppress
from functools import cache, partial
from typing import Any

from earmark.ledger.commands import Refusal
from earmark.pricing.prices import Unpriced, find_price
from earmark.pricing.tariff import Tariff
from earmark.service.recent import Recent
from earmark.service.runtime import Refused, Service
from earmark.store import listings
from earmark.store.connection import StoreError, aws_client, translated_errors
from earmark.store.upstreams import (
    DIRECTORY,
    Upstream,
    read_upstreams,
    remove_upstream,
    replace_upstream,
)
from earmark.vocabulary import Code
from earmark.wire.upstreams import UpstreamSettings


@cache
def _secrets() -> Any:
    return aws_client("secretsmanager")


def register(service: Service, name: str, settings: UpstreamSettings) -> tuple[Upstream, bool]:
    """The upstream, and whether the name is new."""
    tariff = Tariff(
        settings.unit, settings.fallback_price, settings.minimum, settings.provider, settings.model
    )
    _require_a_price(tariff)
    revision, secret = service.nonce(), None
    if settings.credential:
        # A secret for each registration, so that a new credential never goes to the old URL.
        secret = f"{os.environ['UPSTREAM_SECRETS']}{name}.{revision}"
        with translated_errors():
            _secrets().create_secret(Name=secret, SecretString=settings.credential)
    new = Upstream(
        name, settings.url, settings.ceiling, tariff, revision, secret, settings.credential_header
    )
    replaced: Upstream | None = None

    def attempt() -> None:
        nonlocal replaced
        if (current := read_upstreams(service.store, [name]).get(name)) != new:
            replaced = current
            replace_upstream(service.store, current, new)

    service.retry(attempt)
    _delete_secret(replaced)
    return new, replaced is None


def _require_a_price(tariff: Tariff) -> None:
    if not (tariff.provider and tariff.model):
        return
    try:
        find_price(tariff.provider, tariff.model)
    except Unpriced as error:
        cause = f"{error} Nothing was changed. Correct the name"
    except ModuleNotFoundError:
        cause = (
            "Model prices come with the gateway, which this stack lacks. Nothing was changed. "
            "Deploy with Gateway=true (for `earmark dev`, install the extra `gateway`)"
        )
    else:
        return
    advice = "or leave out provider and model to charge fallbackPrice"
    raise Refused(Refusal(Code.INVALID_REQUEST, f"{cause}, {advice}."))


def _delete_secret(upstream: Upstream | None) -> None:
    if upstream and upstream.secret:
        # The change has been made. A secret that is left over is never read again.
        with suppress(StoreError), translated_errors():
            _secrets().delete_secret(SecretId=upstream.secret, ForceDeleteWithoutRecovery=True)


def get(service: Service, name: str) -> Upstream:
    upstream = service.retry(lambda: read_upstreams(service.store, [name])).get(name)
    if upstream is None:
        raise _unknown(name)
    return upstream


def _unknown(name: str) -> Refused:
    detail = f"There is no upstream '{name}'. Nothing was changed. An admin can register it."
    return Refused(Refusal(Code.NOT_FOUND, detail))


def remove(service: Service, name: str) -> None:
    removed: Upstream | None = None

    def attempt() -> None:
        nonlocal removed
        if current := read_upstreams(service.store, [name]).get(name):
            removed = current
            remove_upstream(service.store, current)

    service.retry(attempt)
    if removed is None:
        raise _unknown(name)
    _delete_secret(removed)


def page(service: Service, after: str | None, limit: int) -> tuple[list[Upstream], str | None]:
    names, more = service.retry(
        lambda: listings.directory(service.store, DIRECTORY, "", after, limit)
    )
    found = service.retry(lambda: read_upstreams(service.store, names))
    return [found[name] for name in names if name in found], names[-1] if more and names else None


def credential_header(service: Service, upstream: Upstream) -> tuple[str, str] | None:
    def attempt() -> str:
        with translated_errors():
            return str(_secrets().get_secret_value(SecretId=upstream.secret)["SecretString"])

    if upstream.secret is None:
        return None
    if upstream.credential_header:
        return upstream.credential_header.lower(), service.retry(attempt)
    return "authorization", f"Bearer {service.retry(attempt)}"


def registry(service: Service) -> Recent[Upstream]:
    return Recent(service.clock, partial(get, service))
