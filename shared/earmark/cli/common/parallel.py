"""Making many calls to the service side by side."""

from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from earmark.cli.common.output import note

# Enough to hide the network's delay, and few enough to leave the API's throttle to the agents.
_CALLS_AT_ONCE = 8
_PROGRESS_EVERY = 1000


def in_parallel[Item, Result](
    call: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[Result]:
    """The results in order. After an error or Ctrl-C, no further call starts."""
    threads = ThreadPoolExecutor(_CALLS_AT_ONCE)
    try:
        yield from threads.map(call, items)
    finally:
        threads.shutdown(cancel_futures=True)


def call_for_each[Item](call: Callable[[Item], object], items: Sequence[Item]) -> None:
    """Makes the calls in parallel, and says how far it is."""
    with closing(in_parallel(call, items)) as made:
        for done, _ in enumerate(made, 1):
            note_progress(done - 1, done, len(items))


def note_progress(before: int, done: int, total: int) -> None:
    """Says how far a job is each time that it passes another thousand."""
    if before // _PROGRESS_EVERY < done // _PROGRESS_EVERY:
        note(f"{done:,} of {total:,} ...")
