"""Reading one answer or event of an agent, however large, deep or wrong it is."""

import re
from typing import Any, NamedTuple

import msgspec

from earmark.a2a.faults import Dialect
from earmark.a2a.results import Result, payload, read_result
from earmark.relay.documents import Json, TooComplex, fold, items_of, load_answer, members

# An agent, or whatever stands in front of it, answers these before it reads a request.
TURNED_AWAY_STATUSES = (401, 403, 429)
_TURNED_AWAY_CODES = (-32700, -32600, -32601, -32009)
_TURNED_AWAY_NAMES = ("jsonparse", "invalidrequest", "methodnotfound", "versionnotsupported")
# The official server also gives -32700 when the agent's own code fails to decode something, which
# is after it has run. Python has decoded the request in the gateway, so this wording is about
# some other text.
_PYTHON_COULD_NOT_DECODE = re.compile(r"\(char \d+\)$|codec can't decode")
_ERROR_NAME = re.compile(r"[A-Za-z_]{1,64}")

# The members that lead to a result's ids, state and cost; those that hold them; and its content.
_WRAPPERS = ["result", "task", "status", "message", "msg", "update", "artifact", "metadata"]
_WRAPPERS += ["statusUpdate", "status_update", "artifactUpdate", "artifact_update"]
_FACTS = ["id", "taskId", "task_id", "contextId", "context_id", "state", "timestamp", "cost"]
_FACTS += ["kind", "role", "messageId", "message_id"]
_CONTENT = ["parts", "content", "artifacts", "history"]
# From `result` to a status message's `metadata`.
_OUTLINE_LEVELS = 6
_LARGEST_FACT_BYTES = 4096
# It passes over every other member without building it.
_OUTLINE: msgspec.json.Decoder[Any] = msgspec.json.Decoder(
    msgspec.defstruct(
        "Outline", [(name, msgspec.Raw, msgspec.Raw()) for name in _WRAPPERS + _FACTS + _CONTENT]
    )
)


class AgentError(NamedTuple):
    """An error from the agent. It was `turned_away` if the agent cannot have read the request."""

    code: int | str | None
    turned_away: bool


class OpaqueOutput(NamedTuple):
    """Output of which only the size is known."""

    size_bytes: int


def read_answer(
    data: bytes, dialect: Dialect, failed: bool = False
) -> Result | AgentError | OpaqueOutput | None:
    """None for anything that is neither output nor an error. `failed` is by its HTTP status."""
    unread: list[int] = []
    try:
        document = load_answer(data)
    except TooComplex:
        try:
            document = _outline(data, _OUTLINE_LEVELS, unread)
        except ValueError, RecursionError:
            return _error(None) if failed else OpaqueOutput(len(data))
    if not failed and (result := read_result(payload(document, dialect))):
        return result._replace(unread_bytes=sum(unread))
    error = members(document).get("error")
    return _error(error or document) if error or failed else None


def _outline(data: bytes | msgspec.Raw, levels: int, unread: list[int]) -> Json:
    """The document without its content, whose sizes are added to `unread`."""
    outline: Json = {}
    for name, raw in msgspec.structs.asdict(_OUTLINE.decode(data)).items():
        if name in _CONTENT:
            unread.append(len(raw))
        elif name in _WRAPPERS and levels > 1 and bytes(memoryview(raw)[:1]) == b"{":
            outline[name] = _outline(raw, levels - 1, unread)
        elif name in _FACTS and 0 < len(raw) <= _LARGEST_FACT_BYTES:
            outline[name] = load_answer(bytes(raw))
    return outline


def _error(error: Any) -> AgentError:
    """JSON-RPC has a number, REST 1.0 a reason among its details, and REST 0.3 a type."""
    found = members(error)
    number = found.get("code")
    if type(number) is int and -(2**31) <= number < 0:
        after_running = _PYTHON_COULD_NOT_DECODE.search(str(found.get("message"))[-200:])
        return AgentError(number, number in _TURNED_AWAY_CODES and not after_running)
    reasons = [members(each).get("reason") for each in items_of(found.get("details"))]
    for name in (*reasons, found.get("type"), found.get("status")):
        if isinstance(name, str) and _ERROR_NAME.fullmatch(name):
            return AgentError(name, fold(name).removesuffix("error") in _TURNED_AWAY_NAMES)
    return AgentError(number if type(number) is int and 0 <= number < 2**31 else None, False)
