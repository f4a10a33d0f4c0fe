"""The gateway's own errors, in the form that each A2A dialect's clients show to their users."""

from enum import StrEnum
from typing import NamedTuple

from earmark.relay.documents import Json, dump
from earmark.relay.faults import NOTHING_HAPPENED, GatewayFault


class Dialect(StrEnum):
    """A version of A2A together with its binding, JSON-RPC or REST."""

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
    """How one of the gateway's errors is written in A2A. REST has to borrow a standard `reason`."""

    http_status: int
    rpc_code: int
    rpc_status: str
    reason: str


UNPARSABLE = Form(400, -32700, "INVALID_ARGUMENT", "INVALID_REQUEST")
INVALID_REQUEST = Form(400, -32600, "INVALID_ARGUMENT", "INVALID_REQUEST")
INVALID_PARAMS = Form(400, -32602, "INVALID_ARGUMENT", "INVALID_PARAMS")
NOT_FOUND = Form(404, -32601, "NOT_FOUND", "METHOD_NOT_FOUND")
TASK_NOT_FOUND = Form(404, -32001, "NOT_FOUND", "TASK_NOT_FOUND")
UNSUPPORTED = Form(400, -32004, "FAILED_PRECONDITION", "UNSUPPORTED_OPERATION")
NEEDS_EXTENSION = Form(400, -32008, "FAILED_PRECONDITION", "EXTENSION_SUPPORT_REQUIRED")
OTHER_VERSION = Form(400, -32009, "FAILED_PRECONDITION", "VERSION_NOT_SUPPORTED")

# For faults that A2A has no error for. JSON-RPC reserves -32768 to -32000, so a denial and a
# conflict take their HTTP status as a code.
_BY_STATUS = {
    form.http_status: form
    for form in (
        INVALID_REQUEST,
        Form(401, -32600, "UNAUTHENTICATED", "INVALID_REQUEST"),
        Form(402, 402, "RESOURCE_EXHAUSTED", "UNSUPPORTED_OPERATION"),
        Form(403, -32600, "PERMISSION_DENIED", "INVALID_REQUEST"),
        NOT_FOUND,
        Form(409, 409, "ABORTED", "INVALID_REQUEST"),
        Form(413, -32600, "INVALID_ARGUMENT", "INVALID_REQUEST"),
        Form(500, -32603, "INTERNAL", "INTERNAL_ERROR"),
        Form(502, -32603, "UNAVAILABLE", "INTERNAL_ERROR"),
        Form(503, -32603, "UNAVAILABLE", "INTERNAL_ERROR"),
        Form(504, -32603, "DEADLINE_EXCEEDED", "INTERNAL_ERROR"),
    )
}
# Clients hide the message of most JSON-RPC errors that do not come with HTTP 200.
_STATUS_KEPT_IN_JSONRPC = (401, 403, 413, 500, 502, 503, 504)


class ProtocolFault(GatewayFault):
    """A refusal, before any hold, for which A2A defines an error of its own."""

    def __init__(self, form: Form, code: str, cause: str, **facts: str) -> None:
        super().__init__(form.http_status, code, f"{cause} {NOTHING_HAPPENED}", **facts)
        self.form = form


def worded(fault: GatewayFault, dialect: Dialect, request_id: object) -> tuple[int, bytes]:
    """The status and the body of the answer that tells a caller of the fault."""
    form = fault.form if isinstance(fault, ProtocolFault) else _BY_STATUS[fault.status]
    status = fault.status if dialect.is_rest or fault.status in _STATUS_KEPT_IN_JSONRPC else 200
    facts = {"code": fault.code, **fault.facts}
    info = {
        "@type": "type.googleapis.com/google.rpc.ErrorInfo",
        "reason": form.reason,
        "domain": "a2a-protocol.org",
        "metadata": facts,
    }
    error: Json = {"code": form.rpc_code, "message": str(fault)}
    if dialect is Dialect.REST:
        rest = {"code": form.http_status, "status": form.rpc_status, "details": [info]}
        return status, dump({"error": error | rest})
    error["data"] = [info] if dialect is Dialect.JSONRPC else facts
    if dialect is Dialect.OLD_REST:
        name = form.reason.removesuffix("_ERROR").title().replace("_", "")
        return status, dump(error | {"type": f"{name}Error"})
    return status, dump({"jsonrpc": "2.0", "id": request_id, "error": error})
