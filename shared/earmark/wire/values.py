"""The values that requests are made of, each with its bounds."""

import re
import zoneinfo
from datetime import UTC, datetime
from functools import cache
from typing import Annotated, Any

from pydantic import AfterValidator, AwareDatetime, BeforeValidator, Field

from earmark.definitions import MAX_AMOUNT, MAX_DEPTH, MAX_EVIDENCE_BYTES, MAX_LABELS, MAX_TOTAL
from earmark.digest import canonical

MAX_EVIDENCE_DEPTH = 16
_NAME = "[a-z0-9][a-z0-9_-]{0,63}"
_BUDGET_ID = rf"{_NAME}(\.{_NAME}){{0,{MAX_DEPTH}}}"
_CONTROLS = r"\x00-\x1f\x7f"


def _check_nesting_and_numbers(value: object, depth: int) -> None:
    if isinstance(value, dict | list):
        if depth > MAX_EVIDENCE_DEPTH:
            raise ValueError(f"is nested more than {MAX_EVIDENCE_DEPTH} levels deep")
        for member in value.values() if isinstance(value, dict) else value:
            _check_nesting_and_numbers(member, depth + 1)
    elif isinstance(value, int | float) and not abs(value) <= MAX_TOTAL:
        raise ValueError("holds a number of 2^53 or more; send it as a string")


def _small_and_canonical(evidence: dict[str, Any]) -> dict[str, Any]:
    _check_nesting_and_numbers(evidence, 1)
    size = len(canonical(evidence))
    if size > MAX_EVIDENCE_BYTES:
        raise ValueError(f"is {size} bytes and the limit is {MAX_EVIDENCE_BYTES}")
    return evidence


@cache
def _time_zones() -> set[str]:
    # "localtime" is whatever the machine is set to, so it would differ between functions.
    return zoneinfo.available_timezones() - {"localtime"}


def _known_time_zone(name: str) -> str:
    if name != "UTC" and name not in _time_zones():
        raise ValueError("is not an IANA time zone, such as Asia/Tokyo")
    return name


def _written_as_a_date(value: object) -> object:
    # Pydantic would take a bare number as a Unix time, and guess its unit.
    if isinstance(value, datetime) or (isinstance(value, str) and re.match(r"\d{4}-", value)):
        return value
    raise ValueError("must be an RFC 3339 time, such as 2030-01-31T09:00:00Z")


def _in_utc(moment: datetime) -> datetime:
    if not 1970 < moment.year < 9999:
        raise ValueError("must be in the years 1971 to 9998")
    return moment.astimezone(UTC)


Name = Annotated[str, Field(pattern=f"^{_NAME}$")]
BudgetId = Annotated[str, Field(pattern=f"^{_BUDGET_ID}$")]
Scope = Annotated[str, Field(pattern=rf"^(\*|{_BUDGET_ID})$")]
OperationKey = Annotated[str, Field(pattern="^[A-Za-z0-9][A-Za-z0-9._:@=+-]{0,199}$")]
KeyId = Annotated[str, Field(pattern="^[A-Za-z0-9_-]{1,64}$")]
Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Unit = Annotated[str, Field(pattern="^([A-Z]{3}(/(1[0-8]|[0-9]))?|[a-z][a-z0-9_-]{0,31})$")]

Amount = Annotated[int, Field(strict=True, ge=0, le=MAX_AMOUNT)]
PositiveAmount = Annotated[int, Field(strict=True, ge=1, le=MAX_AMOUNT)]
Percentages = Annotated[
    list[Annotated[int, Field(strict=True, ge=1, le=1000)]], Field(max_length=8)
]

Line = Annotated[str, Field(min_length=1, max_length=256, pattern=f"^[^{_CONTROLS}]+$")]
Principal = Annotated[Line, Field(max_length=128)]
LabelValue = Annotated[
    str, Field(min_length=1, max_length=128, pattern=rf"^[^{_CONTROLS}\u0085\u2028\u2029]+$")
]
Labels = Annotated[
    dict[Name, LabelValue],
    Field(max_length=MAX_LABELS, json_schema_extra={"additionalProperties": False}),
]
ResourcePatterns = Annotated[
    list[Annotated[str, Field(min_length=1, max_length=256, pattern=rf"^[^*{_CONTROLS}]*\*?$")]],
    Field(max_length=100),
]
TimeZone = Annotated[str, Field(max_length=64), AfterValidator(_known_time_zone)]
Moment = Annotated[AwareDatetime, BeforeValidator(_written_as_a_date), AfterValidator(_in_utc)]
Evidence = Annotated[dict[str, Any], AfterValidator(_small_and_canonical)]
