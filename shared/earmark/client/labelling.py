"""Labels for every request that is made inside a `with` block."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

type Labels = Mapping[str, str | int]

_in_force: ContextVar[Labels | None] = ContextVar("earmark_labels", default=None)


@contextmanager
def labels(mapping: Labels | None = None, /, **pairs: str | int) -> Iterator[None]:
    """Label each authorization, check and delegation in the block. An inner block adds to it.

    Each thread and each task has labels of its own. A task starts with those of its creator.
    """
    token = _in_force.set(with_block_labels({**(mapping or {}), **pairs}))
    try:
        yield
    finally:
        _in_force.reset(token)


def with_block_labels(own: Labels | None = None) -> dict[str, str]:
    """The labels of the enclosing blocks, with `own` laid over them."""
    return as_text({**(_in_force.get() or {}), **(own or {})})


def as_text(given: Labels) -> dict[str, str]:
    """The labels with whole numbers, which ids often are, written as text."""
    return {name: value_as_text(value) for name, value in given.items()}


def value_as_text(value: str | int) -> str:
    # Any other type is left for validation to refuse: None must not become a member named "None".
    return str(value) if type(value) is int else value  # type: ignore[return-value]
