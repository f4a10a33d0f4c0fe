"""Earmark inside other libraries. pytest imports this package on every run, so it stays empty."""
