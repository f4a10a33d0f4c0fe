"""Fixtures for users' own tests. pytest loads this on every run, so the imports wait for a use."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from earmark.integrations.sandbox import Sandbox
    from earmark.local import Stack


@pytest.fixture(scope="session")
def earmark_stack() -> Iterator[Stack]:
    """The whole of Earmark, offline, on 127.0.0.1. One for all tests."""
    from earmark.local import Stack, StackError

    with ExitStack() as cleanup:
        try:
            stack = cleanup.enter_context(Stack())
        except StackError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        yield stack


@pytest.fixture
def earmark_sandbox(earmark_stack: Stack, monkeypatch: pytest.MonkeyPatch) -> Iterator[Sandbox]:
    """Budgets and clients on the offline stack, which EARMARK_URL and EARMARK_KEY now name."""
    from earmark.integrations.sandbox import Sandbox

    with Sandbox(earmark_stack) as sandbox:
        monkeypatch.setenv("EARMARK_URL", sandbox.url)
        monkeypatch.setenv("EARMARK_KEY", sandbox.key("agent"))
        yield sandbox
