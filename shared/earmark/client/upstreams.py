"""Calls that put agents and LLM providers behind the gateway, and read what became of tasks."""

from collections.abc import Mapping
from decimal import Decimal

from earmark.client.amounts import infer_unit, parse_amount
from earmark.client.base import Base, given
from earmark.client.connection import checked
from earmark.client.errors import AmountError
from earmark.client.plans import Pages, Plan, listing, method
from earmark.wire import upstream_endpoints as endpoints
from earmark.wire.upstreams import Trace, Upstream

_DOLLARS = "USD/6"


def _unit_of(ceiling: int | str) -> str:
    if not isinstance(ceiling, str):
        raise AmountError("Give the ceiling as text such as '0.50 USD', or give its unit.")
    return infer_unit(ceiling)


def _as_json(price: str | Mapping[str, object]) -> str | dict[str, object]:
    if isinstance(price, str):
        return price
    return {
        name: f"{rate:f}" if isinstance(rate, Decimal) else rate for name, rate in price.items()
    }


class UpstreamCalls(Base):
    """The clients' calls about the gateway's upstreams."""

    @method
    def put_upstream(
        self,
        name: str,
        url: str,
        *,
        ceiling: int | str,
        fallback_price: int | str,
        unit: str | None = None,
        minimum: int | str = 0,
        provider: str | None = None,
        model: str | None = None,
        credential: str | None = None,
        credential_header: str | None = None,
    ) -> Plan[Upstream]:
        """Serve the agent at `url` through the gateway. It replaces all earlier settings.

        `ceiling` is held for each call, and `fallback_price` is per million tokens. Without
        `unit`, a ceiling such as "0.50 USD" means millionths (`USD/6`), as it does for a budget.
        """
        unit = unit or _unit_of(ceiling)
        body = given(
            url=url,
            unit=checked("unit", unit),
            ceiling=parse_amount(ceiling, unit),
            fallback_price=parse_amount(fallback_price, unit),
            minimum=parse_amount(minimum, unit),
            provider=provider,
            model=model,
            credential=credential,
            credential_header=credential_header,
        )
        return self._call(endpoints.PUT_UPSTREAM, {"name": name}, body=body)

    @method
    def put_llm_upstream(
        self,
        name: str,
        provider: str,
        *,
        credential: str | None = None,
        url: str | None = None,
        region: str | None = None,
        unit: str | None = None,
        ceiling: int | str | None = None,
        prices: Mapping[str, str | Mapping[str, str | int | Decimal]] | None = None,
        credential_header: str | None = None,
    ) -> Plan[Upstream]:
        """Serve an LLM provider at `/llm/NAME` on the gateway. It replaces all earlier settings.

        A well-known provider needs no `url`, and "aws" needs a `region`. `ceiling` is held for work
        that has no bound. `prices` gives a model its rates in dollars, or the name of a known model
        that costs the same. The unit is that of the ceiling, or else `USD/6`.
        """
        unit = unit or (_DOLLARS if ceiling is None else _unit_of(ceiling))
        body = given(
            kind="llm",
            provider=provider,
            url=url,
            region=region,
            unit=checked("unit", unit),
            ceiling=None if ceiling is None else parse_amount(ceiling, unit),
            prices=prices and {model: _as_json(price) for model, price in prices.items()},
            credential=credential,
            credential_header=credential_header,
        )
        return self._call(endpoints.PUT_UPSTREAM, {"name": name}, body=body)

    @method
    def upstream(self, name: str) -> Plan[Upstream]:
        """An upstream's settings, without its credential."""
        return self._call(endpoints.GET_UPSTREAM, {"name": name})

    @listing
    def upstreams(self, *, page_size: int = 1000) -> Pages[Upstream]:
        """Every upstream, by name."""
        return self._pages(endpoints.LIST_UPSTREAMS, query={"limit": page_size})

    @method
    def delete_upstream(self, name: str) -> Plan[None]:
        """Stop serving an upstream, and delete its credential. Its open holds stay."""
        return self._call(endpoints.DELETE_UPSTREAM, {"name": name})

    @listing
    def traces(self, task_id: str, *, page_size: int = 100) -> Pages[Trace]:
        """The story of each task with this id that the key may read. Usually there is one."""
        return self._pages(endpoints.LIST_TRACES, query={"task_id": task_id, "limit": page_size})
