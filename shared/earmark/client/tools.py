"""Asking for one call of a paid tool, in the terms that the tool's guard checks."""

from collections.abc import Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from earmark.client.approvals import ApprovalWait
from earmark.client.errors import InvalidInput
from earmark.client.labelling import Labels
from earmark.client.operations import OperationCalls, request_body
from earmark.client.plans import Plan, method
from earmark.definitions import MAX_TOTAL
from earmark.digest import digest

PERMIT_META = "earmark/permit"
TOOL_ACTION = "call"


def tool_resource(tool: str) -> str:
    return f"tool:{tool}"


def tool_digest(arguments: Mapping[str, Any] | None) -> str:
    """The digest of a call's arguments, the same before and after they travel as JSON."""
    try:
        plain = to_jsonable_python(dict(arguments or {}))
        try:
            return digest(plain)
        except ValueError:
            return digest(_long_numbers_as_text(plain))
    except ValueError as error:
        raise InvalidInput(f"A tool's arguments must have a JSON form: {error}") from error


def _long_numbers_as_text(value: object) -> object:
    # RFC 8785 has no integers of 2^53 or more, but many services use them as ids.
    if isinstance(value, dict):
        return {name: _long_numbers_as_text(member) for name, member in value.items()}
    if isinstance(value, list):
        return [_long_numbers_as_text(member) for member in value]
    return str(value) if isinstance(value, int) and abs(value) > MAX_TOTAL else value


class ToolCalls(OperationCalls):
    """The clients' call that gets a permit for a paid tool."""

    @method
    def authorize_tool(
        self,
        budget: str,
        amount: int | str,
        tool: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        operation_key: str | None = None,
        labels: Labels | None = None,
        tentative: bool = False,
        wait_for_approval: ApprovalWait = None,
    ) -> Plan[dict[str, Any]]:
        """Hold the amount for one call of `tool`, and return the `_meta` to send with that call."""
        body = request_body(
            TOOL_ACTION, tool_resource(tool), operation_key, tool_digest(arguments), labels
        )
        permit = yield from self._authorize(budget, amount, body, tentative, wait_for_approval)
        self._watch(budget, permit.operation_key, handed_out=True)
        return {PERMIT_META: {"budget": budget, "operationKey": permit.operation_key}}
