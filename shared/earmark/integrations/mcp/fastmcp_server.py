"""Requests as the `fastmcp` package passes them to middleware."""

# FastMCP is no dependency of Earmark's. Only a FastMCP server has this module loaded.
# mypy: disable-error-code="import-not-found"

from collections.abc import Callable, Iterable, Set
from typing import Any, Self

from fastmcp.server.providers.addressing import parse_hashed_backend_name
from fastmcp.tools.base import InputRequiredToolResult, ToolResult
from fastmcp.utilities.versions import VersionSpec

from earmark.integrations.mcp.arguments import validate
from earmark.integrations.mcp.calls import ToolCall, ToolReply
from earmark.integrations.runs import Arguments


class FastMcpCall(ToolCall):
    """One tool call on a FastMCP server. `tool` may differ from the name that the caller used."""

    def __init__(self, context: Any, call_next: Any) -> None:
        self._context, self._call_next = context, call_next
        self._server = context.fastmcp_context.fastmcp
        message, request = context.message, context.fastmcp_context.request_context
        self.tool, self.arguments = message.name, message.arguments or {}
        # The message's own `meta` has only what FastMCP put there.
        self.meta = request and request.meta
        self.request_state, self.input_responses = message.request_state, message.input_responses

    @classmethod
    async def read(cls, context: Any, call_next: Any) -> Self:
        call = cls(context, call_next)
        # An app's tool also answers to an address, under which it must not be free.
        if parse_hashed_backend_name(call.tool) and (found := await call._find()):
            call.tool = found.name
        return call

    async def lacking(self, tools: Set[str]) -> Set[str]:
        return {tool for tool in tools if await self._server.get_tool(tool) is None}

    async def valid_arguments(self) -> Arguments:
        found = await self._find()
        return validate(self.tool, found and found.parameters, self.arguments)

    async def pass_on(self) -> Any:
        return await self._call_next(self._context)

    async def run(self, arguments: Arguments) -> ToolReply:
        message = self._context.message.model_copy(update={"arguments": arguments})
        result = await self._call_next(self._context.copy(message=message))
        if isinstance(result, InputRequiredToolResult):
            state = result.input_required.request_state
            return ToolReply(result, asks_for_input=True, request_state=state)
        return ToolReply(result, is_error=isinstance(result, ToolResult) and result.is_error)

    def refusal(self, message: str, meta: dict[str, str]) -> Any:
        return ToolResult(message, meta=meta, is_error=True)

    async def _find(self) -> Any:
        """The tool that the server would run, or None."""
        message = self._context.message
        wanted = (message.meta or {}).get("fastmcp", {}).get("version")
        version = VersionSpec(eq=wanted) if isinstance(wanted, str) else None
        if isinstance(wanted, dict):
            version = VersionSpec(**wanted)
        found = await self._server.get_tool(message.name, version)
        if found is None and (address := parse_hashed_backend_name(message.name)):
            return await self._server.get_tool_by_hash(*address, version=version)
        return found


def with_meta(tools: Iterable[Any], meta_of: Callable[[str], dict[str, str]]) -> list[Any]:
    """The tools, with more `_meta` on each."""
    return [
        tool.model_copy(update={"meta": {**(tool.meta or {}), **meta}})
        if (meta := meta_of(tool.name))
        else tool
        for tool in tools
    ]
