"""What in a request keeps its cost from being known beforehand.

Everything here is a list of what is known to be harmless, so a feature that a provider adds later
is refused and never slips through for free.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from earmark.integrations.llm.apis import Api

Json = dict[str, Any]

# Instructions that a provider adds to the prompt. Anthropic's for tool use are the longest, at
# several hundred tokens, and each of its built-in tools adds up to about a thousand.
_FRAMING_TOKENS = 64
_TOOL_USE_TOKENS = 1024
_BUILT_IN_TOOL_TOKENS = 2048


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_EVERYWHERE = _names("""
    model stream stream_options metadata service_tier tools tool_choice temperature top_p top_k
    min_p repetition_penalty""")
_OPENAI = _EVERYWHERE | _names("""
    moderation parallel_tool_calls prompt_cache_key prompt_cache_options prompt_cache_retention
    safety_identifier store top_logprobs user""")
PLAIN_FIELDS = {
    Api.CHAT: _OPENAI
    | _names("""
        messages frequency_penalty function_call functions logit_bias logprobs max_tokens
        max_completion_tokens modalities n prediction presence_penalty reasoning_effort
        response_format seed stop verbosity"""),
    Api.RESPONSES: _OPENAI
    | _names("""
        input instructions access_programs include max_output_tokens max_tool_calls reasoning
        storage_routing text truncation"""),
    Api.MESSAGES: _EVERYWHERE
    | _names("""
        messages system max_tokens cache_control diagnostics inference_geo output_config
        output_format speed stop_sequences thinking"""),
}
_STORED_FIELDS = _names("previous_response_id conversation prompt thread")
_FIELDS_WITH_FEES = _names("web_search_options container")

_TEXT_PARTS = _names("""
    text refusal input_text output_text reasoning_text thinking redacted_thinking tool_use""")
_NESTING_PARTS = _names("tool_result search_result")
_FILE_PARTS = _names("""
    image image_url input_image file input_file document input_audio input_video_reference""")
_PLAIN_ITEMS = _names("""
    message function_call function_call_output custom_tool_call custom_tool_call_output
    local_shell_call local_shell_call_output shell_call shell_call_output apply_patch_call
    apply_patch_call_output""")

_OWN_TOOLS = _names("function custom namespace")
_BUILT_IN_TOOLS = ("bash_", "text_editor_", "memory_", "local_shell", "apply_patch")
# A finished message reports all that these cost.
_TOOLS_IN_USAGE = (
    "web_search",
    "web_fetch",
    "tool_search",
    "mcp",
    "advisor",
    "computer",
    "browser",
)


@dataclass
class Findings:
    """`obstacles` name what cannot be bounded. `has_fees`: usage will not show the whole cost."""

    obstacles: dict[str, None] = field(default_factory=dict)
    has_fees: bool = False
    has_files: bool = False
    added_tokens: int = _FRAMING_TOKENS

    def add(self, obstacle: str, *, fees: bool = False) -> None:
        self.obstacles[obstacle] = None
        self.has_fees |= fees


def inspect(api: Api, body: Json) -> Findings:
    found = Findings()
    if api is Api.EMBEDDINGS:
        found.add("the embeddings endpoint")
        return found
    for name in sorted(body.keys() - PLAIN_FIELDS[api]):
        if body[name] is not None and body[name] is not False and body[name] != []:
            kind = "stored context" if name in _STORED_FIELDS else "the option"
            found.add(f"{kind} {name!r}", fees=name in _FIELDS_WITH_FEES)
    if api is Api.RESPONSES:
        _items(body.get("input"), found)
        if (body.get("reasoning") or {}).get("mode") not in (None, "standard"):
            found.add("a reasoning mode that runs the model several times")
    else:
        _messages(body.get("messages") or (), found)
        _parts(body.get("system"), found)
    if set(body.get("modalities") or ()) - {"text"}:
        found.add("output that is not text")
    _tools(api, body.get("tools") or (), found)
    if any(map(body.get, ("tools", "functions", "output_config", "output_format", "thinking"))):
        found.added_tokens += _TOOL_USE_TOKENS
    return found


def _messages(messages: Iterable[Json], found: Findings) -> None:
    for message in messages:
        if type(content := message.get("content")) is not str:
            _parts(content, found)
        if message.get("audio"):
            found.add("stored context 'audio'")


def _items(items: str | list[Json] | None, found: Findings) -> None:
    for item in () if items is None or isinstance(items, str) else items:
        kind = item.get("type") or ("message" if "role" in item else "item_reference")
        if kind in _PLAIN_ITEMS:
            _parts(item.get("content") or item.get("output"), found)
        elif kind != "reasoning" or not (item.get("encrypted_content") or item.get("content")):
            found.add(f"stored context {kind!r}")


def _parts(parts: str | list[Json] | None, found: Findings) -> None:
    for part in () if parts is None or isinstance(parts, str) else parts:
        kind = part.get("type")
        if kind in _TEXT_PARTS or (kind is None and "stdout" in part):
            continue
        if kind in _NESTING_PARTS:
            _parts(part.get("content"), found)
        elif kind not in _FILE_PARTS:
            found.add(f"content of type {kind!r}")
        elif kind != "document" or part["source"].get("type") != "text":
            found.has_files = True
            found.add(f"a file input ({kind})")


def _tools(api: Api, tools: Iterable[Json], found: Findings) -> None:
    for tool in tools:
        kind = tool.get("type") or "custom"
        if kind.startswith(_BUILT_IN_TOOLS):
            found.added_tokens += _BUILT_IN_TOOL_TOKENS
        elif kind not in _OWN_TOOLS:
            # A response lists the tools that it ran, so their fees are found when it is priced.
            told = api is Api.RESPONSES or (
                api is Api.MESSAGES and kind.startswith(_TOOLS_IN_USAGE)
            )
            found.add(f"the provider's tool {kind!r}", fees=not told)
