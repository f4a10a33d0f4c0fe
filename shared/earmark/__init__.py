"""Earmark keeps AI agents inside their spending limits."""
