"""Checks exported journals and signed records from files alone, with arithmetic of its own."""
