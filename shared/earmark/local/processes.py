"""Child processes that end when their parent does, however the parent ends."""

import os
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from typing import NamedTuple

# A child learns of its parent's end by reading EOF, which it never would if a sibling held a
# copy of the parent's side. So each child closes these first.
_parents_own: set[socket.socket] = set()


class Child(NamedTuple):
    """A forked process, and the socket whose closing ends it."""

    pid: int
    line: socket.socket

    def stop(self) -> None:
        self.line.close()
        os.waitpid(self.pid, 0)


def keep_from_children(own: socket.socket) -> None:
    _parents_own.add(own)


def end_at_eof(line: socket.socket) -> None:
    """Ends this process as soon as the other side of `line` closes, whatever it is doing."""

    def wait() -> None:
        try:
            line.recv(1)
        finally:
            os._exit(0)

    threading.Thread(target=wait, daemon=True).start()


def fork(run: Callable[[socket.socket], None]) -> Child:
    """`run` gets the other side of `Child.line`. The caller must not have started a thread."""
    ours, theirs = socket.socketpair()
    if pid := os.fork():
        theirs.close()
        keep_from_children(ours)
        return Child(pid, ours)
    try:
        ours.close()
        while _parents_own:
            _parents_own.pop().close()
        run(theirs)
    except EOFError, ConnectionError:
        pass
    except BaseException:
        traceback.print_exc()
    sys.stderr.flush()
    os._exit(0)
