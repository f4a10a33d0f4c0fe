"""Load, decide, commit."""
