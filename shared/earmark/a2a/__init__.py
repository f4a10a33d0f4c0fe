"""The gateway's side of the A2A protocol: reading calls and results, and paying for each turn."""
