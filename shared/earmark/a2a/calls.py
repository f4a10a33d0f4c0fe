"""What a request asks for. Only operations in these tables are ever forwarded."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any
from urllib.parse import parse_qsl, quote, unquote

from earmark.a2a import faults
from earmark.a2a.faults import Dialect, ProtocolFault
from earmark.relay.documents import fold, items_of, load_request, members, only, text_of
from earmark.relay.faults import GatewayFault
from earmark.strict_json import Ambiguous

MAX_REFERENCES = 100


class CallKind(Enum):
    """The A2A operations that the gateway forwards."""

    SEND = auto()
    STREAM = auto()
    GET = auto()
    CANCEL = auto()
    SUBSCRIBE = auto()
    PUSH_CONFIG = auto()
    LIST = auto()
    CARD = auto()


# Each method's kind, and the parameter that names its task.
_METHODS: dict[str, tuple[CallKind, str | None]] = {
    "SendMessage": (CallKind.SEND, None),
    "SendStreamingMessage": (CallKind.STREAM, None),
    "GetTask": (CallKind.GET, "id"),
    "CancelTask": (CallKind.CANCEL, "id"),
    "SubscribeToTask": (CallKind.SUBSCRIBE, "id"),
    "CreateTaskPushNotificationConfig": (CallKind.PUSH_CONFIG, "taskid"),
    "GetTaskPushNotificationConfig": (CallKind.PUSH_CONFIG, "taskid"),
    "ListTaskPushNotificationConfigs": (CallKind.PUSH_CONFIG, "taskid"),
    "DeleteTaskPushNotificationConfig": (CallKind.PUSH_CONFIG, "taskid"),
    "ListTasks": (CallKind.LIST, None),
    "GetExtendedAgentCard": (CallKind.CARD, None),
    "message/send": (CallKind.SEND, None),
    "message/stream": (CallKind.STREAM, None),
    "tasks/get": (CallKind.GET, "id"),
    "tasks/cancel": (CallKind.CANCEL, "id"),
    "tasks/resubscribe": (CallKind.SUBSCRIBE, "id"),
    "tasks/pushNotificationConfig/set": (CallKind.PUSH_CONFIG, "taskid"),
    "tasks/pushNotificationConfig/get": (CallKind.PUSH_CONFIG, "id"),
    "tasks/pushNotificationConfig/list": (CallKind.PUSH_CONFIG, "id"),
    "tasks/pushNotificationConfig/delete": (CallKind.PUSH_CONFIG, "id"),
    "agent/getAuthenticatedExtendedCard": (CallKind.CARD, None),
}

# Matched against a path in which only "/" and ":" are structure, and all else is escaped.
_TASK = "/tasks/(?P<task>[^/]+?)"
# The caller picks a configuration's id, so it must not be able to pass for a path.
_CONFIG = r"[A-Za-z0-9_~-][A-Za-z0-9._~:-]*"
_ROUTES = [
    (verbs.split(), re.compile(f"(?:/(?P<tenant>[^/]+))??{path}"), kind)
    for verbs, path, kind in (
        ("POST", "/message:send", CallKind.SEND),
        ("POST", "/message:stream", CallKind.STREAM),
        ("POST", f"{_TASK}:cancel", CallKind.CANCEL),
        ("GET POST", f"{_TASK}:subscribe", CallKind.SUBSCRIBE),
        ("GET POST", f"{_TASK}/pushNotificationConfigs", CallKind.PUSH_CONFIG),
        ("GET DELETE", f"{_TASK}/pushNotificationConfigs/{_CONFIG}", CallKind.PUSH_CONFIG),
        ("GET", _TASK, CallKind.GET),
        ("GET", "/tasks", CallKind.LIST),
        ("GET", "/(?:extendedAgentCard|card)", CallKind.CARD),
    )
]


@dataclass(frozen=True)
class SentMessage:
    """The message that the caller sends to the agent."""

    id: str
    context_id: str | None
    parts: list[Any]


@dataclass(frozen=True)
class A2aCall:
    """One A2A request, whichever dialect it came in.

    `path` follows a REST endpoint. `references` are further tasks that the caller names.
    """

    kind: CallKind
    dialect: Dialect
    path: str
    tenant: str
    task_id: str | None
    references: tuple[str, ...] = ()
    message: SentMessage | None = None
    waits: bool = False
    names_a_cost: bool = False

    @property
    def streams(self) -> bool:
        return self.kind in (CallKind.STREAM, CallKind.SUBSCRIBE)


def task_path(dialect: Dialect, tenant: str, task_id: str) -> str:
    prefix = "/v1" if dialect is Dialect.OLD_REST else tenant and f"/{quote(tenant, safe='')}"
    return f"{prefix}/tasks/{quote(task_id, safe='')}"


class Incoming:
    """A request. `dialect` and `id` are enough to answer it, even if it cannot be understood."""

    def __init__(self, verb: str, path: str, query: str, body: bytes) -> None:
        self._verb, self._path, self._query = verb, path, query
        self._document: Any = None
        self._unparsable: GatewayFault | None = None
        try:
            self._document = load_request(body) if body.strip() else {}
        except ValueError as error:
            cause = f"The body is not JSON that can be relayed: {error}."
            self._unparsable = ProtocolFault(faults.UNPARSABLE, "invalid_request", cause)
        envelope = members(self._document)
        self.id = envelope.get("id") if type(envelope.get("id")) in (str, int) else None
        if path or verb != "POST":
            self.dialect = Dialect.OLD_REST if path.startswith("/v1/") else Dialect.REST
        else:
            old = "/" in (text_of(envelope.get("method")) or "")
            self.dialect = Dialect.OLD_JSONRPC if old else Dialect.JSONRPC

    def call(self) -> A2aCall:
        if self._unparsable:
            raise self._unparsable
        if not isinstance(self._document, dict):
            cause = "The body must be one JSON object. Send the calls of a batch one by one."
            raise ProtocolFault(faults.INVALID_REQUEST, "invalid_request", cause)
        try:
            return self._rest() if self.dialect.is_rest else self._jsonrpc()
        except Ambiguous as error:
            raise _invalid(f"The request is ambiguous: {error}.") from error

    def _jsonrpc(self) -> A2aCall:
        method = text_of(only(self._document, "method")) or ""
        if method not in _METHODS:
            raise _unknown(method)
        kind, task_field = _METHODS[method]
        params = only(self._document, "params")
        task_id = _identifier(params, task_field) if task_field else None
        if task_field and not task_id:
            raise _invalid(f"{method} needs the task's id.")
        return self._call(kind, params, task_id, None)

    def _rest(self) -> A2aCall:
        for verbs, pattern, kind in _ROUTES:
            if self._verb in verbs and (found := pattern.fullmatch(self._path)):
                task_id = found.groupdict().get("task")
                tenant = None if self.dialect is Dialect.OLD_REST else found["tenant"]
                return self._call(
                    kind, self._document, task_id and unquote(task_id), tenant and unquote(tenant)
                )
        raise _unknown(f"{self._verb} {self._path or '/'}")

    def _call(
        self, kind: CallKind, params: Any, task_id: str | None, tenant: str | None
    ) -> A2aCall:
        # Servers differ on whether the path, the query or the body wins, so all are checked.
        query = [(fold(name), value) for name, value in parse_qsl(self._query)]
        tenants = {tenant, _identifier(params, "tenant"), *(v for n, v in query if n == "tenant")}
        if len(tenants := tenants - {None}) > 1:
            raise Ambiguous("it names two tenants")
        others = [_identifier(params, "taskid"), *(v for n, v in query if n in ("id", "taskid"))]
        if task_id and kind is not CallKind.PUSH_CONFIG:
            others.append(_identifier(params, "id"))
        sent, waits, metadata = None, False, [only(params, "metadata")]
        if kind in (CallKind.SEND, CallKind.STREAM):
            message = only(params, "message", "request")
            sent, task_id = _sent(message), _identifier(message, "taskid")
            others += map(text_of, items_of(only(message, "referencetaskids")))
            metadata += [members(part).get("metadata") for part in [message, *sent.parts]]
            configuration = members(only(params, "configuration"))
            waits = kind is CallKind.SEND and not configuration.get("returnimmediately")
            waits = waits and configuration.get("blocking") is not False
        references = tuple({other for other in others if other and other != task_id})
        if len(references) > MAX_REFERENCES:
            raise _invalid(f"A message can refer to at most {MAX_REFERENCES} tasks.")
        return A2aCall(
            kind,
            self.dialect,
            self._path,
            next(iter(tenants), None) or "",
            task_id,
            references,
            sent,
            waits,
            any("cost" in members(each) for each in metadata),
        )


def _sent(message: Any) -> SentMessage:
    message_id = _identifier(message, "messageid")
    if message_id is None:
        raise _invalid("The message needs a messageId, by which it is charged at most once.")
    parts = items_of(only(message, "parts")) + items_of(only(message, "content"))
    return SentMessage(message_id, _identifier(message, "contextid"), parts)


def _identifier(value: Any, name: str) -> str | None:
    found = only(value, name)
    if not isinstance(found, str | None):
        raise _invalid(f"The member {name!r} must be a string.")
    return text_of(found)


def _invalid(cause: str) -> GatewayFault:
    return ProtocolFault(faults.INVALID_PARAMS, "invalid_request", cause)


def _unknown(operation: str) -> GatewayFault:
    cause = f"The gateway does not know the operation {operation[:100]!r}, so it cannot price it."
    return ProtocolFault(faults.NOT_FOUND, "unknown_operation", cause)
