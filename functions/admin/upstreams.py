"""Upstreams of the A2A gateway."""
