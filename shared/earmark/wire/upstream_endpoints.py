"""The gateway's admin calls. They are apart so that `authorize` starts without their models."""

from earmark.wire import requests, upstreams
from earmark.wire.answers import Page
from earmark.wire.endpoints import ADMIN, ANY_ROLE, AUDITOR, Endpoint

_UPSTREAM = "/v1/upstreams/{name}"


class UpstreamPage(Page[upstreams.Upstream]):
    """One page of upstreams."""


class TracePage(Page[upstreams.Trace]):
    """One page of traces."""


PUT_UPSTREAM = Endpoint(
    "PUT",
    _UPSTREAM,
    "Put an A2A agent or an LLM provider behind the gateway",
    (ADMIN,),
    {201: upstreams.Upstream, 200: upstreams.Upstream},
    body=upstreams.UpstreamSettings,
)
GET_UPSTREAM = Endpoint(
    "GET", _UPSTREAM, "Read an upstream", (ADMIN, AUDITOR), {200: upstreams.Upstream}
)
LIST_UPSTREAMS = Endpoint(
    "GET",
    "/v1/upstreams",
    "List upstreams",
    (ADMIN, AUDITOR),
    {200: UpstreamPage},
    query=requests.PageQuery,
)
DELETE_UPSTREAM = Endpoint("DELETE", _UPSTREAM, "Remove an upstream", (ADMIN,), {204: None})
LIST_TRACES = Endpoint(
    "GET",
    "/v1/traces",
    "Tell the story of an A2A task",
    ANY_ROLE,
    {200: TracePage},
    query=upstreams.TraceQuery,
)
