"""Recognises the classes of agent frameworks, by name, so that none has to be imported."""

_MODULES = (
    # Only this part of the OpenAI Agents SDK, since many programs have an `agents` of their own.
    "agents.run_context.",
    "fastmcp.",
    "langchain.",
    "langchain_core.",
    "langgraph.",
    "mcp.",
    "pydantic_ai.",
    "strands.",
)

# By package and class. A tool raises these on purpose: to answer the model, or to pause the run.
_STEERING_EXCEPTIONS = {
    ("langchain_core", "ToolException"),
    ("langgraph", "GraphBubbleUp"),
    ("pydantic_ai", "ApprovalRequired"),
    ("pydantic_ai", "CallDeferred"),
    ("pydantic_ai", "ModelRetry"),
    ("pydantic_ai", "ToolFailed"),
    ("strands", "InterruptException"),
}


def is_from_a_framework(kind: type) -> bool:
    """Whether the class is, or derives from, one that a framework defines."""
    return any(f"{base.__module__}.".startswith(_MODULES) for base in kind.__mro__)


def steers_a_framework(error: BaseException) -> bool:
    """Whether the exception is a tool's way to tell its framework what to do next."""
    names = {(base.__module__.partition(".")[0], base.__name__) for base in type(error).__mro__}
    return not names.isdisjoint(_STEERING_EXCEPTIONS)
