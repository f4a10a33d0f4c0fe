"""Compares a file's budget with the one that exists, and says what would have to change."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from earmark.cli.apply.budget_file import WantedBudget, WantedLimit
from earmark.cli.apply.sections import Faults, Section
from earmark.cli.apply.yaml_nodes import FileFault
from earmark.cli.budgets.limit_terms import counted_in_words, limit_in_words
from earmark.cli.common.output import cell
from earmark.cli.common.periods import period_in_words
from earmark.client.amounts import format_amount
from earmark.definitions import DEFAULT_ALERT_AT, Counts, Status
from earmark.instant import to_datetime, to_ms
from earmark.wire import answers, requests

_RULES = ("limit", "max_amount", "approval_above", "allowed_resources", "expires_at", "alert_at")
_FIXED_IN_A_BUDGET = ("unit", "period")
_FIXED_IN_A_LIMIT = ("period", "per", "counts")
_OPEN_IN_A_LIMIT = ("limit", "mode", "resources")


@dataclass(frozen=True)
class Change:
    """One line of the difference. `action` is create, add, change, remove or freeze."""

    action: str
    budget: str
    what: str
    limit_name: str | None = None
    member: str | None = None


@dataclass
class Difference:
    """What one budget lacks, its members' own limits apart.

    `new_terms` are the fields to send. `kept` names the limits that exist and stay.
    """

    wanted: WantedBudget
    existing: answers.Budget | None
    new_terms: dict[str, Any] = field(default_factory=dict)
    changes: list[Change] = field(default_factory=list)
    kept: set[str] = field(default_factory=set)

    def say(self, action: str, what: str, limit_name: str | None = None) -> None:
        self.changes.append(Change(action, self.wanted.terms.id, what, limit_name))


def compare(wanted: WantedBudget, existing: answers.Budget | None, faults: Faults) -> Difference:
    """The difference. A change that the server would refuse, or that resets spend, is a fault."""
    difference, terms = Difference(wanted, existing), wanted.terms
    if existing is None:
        difference.say("create", _budget_in_words(terms))
    else:
        _refuse_fixed(existing, terms, wanted.section, faults)
        for name, what in _changed(existing, terms, _RULES, terms.unit, Counts.AMOUNT):
            difference.new_terms[name] = getattr(terms, name)
            difference.say("change", what)
    _compare_limits(difference, existing.limits if existing else [], faults)
    if wanted.status is Status.FROZEN and not (existing and existing.frozen):
        difference.new_terms["status"] = Status.FROZEN.value
        difference.say("freeze", "every new request is denied")
    return difference


def _compare_limits(
    difference: Difference, existing: list[answers.BudgetLimit], faults: Faults
) -> None:
    terms, said_before = difference.wanted.terms, len(difference.changes)
    now = {limit.name: limit for limit in existing}
    names = [limit.terms.name for limit in difference.wanted.limits]
    removed = [limit for limit in existing if limit.name not in names]
    for limit in difference.wanted.limits:
        name = limit.terms.name
        if name not in now:
            _refuse_rename(limit, removed, faults)
            difference.say("add", limit_in_words(limit.terms, terms.unit), name)
            continue
        difference.kept.add(name)
        _refuse_fixed(now[name], limit.terms, limit.section, faults)
        for _, what in _changed(
            now[name], limit.terms, _OPEN_IN_A_LIMIT, terms.unit, limit.terms.counts
        ):
            difference.say("change", what, name)
    for gone in removed:
        lost = "totals and members' own limits" if gone.per else "totals"
        what = f"{limit_in_words(gone, terms.unit)} stops applying, and its {lost} are lost"
        difference.say("remove", what, gone.name)
    if len(difference.changes) == said_before and names != list(now):
        difference.say("change", f"the order of limits, to {', '.join(names)}")
    if difference.existing and len(difference.changes) > said_before:
        difference.new_terms["limits"] = terms.limits


def member_change(
    wanted: WantedBudget, limit: WantedLimit, member: str, now: int | None, new: int | None
) -> Change:
    before, after = (
        "default"
        if amount is None
        else counted_in_words(amount, limit.terms.counts, wanted.terms.unit)
        for amount in (now, new)
    )
    return Change("change", wanted.terms.id, f"{before} -> {after}", limit.terms.name, member)


def _refuse_fixed(
    existing: answers.Budget | answers.BudgetLimit, wanted: object, section: Section, faults: Faults
) -> None:
    if isinstance(existing, answers.Budget):
        names: tuple[str, ...] = _FIXED_IN_A_BUDGET
        owner, advice = f"budget '{existing.id}'", "Put it back, or make a new budget."
    else:
        names, owner = _FIXED_IN_A_LIMIT, f"limit '{existing.name}'"
        advice = "Put it back, or add a limit under another name, which starts from nothing."
    for name in names:
        if (now := _value(existing, name)) != (new := _value(wanted, name)):
            message = (
                f"The `{name}` of {owner} is fixed. It is {now or 'not set'}, and the file would "
                f"make it {new or 'not set'}. {advice}"
            )
            faults.append(FileFault(section.line_of(name), message))


def _refuse_rename(added: WantedLimit, removed: list[answers.BudgetLimit], faults: Faults) -> None:
    for gone in removed:
        if all(_value(gone, name) == _value(added.terms, name) for name in _FIXED_IN_A_LIMIT):
            message = (
                f"Limit '{added.terms.name}' looks like '{gone.name}' renamed, which would reset "
                f"what has been spent. Keep the name '{gone.name}', or list both until the new one "
                "has counted a whole period. To start from nothing, first run `earmark limits "
                f"remove` on '{gone.name}'."
            )
            faults.append(FileFault(added.section.line, message))
            return


def _changed(
    existing: object, wanted: object, names: tuple[str, ...], unit: str, counts: Counts
) -> Iterator[tuple[str, str]]:
    """Each of these terms that differs, with its change in words."""
    for name in names:
        if (now := _value(existing, name)) != (new := _value(wanted, name)):
            before, after = (_in_words(name, value, unit, counts) for value in (now, new))
            yield name, f"{name} {before} -> {after}"


def _value(terms: object, name: str) -> object:
    """A term in a form that is equal in a request and in an answer."""
    match value := getattr(terms, name):
        case requests.Period() | answers.BudgetPeriod():
            return period_in_words(value.every, value.time_zone)
        case datetime():
            return to_datetime(to_ms(value))
        case None if name == "alert_at":
            return list(DEFAULT_ALERT_AT)
    return value


def _in_words(name: str, value: object, unit: str, counts: Counts) -> str:
    match value:
        case None:
            return "not set"
        case int():
            return counted_in_words(value, counts, unit)
        case list() if name == "alert_at":
            return cell([f"{percent}%" for percent in value] or "never")
        case list():
            return f"[{', '.join(value)}]"
    return cell(value)


def _budget_in_words(terms: requests.NewBudget) -> str:
    period = _value(terms, "period")
    limit = format_amount(terms.limit, terms.unit) + (f" {period}" if period else "")
    rules = [
        f"{name} {_in_words(name, value, terms.unit, Counts.AMOUNT)}"
        for name in _RULES[1:]
        if (value := getattr(terms, name)) is not None
    ]
    return "; ".join([limit, *rules])
