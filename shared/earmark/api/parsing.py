"""Strict reading of bodies, query strings and paths."""

from base64 import b64decode
from functools import cache
from typing import Any
from urllib.parse import parse_qsl

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from earmark import strict_json
from earmark.definitions import MAX_BODY_BYTES, Code
from earmark.ledger.outcomes import Refusal
from earmark.service.runtime import RefusalError
from earmark.wire.requests import RequestModel
from earmark.wire.values import BudgetId, KeyId, Name, OperationKey

PATH_PARAMETERS = {
    "budget_id": BudgetId,
    "operation_key": OperationKey,
    "key_id": KeyId,
    "name": Name,
}
_FAULTS_SHOWN = 5
_LONGEST_NAME_SHOWN = 80


def invalid(cause: str) -> RefusalError:
    return RefusalError(
        Refusal(Code.INVALID_REQUEST, f"{cause}. Nothing was changed. Correct it and resend.")
    )


def body[Model: RequestModel](event: dict[str, Any], model: type[Model]) -> Model:
    text = event.get("body") or ""
    data = b64decode(text) if event.get("isBase64Encoded") else text.encode(errors="surrogatepass")
    if len(data) > MAX_BODY_BYTES:
        raise RefusalError(
            Refusal(
                Code.TOO_LARGE,
                f"The body is {len(data)} bytes and the limit is {MAX_BODY_BYTES}. "
                "Nothing was changed. Send less.",
            )
        )
    try:
        value = strict_json.loads(data.decode("utf-8-sig") or "{}")
    except UnicodeDecodeError as error:
        raise invalid(f"The body is not UTF-8, from byte {error.start}") from error
    except RecursionError as error:
        raise invalid("The body's JSON is nested too deeply") from error
    except ValueError as error:
        raise invalid(f"The body is not valid JSON: {error}") from error
    if not isinstance(value, dict):
        raise invalid("The body must be a JSON object")
    return _validated(model, value, "The body")


def query[Model: RequestModel](event: dict[str, Any], model: type[Model]) -> Model:
    pairs = parse_qsl(event.get("rawQueryString", ""), keep_blank_values=True)
    try:
        values = strict_json.unique(pairs)
    except strict_json.Ambiguous as error:
        raise invalid(f"In the query, {error}") from error
    return _validated(model, values, "The query")


def path(event: dict[str, Any]) -> dict[str, str]:
    values = event.get("pathParameters") or {}
    return {name: _path_parameter(name, value) for name, value in values.items()}


def _path_parameter(name: str, value: str) -> str:
    try:
        return _path_adapter(name).validate_python(value)
    except ValidationError as error:
        cause = error.errors()[0]["msg"]
        raise invalid(f"The {name.replace('_', ' ')} in the path is invalid: {cause}") from error


@cache
def _path_adapter(name: str) -> TypeAdapter[str]:
    return TypeAdapter(PATH_PARAMETERS[name])


def _validated[Model: RequestModel](
    model: type[Model], value: dict[str, Any], subject: str
) -> Model:
    try:
        return model.model_validate(value, by_alias=True, by_name=False)
    except ValidationError as error:
        faults = error.errors(include_input=False, include_url=False)[:_FAULTS_SHOWN]
        raise invalid("; ".join(_describe(fault, subject) for fault in faults)) from error


def _describe(fault: ErrorDetails, subject: str) -> str:
    name = ".".join(map(str, fault["loc"]))[:_LONGEST_NAME_SHOWN]
    subject = f"Field {name!r}" if name else subject
    if fault["type"] == "extra_forbidden":
        return f"{subject} is unknown"
    if fault["type"] == "value_error":
        return f"{subject} {fault['ctx']['error']}"
    return f"{subject} is invalid: {fault['msg']}"
