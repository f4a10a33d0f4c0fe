"""Reads the budgets that a file asks for, and checks them against the API's own models."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from typing import Any

from pydantic import ValidationError

from earmark.cli.apply.sections import Faults, Section, blamed_on, by_name, converted
from earmark.cli.apply.yaml_nodes import FileFault, Node
from earmark.cli.budgets.limit_terms import counts_of, read_counted, read_per
from earmark.cli.budgets.rule_options import read_percentages
from earmark.cli.common.options import NAME_RULE
from earmark.cli.common.times import Moment
from earmark.client.amounts import infer_unit, parse_amount, unit_named
from earmark.client.errors import InvalidInput
from earmark.client.periods import read_period, read_time_zone
from earmark.definitions import MAX_BODY_BYTES, Counts, Mode, Status
from earmark.wire import requests

_PERIOD_FIELDS = {"period": "every", "time_zone": "tz zone"}
_BUDGET_FIELDS = {
    "limit": "",
    "unit": "",
    **_PERIOD_FIELDS,
    "max_amount": "",
    "approval_above": "",
    "allowed_resources": "allow",
    "expires_at": "expires",
    "alert_at": "",
    "status": "",
    "limits": "",
}
_LIMIT_FIELDS = {
    "limit": "",
    **_PERIOD_FIELDS,
    "per": "",
    "counts": "",
    "resources": "resource",
    "mode": "",
    "members": "",
}
_PATTERN_RULE = "A resource is a name on one line, or a prefix with one * at its end."
# Said in place of a model's regular expression.
_RULES = {
    "id": f"A budget's name {NAME_RULE}. Sub-budgets are made with `earmark delegate`.",
    "name": f"A limit's name {NAME_RULE}.",
    "member": "A member's name is text on one line.",
    "unit": "A unit is a currency such as GBP or USD/6, or a name such as tokens.",
    "allowed_resources": _PATTERN_RULE,
    "resources": _PATTERN_RULE,
}
# A change carries `supersedes` and a status, and no id.
_LARGEST_TERMS_BYTES = MAX_BODY_BYTES - 256


@dataclass(frozen=True)
class WantedLimit:
    """A limit in the file. `members` is None if not given, and in it None is the usual amount."""

    terms: requests.Limit
    members: dict[str, int | None] | None
    section: Section


@dataclass(frozen=True)
class WantedBudget:
    """A budget in the file."""

    terms: requests.NewBudget
    status: Status | None
    limits: list[WantedLimit]
    section: Section


def budget_nodes(root: Node) -> dict[str, Node]:
    """The file's budgets by name, not yet read."""
    listed = Section(root, "The file", {"budgets": ""}).node("budgets")
    if listed is None:
        raise FileFault(root.line, "The file needs `budgets:`, with each budget's name under it.")
    return by_name(listed, "id", "name")


def read_budget(name: str, node: Node, unit_now: str | None, faults: Faults) -> WantedBudget:
    """Reads a budget whose unit, if it exists, is `unit_now`. Its limits' faults are gathered."""
    section = Section(node, f"Budget {name!r}", _BUDGET_FIELDS)
    unit = section.optional("unit", lambda text: text if text == unit_now else _unit(text))
    unit = unit or unit_now or section.required("limit", infer_unit)
    zone, period = _zone_and_period(section, None)
    limits, limit_nodes = [], by_name(section.node("limits"), "name")
    for limit_name, limit_node in limit_nodes.items():
        with faults.gathered():
            limits.append(_read_limit(limit_name, limit_node, unit, zone, faults))
    if not limit_nodes:
        _refuse_idle_zone(section, period)
    amount = partial(parse_amount, unit=unit)
    terms = _checked(
        requests.NewBudget,
        section.line_of,
        id=name,
        unit=unit,
        limit=section.required("limit", amount),
        period=period,
        max_amount=section.optional("max_amount", amount),
        approval_above=section.optional("approval_above", amount),
        allowed_resources=_resources(section.node("allowed_resources")),
        expires_at=section.optional("expires_at", Moment()),
        alert_at=_percentages(section.node("alert_at")),
        limits=[limit.terms for limit in limits],
    )
    if len(terms.model_dump_json().encode()) > _LARGEST_TERMS_BYTES:
        raise FileFault(node.line, f"Budget {name!r} lists too many resources. Use prefixes.")
    return WantedBudget(terms, section.optional("status", _status), limits, section)


