"""The commands that find operations and show them."""
