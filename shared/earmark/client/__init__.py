"""The Python client. `amounts` and `errors` load neither httpx2 nor pydantic."""
