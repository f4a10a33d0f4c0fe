"""The check that comes before a claim, against the MCP SDK's own, which comes after it."""

from datetime import date, datetime, timedelta
from enum import IntEnum, StrEnum
from typing import Annotated, Any, Literal
from uuid import UUID

import pytest
from mcp.server.mcpserver.utilities.func_metadata import func_metadata
from pydantic import AnyUrl, BaseModel, Field, ValidationError

from earmark.integrations.mcp.arguments import InvalidArguments, validate


class Size(IntEnum):
    SMALL = 1
    LARGE = 2


class Mode(StrEnum):
    FAST = "yes"


class Part(BaseModel):
    count: int
    parts: list[Part] = []


TYPES = [
    *(int, float, bool, str, Any, Size, Mode, Part, UUID, AnyUrl),
    *(date, datetime, timedelta, Annotated[int, Field(ge=2)], Literal["yes"] | None),
    *(list[int], list[str], set[int], tuple[int, bool], dict[str, int], list[Part]),
    *(int | None, str | None, int | str, list[int] | None, Part | None),
]
VALUES = [
    *(0, 1, 2, 2.0, 2.5, True, None, 86400),
    *("2", " 2 ", "2.0", "2.5", "1e3", "1_000", "-1", "many", "", "yes", "false", "null", '"2"'),
    *("2030-01-31", "2030-01-31T10:00:00", "P1D", "https://example.com/", "1" * 32),
    *([], [1, 1], ["2", "1"], [2, "no"], ["a"], [{"count": "2"}], [[1]], "[1, 2]", '["2"]', "[1,"),
    *({}, {"count": "2"}, {"count": 1, "parts": [{"count": "x"}]}, '{"count": "2"}'),
]


@pytest.mark.parametrize("kind", TYPES, ids=str)
def test_it_accepts_just_what_the_sdk_accepts_and_the_tool_gets_the_same_value(kind):
    def tool(value: kind):
        pass

    sdk = func_metadata(tool)
    schema = sdk.arg_model.model_json_schema()

    def outcome(check, refusal, value):
        try:
            return check({"value": value})
        except refusal:
            return "refused"

    def checked_first(arguments):
        return sdk.validate_arguments(validate("tool", schema, arguments))

    assert [(value, outcome(checked_first, InvalidArguments, value)) for value in VALUES] == [
        (value, outcome(sdk.validate_arguments, ValidationError, value)) for value in VALUES
    ]


def test_where_a_parameter_takes_text_or_a_list_the_price_sees_what_the_tool_will():
    def tool(urls: list[str] | str):
        pass

    sdk = func_metadata(tool)
    schema = sdk.arg_model.model_json_schema()

    for text in ("a", '["a", "b"]', "[1,"):
        assert validate("tool", schema, {"urls": text}) == sdk.validate_arguments({"urls": text})
