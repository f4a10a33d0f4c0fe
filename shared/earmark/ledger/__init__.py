"""The rules, as pure functions. No I/O, and time is an argument."""
