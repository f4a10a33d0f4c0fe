"""The request and answer models of the HTTP API."""
