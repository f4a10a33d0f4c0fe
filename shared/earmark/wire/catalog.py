"""Every call of the API."""

from earmark.wire import endpoints, upstream_endpoints

ENDPOINTS = tuple(
    value
    for table in (endpoints, upstream_endpoints)
    for value in vars(table).values()
    if isinstance(value, endpoints.Endpoint)
)
