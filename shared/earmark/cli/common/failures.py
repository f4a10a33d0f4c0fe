"""What the command says, and how it exits, when a call does not succeed."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from http import HTTPStatus
from typing import Any, Literal

from earmark.cli.common.options import wants_json
from earmark.cli.common.output import cell, note, print_json
from earmark.client import errors
from earmark.definitions import Code


class Exit(IntEnum):
    """The command's exit codes."""

    OK = 0
    FAILED = 1
    INVALID = 2
    DENIED = 3
    OUTCOME_UNKNOWN = 4
    UNAVAILABLE = 5
    NOT_ALLOWED = 6
    NOT_FOUND = 7
    CONFLICT = 8
    NOT_SETTLED = 9
    AWAITING_APPROVAL = 10


OUT_OF_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_EXITS = {
    errors.InvalidInput: Exit.INVALID,
    errors.Denied: Exit.DENIED,
    errors.OutcomeUnknown: Exit.OUTCOME_UNKNOWN,
    errors.Unavailable: Exit.UNAVAILABLE,
    errors.Unauthenticated: Exit.NOT_ALLOWED,
    errors.Forbidden: Exit.NOT_ALLOWED,
    errors.NotFound: Exit.NOT_FOUND,
    errors.AwaitingApproval: Exit.AWAITING_APPROVAL,
    errors.Conflict: Exit.CONFLICT,
    errors.NotSettled: Exit.NOT_SETTLED,
}


def exit_code(error: errors.EarmarkError) -> Exit:
    if isinstance(error, errors.Refused) and error.status in (413, 422):
        return Exit.INVALID
    return next((code for kind, code in _EXITS.items() if isinstance(error, kind)), Exit.FAILED)


def document(error: errors.EarmarkError) -> dict[str, Any]:
    """The server's problem document, or one like it for an error of the client's own."""
    if isinstance(error, errors.Refused):
        return error.problem.model_dump(mode="json")
    return {"code": exit_code(error).name.lower(), "detail": str(error), "key": error.key}


def refusal(status: Literal[404, 409], code: Code, detail: str) -> errors.Refused:
    """A refusal of the command's own, in the form of one from the server."""
    from earmark.wire.answers import Problem

    problem = Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail)
    return errors.NotFound(problem) if status == 404 else errors.Conflict(problem)


def report(error: errors.EarmarkError) -> Exit:
    """Explains the error on stderr, and with --json also on stdout."""
    if wants_json():
        print_json(document(error))
    return explain(error)


def explain(error: errors.EarmarkError) -> Exit:
    if isinstance(error, errors.Denied):
        note(f"Denied ({error.reason}): {error}")
    elif isinstance(error, errors.AwaitingApproval):
        key = error.operation_key
        note(
            f"Awaiting approval: there is no permit unless a person runs `earmark approve "
            f"{error.budget} {key}` by {cell(error.review_by)}. The amount is held meanwhile. "
            f"For the verdict, authorize again with --operation-key {key}."
        )
    elif isinstance(error, errors.OutcomeUnknown):
        note(f"Outcome unknown: {error}")
    else:
        note(f"Error: {error}")
    return exit_code(error)


def report_out_of_space(error: OSError) -> Exit:
    """Says that the output was cut short, if stderr still takes it."""
    with suppress(OSError):
        note(
            f"Error: Cannot write {error.filename or 'the output'}: {error.strerror}. "
            "What the command had already changed stays changed."
        )
    # Python would otherwise try the unwritten rest again as it exits, and complain.
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.close()
    return Exit.FAILED


@contextmanager
def repeatable_under(option: str, key: str | None) -> Iterator[str]:
    """Gives the key for a call, and keeps Ctrl-C from losing it while the call is on its way."""
    from earmark.client.base import new_key

    key = new_key() if key is None else key
    try:
        yield key
    except KeyboardInterrupt:
        unknown = errors.OutcomeUnknown(
            f"The call was interrupted, and may have taken effect. "
            f"Repeat it with {option} {key} to find out."
        )
        unknown.key = key
        raise unknown from None