def _read_limit(
    name: str, node: Node, unit: str, budgets_zone: str | None, faults: Faults
) -> WantedLimit:
    section = Section(node, f"Limit {name!r}", _LIMIT_FIELDS)
    _, period = _zone_and_period(section, budgets_zone)
    _refuse_idle_zone(section, period)
    counts = section.optional("counts", partial(_one_of, Counts))
    counts = counts or section.required("limit", partial(counts_of, unit=unit))
    amount = partial(read_counted, counts=counts, unit=unit)
    terms = _checked(
        requests.Limit,
        section.line_of,
        name=name,
        limit=section.required("limit", amount),
        period=period,
        per=section.optional("per", partial(read_per, has_period=period is not None)),
        counts=counts,
        resources=_resources(section.node("resources")),
        mode=section.optional("mode", partial(_one_of, Mode)) or Mode.ENFORCE,
    )
    if (listed := section.node("members")) is None:
        return WantedLimit(terms, None, section)
    members: dict[str, int | None] = {}
    for member, own_limit in _member_nodes(listed, terms).items():
        with faults.gathered():
            members[member] = _own_limit(member, own_limit, amount)
    return WantedLimit(terms, members, section)


def _member_nodes(listed: Node, limit: requests.Limit) -> dict[str, Node]:
    if limit.per is None:
        raise FileFault(listed.line, f"Limit {limit.name!r} needs `per` to have members.")
    if not isinstance(listed.value, dict):
        raise FileFault(listed.line, "Write each member on a line of its own, as `acme: 200 USD`.")
    return listed.value


def _own_limit(member: str, node: Node, amount: Callable[[str], int]) -> int | None:
    if not node.text():
        raise FileFault(node.line, f"Give {member!r} an amount, 0 to block it, or `default`.")
    limit = None if node.is_null or node.text().lower() == "default" else converted(node, amount)
    return _checked(requests.MemberLimit, lambda _: node.line, member=member, limit=limit).limit


def _zone_and_period(
    section: Section, zone_by_default: str | None
) -> tuple[str | None, dict[str, str] | None]:
    """The section's time zone and its period, which may also be `{every, timeZone}`."""
    zone = section.optional("time_zone", read_time_zone) or zone_by_default
    node = section.node("period")
    if node and isinstance(node.value, dict):
        inner = Section(node, "A period", _PERIOD_FIELDS)
        inner.required("period", read_period)
        return _zone_and_period(inner, zone)
    every = section.optional("period", read_period)
    return zone, {"every": every, "time_zone": zone or "UTC"} if every else None


def _refuse_idle_zone(section: Section, period: object) -> None:
    if period is None and section.node("time_zone"):
        raise FileFault(section.line_of("time_zone"), "A time zone needs a `period` beside it.")


def _unit(text: str) -> str:
    # As with --unit, a bare currency counts its minor unit.
    inferred = unit_named(f"1 {text}")
    return inferred if "/" in text else inferred.partition("/")[0]


def _status(text: str) -> Status:
    if text.lower() not in (Status.ACTIVE, Status.FROZEN):
        raise InvalidInput(
            "`status` is active or frozen. A file never closes a budget: `earmark budgets close` "
            "does."
        )
    return Status(text.lower())


def _one_of[Word: StrEnum](words: type[Word], text: str) -> Word:
    try:
        return words(text.lower())
    except ValueError:
        raise InvalidInput(f"Write {' or '.join(words)} here, not {text!r}.") from None


def _resources(node: Node | None) -> list[str] | None:
    if node is None:
        return None
    if isinstance(node.value, str) and re.search(r",|\s-\s", node.value):
        raise FileFault(node.line, "This would be one name. Write a list, as in [tool:*, llm:*].")
    return [item.text() for item in node.items()]


def _percentages(node: Node | None) -> list[int] | None:
    if node is None:
        return None
    with blamed_on(node.line):
        texts = [item.text() for item in node.items()]
        return sorted(set(read_percentages(texts))) if texts else []


def _checked[Model: requests.RequestModel](
    model: type[Model], line_of: Callable[[str], int], **fields: Any
) -> Model:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
    name = str(fault["loc"][0]) if fault["loc"] else ""
    message = f"Check `{name}`: {fault['msg'].removeprefix('Value error, ')}."
    if fault["type"] == "string_pattern_mismatch":
        message = _RULES.get(name, message)
    raise FileFault(line_of(name), message)
