"""Results and stream events of every dialect, in one shape."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from enum import StrEnum, auto
from typing import Any, NamedTuple

from earmark.a2a.faults import Dialect
from earmark.instant import to_ms
from earmark.relay.documents import fold, items_of, members, text_of, utf8
from earmark.wire.upstreams import MAX_TASK_ID_CHARACTERS


class TaskState(StrEnum):
    """The states of an A2A task, in the order of their protobuf numbers."""

    UNKNOWN = auto()
    SUBMITTED = auto()
    WORKING = auto()
    COMPLETED = auto()
    FAILED = auto()
    CANCELED = auto()
    INPUT_REQUIRED = auto()
    REJECTED = auto()
    AUTH_REQUIRED = auto()


TERMINAL = frozenset(
    {TaskState.COMPLETED, TaskState.FAILED, TaskState.CANCELED, TaskState.REJECTED}
)
PAUSED = frozenset({TaskState.INPUT_REQUIRED, TaskState.AUTH_REQUIRED})
ACTIVE = frozenset({TaskState.SUBMITTED, TaskState.WORKING})

_STATES = {fold(state): state for state in TaskState} | {"cancelled": TaskState.CANCELED}
_STATES |= {str(number): state for number, state in enumerate(TaskState)}


class Shape(StrEnum):
    """The kinds of object that an A2A answer or event can be."""

    TASK = "task"
    MESSAGE = "message"
    STATUS = "statusupdate"
    ARTIFACT = "artifactupdate"


class Piece(NamedTuple):
    """A part's content. An inline file is base64, and is counted by its size."""

    data: bytes
    is_base64: bool = False


class Message(NamedTuple):
    """An A2A message, reduced to what metering needs."""

    id: str
    from_user: bool
    pieces: list[Piece]
    cost: Any


class Artifact(NamedTuple):
    """An A2A artifact, reduced to what metering needs."""

    id: str | None
    pieces: list[Piece]


class Result(NamedTuple):
    """What one A2A answer or event says of a task or a message.

    `message` is the direct message or that of the status. `cost` is in the result's metadata.

    `unread_bytes` is the size of any content that was too complex to be loaded.
    """

    shape: Shape
    task_id: str | None
    context_id: str | None
    state: TaskState | None
    at_ms: int | None
    message: Message | None
    history: list[Message]
    artifacts: list[Artifact]
    appends: bool
    cost: Any
    unread_bytes: int = 0


def payload(document: Any, dialect: Dialect) -> Any:
    return document if dialect.is_rest else members(document).get("result")


def read_result(value: Any) -> Result | None:
    """None for an error, or for anything else that is not one of the four shapes."""
    shape, found = _unwrapped(members(value))
    if shape is None:
        return None
    status = members(found.get("status"))
    task_id = _id(found.get("id" if shape is Shape.TASK else "taskid"))
    direct = shape is Shape.MESSAGE
    said = found if direct else status.get("message") or status.get("update")
    artifacts = [found.get("artifact")] if shape is Shape.ARTIFACT else found.get("artifacts")
    return Result(
        shape,
        task_id,
        _id(found.get("contextid")),
        _state(status.get("state")) if status else None,
        _instant(status.get("timestamp")),
        _message(said) if said else None,
        list(map(_message, items_of(found.get("history")))),
        list(map(_artifact, items_of(artifacts))),
        found.get("append") is True,
        None if direct else _cost(found),
    )


def _unwrapped(found: dict[str, Any]) -> tuple[Shape | None, dict[str, Any]]:
    # 0.3 JSON-RPC and GetTask give the object bare, and its `kind` tag can be missing.
    if "artifact" in found:
        return Shape.ARTIFACT, found
    if isinstance(found.get("status"), dict):
        return Shape.STATUS if "taskid" in found else Shape.TASK, found
    if "role" in found or found.get("kind") == "message":
        return Shape.MESSAGE, found
    for name, shape in (*((shape.value, shape) for shape in Shape), ("msg", Shape.MESSAGE)):
        if isinstance(found.get(name), dict):
            return shape, members(found[name])
    return None, found


def _id(value: Any) -> str | None:
    text = text_of(value)
    return text if text and len(text) <= MAX_TASK_ID_CHARACTERS else None


def _state(value: Any) -> TaskState:
    name = fold(str(value).replace("-", "")).removeprefix("taskstate")
    return _STATES.get(name, TaskState.UNKNOWN)


def _instant(value: Any) -> int | None:
    with suppress(TypeError, ValueError, OverflowError):
        moment = datetime.fromisoformat(value)
        return to_ms(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    return None


def _cost(found: dict[str, Any]) -> Any:
    metadata = found.get("metadata")
    return metadata.get("cost") if isinstance(metadata, dict) else None


def _message(value: Any) -> Message:
    found = members(value)
    return Message(
        text_of(found.get("messageid")) or "",
        found.get("role") in ("user", "ROLE_USER", 1),
        pieces(items_of(found.get("parts") or found.get("content"))),
        _cost(found),
    )


def _artifact(value: Any) -> Artifact:
    found = members(value)
    name = text_of(found.get("artifactid")) or text_of(found.get("name"))
    return Artifact(name, pieces(items_of(found.get("parts"))))


def pieces(parts: list[Any]) -> list[Piece]:
    return [piece for part in parts if isinstance(part, dict) for piece in _content(part)]


def _content(part: dict[str, Any]) -> list[Piece]:
    found = []
    # Every spelling counts, because the agent may read any one of them.
    for name, value in part.items():
        match fold(name), value:
            case "text" | "url" | "uri" | "filewithuri", str():
                found.append(Piece(utf8(value)))
            case "raw" | "bytes" | "filewithbytes", str():
                found.append(Piece(utf8(value).rstrip(b"="), is_base64=True))
            case "file", dict():
                found += _content({key: inner for key, inner in value.items() if key != name})
            case "data", _ if value is not None:
                found.append(Piece(_data(value)))
    return found


def _data(value: Any) -> bytes:
    # 0.3 REST wraps data once more, and protobuf keeps no order among members.
    while isinstance(value, dict) and value.keys() == {"data"}:
        value = value["data"]
    return utf8(json.dumps(value, sort_keys=True, ensure_ascii=False, separators=(",", ":")))
