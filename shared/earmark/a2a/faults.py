"""The gateway's own errors, in the form that each dialect's clients show to their users."""

from enum import StrEnum
from typing import NamedTuple

from earmark.a2a.documents import Json, dump


class Dialect(StrEnum):
    JSONRPC = "JSONRPC 1.0"
    REST = "HTTP+JSON 1.0"
    OLD_JSONRPC = "JSONRPC 0.3"
    OLD_REST = "HTTP+JSON 0.3"

    @property
    def binding(self) -> str:
        return self.partition(" ")[0]

    @property
    def version(self) -> str:
        return self.partition(" ")[2]

    @property
    def is_rest(self) -> bool:
        return self.binding == "HTTP+JSON"


class Form(NamedTuple):
    """REST clients show a message only under a `reason` that A2A defines, so each borrows one."""

    http_status: int
    rpc_code: int
    rpc_status: str
    reason: str


# JSON-RPC reserves -32768 to -32000, so the gateway's own errors take their HTTP status as a code.
DENIED = Form(402, 402, "RESOURCE_EXHAUSTED", "UNSUPPORTED_OPERATION")
CONFLICT = Form(409, 409, "ABORTED", "INVALID_REQUEST")
UNAUTHENTICATED = Form(401, -32600, "UNAUTHENTICATED", "INVALID_REQUEST")
FORBIDDEN = Form(403, -32600, "PERMISSION_DENIED", "INVALID_REQUEST")
NOT_FOUND = Form(404, -32601, "NOT_FOUND", "METHOD_NOT_FOUND")
TOO_LARGE = Form(413, -32600, "INVALID_ARGUMENT", "INVALID_REQUEST")
UNPARSABLE = Form(400, -32700, "INVALID_ARGUMENT", "INVALID_REQUEST")
INVALID_REQUEST = Form(400, -32600, "INVALID_ARGUMENT", "INVALID_REQUEST")
INVALID_PARAMS = Form(400, -32602, "INVALID_ARGUMENT", "INVALID_PARAMS")
UNSUPPORTED = Form(400, -32004, "FAILED_PRECONDITION", "UNSUPPORTED_OPERATION")
TASK_NOT_FOUND = Form(404, -32001, "NOT_FOUND", "TASK_NOT_FOUND")
INTERNAL = Form(500, -32603, "INTERNAL", "INTERNAL_ERROR")
BAD_UPSTREAM = Form(502, -32603, "UNAVAILABLE", "INTERNAL_ERROR")
UNAVAILABLE = Form(503, -32603, "UNAVAILABLE", "INTERNAL_ERROR")
TIMED_OUT = Form(504, -32603, "DEADLINE_EXCEEDED", "INTERNAL_ERROR")

NOTHING_HAPPENED = "The agent was not called and nothing was held."

# Clients hide the message of most JSON-RPC errors that do not come with HTTP 200.
_STATUS_KEPT_IN_JSONRPC = (401, 403, 413, 500, 502, 503, 504)


class Fault(Exception):
    """`code` is stable, and leads the message. `facts` are for programs."""

    def __init__(self, form: Form, code: str, detail: str, **facts: str) -> None:
        super().__init__(f"{code}: {detail}")
        self.form, self.code, self.facts = form, code, facts

    def status(self, dialect: Dialect) -> int:
        kept = dialect.is_rest or self.form.http_status in _STATUS_KEPT_IN_JSONRPC
        return self.form.http_status if kept else 200

    def body(self, dialect: Dialect, request_id: object) -> bytes:
        form, facts = self.form, {"code": self.code, **self.facts}
        info = {
            "@type": "type.googleapis.com/google.rpc.ErrorInfo",
            "reason": form.reason,
            "domain": "a2a-protocol.org",
            "metadata": facts,
        }
        error: Json = {"code": form.rpc_code, "message": str(self)}
        if dialect is Dialect.REST:
            rest = {"code": form.http_status, "status": form.rpc_status, "details": [info]}
            return dump({"error": error | rest})
        error["data"] = [info] if dialect is Dialect.JSONRPC else facts
        if dialect is Dialect.OLD_REST:
            name = form.reason.removesuffix("_ERROR").title().replace("_", "")
            return dump(error | {"type": f"{name}Error"})
        return dump({"jsonrpc": "2.0", "id": request_id, "error": error})


def refused(form: Form, code: str, cause: str, **facts: str) -> Fault:
    return Fault(form, code, f"{cause} {NOTHING_HAPPENED}", **facts)
