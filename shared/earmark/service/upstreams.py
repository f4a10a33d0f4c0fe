"""Registering upstreams, and keeping their credentials in Secrets Manager."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from earmark.definitions import Code
from earmark.ledger.outcomes import Refusal
from earmark.pricing.prices import TOKENS, Unpriced, check_unit, find_price, find_provider
from earmark.pricing.tariff import Tariff
from earmark.service.recent import Recent
from earmark.service.runtime import RefusalError, Service
from earmark.store import listings
from earmark.store.connection import StoreError, aws_client, translated_errors
from earmark.store.upstreams import (
    DIRECTORY,
    AgentUpstream,
    LlmUpstream,
    Upstream,
    read_upstreams,
    remove_upstream,
    replace_upstream,
)
from earmark.wire.upstreams import UpstreamSettings

if TYPE_CHECKING:
    from earmark.metering import LlmMeter

# Every other provider takes a bearer token.
_CREDENTIAL_HEADERS = {"anthropic": "x-api-key", "azure": "api-key"}


@cache
def _secrets() -> Any:
    return aws_client("secretsmanager")


def register(service: Service, name: str, settings: UpstreamSettings) -> tuple[Upstream, bool]:
    """The upstream, and whether the name is new."""
    new = _priced(name, settings, service.nonce())
    if settings.credential:
        # A secret for each registration, so that a new credential never goes to the old URL.
        new = replace(new, secret=f"{os.environ['UPSTREAM_SECRETS']}{name}.{new.revision}")
        with translated_errors():
            _secrets().create_secret(Name=new.secret, SecretString=settings.credential)
    replaced: Upstream | None = None

    def attempt() -> None:
        nonlocal replaced
        if (current := read_upstreams(service.store, [name]).get(name)) != new:
            replaced = current
            replace_upstream(service.store, current, new)

    service.retry(attempt)
    _delete_secret(replaced)
    return new, replaced is None


def _priced(name: str, settings: UpstreamSettings, revision: str) -> Upstream:
    """The upstream without its secret. It is refused unless its prices can be used."""
    build, advice = _agent, ", or leave out provider and model to charge fallbackPrice"
    if settings.kind == "llm":
        build, advice = _llm, ""
    try:
        return build(name, settings, revision)
    except Unpriced as error:
        cause = f"{error} Nothing was changed. Correct it"
    except ModuleNotFoundError:
        cause = (
            "Model prices come with the gateway, which this stack lacks. Nothing was changed. "
            "Deploy with Gateway=true (for `earmark dev`, install the extra `gateway`)"
        )
    raise RefusalError(Refusal(Code.INVALID_REQUEST, f"{cause}{advice}."))


def _agent(name: str, settings: UpstreamSettings, revision: str) -> Upstream:
    provider, model = settings.provider, settings.model
    if provider and model:
        find_price(provider, model)
    return AgentUpstream(
        name=name,
        url=settings.base_url,
        revision=revision,
        credential_header=settings.credential_header,
        ceiling=settings.ceiling or 0,
        tariff=Tariff(
            settings.unit, settings.fallback_price or 0, settings.minimum, provider, model
        ),
    )


def _llm(name: str, settings: UpstreamSettings, revision: str) -> Upstream:
    provider = settings.provider or ""
    usual_header = _CREDENTIAL_HEADERS.get(provider) if settings.credential else None
    upstream = LlmUpstream(
        name=name,
        url=settings.base_url,
        revision=revision,
        credential_header=settings.credential_header or usual_header,
        provider=provider,
        unit=settings.unit,
        ceiling=settings.ceiling,
        prices=settings.prices or {},
        region=settings.region,
    )
    check_unit(upstream.unit)
    meter_for(upstream)
    return upstream


def meter_for(upstream: LlmUpstream) -> LlmMeter:
    """Raises `Unpriced` if the provider or its own prices cannot be used."""
    # Only the gateway and a registration need this, so no other start waits for it.
    from earmark.metering import LlmMeter

    provider: str | None = upstream.provider
    try:
        find_provider(upstream.provider)
    except Unpriced:
        # A server of one's own can go by any name, so long as something says what it costs.
        if not upstream.prices and upstream.unit != TOKENS:
            raise
        provider = None
    meter = LlmMeter(provider, upstream.prices)
    site = meter.catalog.site(urlsplit(upstream.url).hostname or "", "", None)
    for model in upstream.prices:
        if meter.catalog.find(site, model, False).price is None:
            raise Unpriced(f"{model!r} costs the same as a model that has no known price.")
    return meter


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


def _unknown(name: str) -> RefusalError:
    detail = f"There is no upstream '{name}'. Nothing was changed. An admin can register it."
    return RefusalError(Refusal(Code.NOT_FOUND, detail))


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


def credential(service: Service, upstream: Upstream) -> str:
    def attempt() -> str:
        with translated_errors():
            return str(_secrets().get_secret_value(SecretId=upstream.secret)["SecretString"])

    return service.retry(attempt)


def registry(service: Service) -> Recent[Upstream]:
    return Recent(service.clock, partial(get, service))
