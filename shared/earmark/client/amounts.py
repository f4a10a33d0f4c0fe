"""Amounts as people write them, converted exactly to and from a budget's unit."""

import math
import re
from fractions import Fraction
from typing import NamedTuple

from earmark.client.errors import AmountError
from earmark.definitions import MAX_AMOUNT
from earmark.money_names import currencies_named, example_for_vague
from earmark.units import THOUSANDS_OR_DECIMALS, is_ambiguous, scale_of
from earmark.units import format_amount as format_amount

# Millionths: fine enough for the price of one LLM call.
MONEY_SCALE = 6
_LONGEST_TEXT = 100

_MULTIPLES = {"k": 10**3, "m": 10**6, "bn": 10**9, " million": 10**6, " billion": 10**9}

_LABEL = r"[A-Za-z]{0,2}[$¥€£₹₩₪₺₴₦]|[A-Za-z]{3}/[0-9]{1,2}(?![0-9])"
_TEXT = re.compile(
    rf"(?:(?P<before>{_LABEL}|[A-Za-z]{{3}}) ?)?"
    r"(?P<number>[0-9.,](?:[0-9.,' _]*[0-9])?)"
    rf"(?:(?P<multiple>(?ai:{'|'.join(_MULTIPLES)}))\b)?"
    rf"(?:(?P<gap> ?)(?P<after>{_LABEL}|[A-Za-z][A-Za-z0-9_-]*))?"
)
_NUMBER = re.compile(
    r"(?P<whole>[0-9]*"
    r"|[1-9][0-9]{0,2}(?P<group>[.,' _])[0-9]{3}(?:(?P=group)[0-9]{3})*"
    r"|[1-9][0-9]?(?P<lakh>,)(?:[0-9]{2},)+[0-9]{3})"
    r"(?:(?P<mark>[.,])(?P<fraction>[0-9]+))?"
)


class _Written(NamedTuple):
    """An amount as it was typed, taken apart."""

    number: str
    multiple: int
    labels: list[str]


def parse_amount(amount: int | str, unit: str, *, round_up: bool = False) -> int:
    """The amount as a whole number of `unit`. An int is already one.

    An amount that is finer than the unit is refused, unless it is to be rounded up.
    """
    if isinstance(amount, int) and not isinstance(amount, bool):
        units = Fraction(amount)
    else:
        written = _split(amount)
        value = _value(amount, written.number, unit) * written.multiple
        units = value * _units_in_one(amount, written, unit)
    if round_up:
        units = Fraction(math.ceil(units))
    if units.denominator != 1:
        raise AmountError(
            f"{amount!r} is finer than this budget counts. "
            f"Round it to a multiple of {format_amount(1, unit)}."
        )
    if not 0 <= units <= MAX_AMOUNT:
        raise AmountError(f"An amount must be from 0 to {format_amount(MAX_AMOUNT, unit)}.")
    return int(units)


def infer_unit(text: str) -> str:
    """The unit for a new budget with this limit: money in millionths, or the name as written."""
    unit = unit_named(text)
    if example := example_for_vague(unit):
        raise AmountError(
            f"{_vague(text, unit, example)} To count whole {unit} that are not money, "
            "give that as the unit too."
        )
    return unit


def unit_named(text: str) -> str:
    """The unit that an amount names. A word such as "pounds" is taken for a counted thing."""
    labels = _split(text).labels
    if not labels:
        raise AmountError(f"{text!r} has no unit. Write it like '12.50 USD' or '500 tokens'.")
    label = min(labels, key=lambda each: len(currencies_named(each)))
    currencies = currencies_named(label)
    if len(currencies) > 1:
        raise AmountError(
            f"{text!r} is ambiguous: {label} could be {', '.join(currencies)}. "
            f"Write the currency's code, such as {currencies[0]}."
        )
    if "/" in label:
        return label.upper()
    if currencies:
        return f"{currencies[0]}/{MONEY_SCALE}"
    if label.isupper() and len(label) == 3:
        raise AmountError(
            f"{label} is not an ISO 4217 currency. Correct it, or write {label.lower()} "
            "to count whole things of that name."
        )
    return label.lower()


def likely_unit(amount: int | str) -> str | None:
    """The unit that a budget most likely has, if the amount says so and can be read in it."""
    if isinstance(amount, int) and not isinstance(amount, bool):
        return None
    _split(amount)
    try:
        unit = infer_unit(str(amount))
        parse_amount(amount, unit)
    except AmountError:
        return None
    return unit


def _split(text: object) -> _Written:
    if not isinstance(text, str):
        raise AmountError(
            f"An amount cannot be a {type(text).__name__}. Give an int in the budget's own "
            "unit, or text such as '12.50 USD'."
        )
    if len(text) > _LONGEST_TEXT:
        raise AmountError(f"An amount cannot be longer than {_LONGEST_TEXT} characters.")
    tidy = " ".join(text.split()).replace("\u2019", "'").replace("\uffe5", "¥")
    if re.match(r"[^0-9]*[-\u2212(][^0-9]*[0-9]", tidy):
        raise AmountError(f"{text!r} is negative, and an amount cannot be.")
    match = _TEXT.fullmatch(tidy)
    # Without the gap, "5x" and "1e3" would count things named "x" and "e3".
    if not match or (match["after"] and not match["gap"] and not currencies_named(match["after"])):
        raise _unreadable(text)
    labels = [label for label in match.group("before", "after") if label]
    return _Written(match["number"], _MULTIPLES.get((match["multiple"] or "").lower(), 1), labels)


def _unreadable(text: object) -> AmountError:
    return AmountError(f"Cannot read {text!r} as an amount. Write '12.50 USD' or '500 tokens'.")


def _vague(text: object, label: str, code: str) -> str:
    return (
        f"{text!r} is ambiguous: {label} does not name one currency. "
        f"Write the amount with a currency's code, such as '12.50 {code}'."
    )


def _value(text: object, number: str, unit: str) -> Fraction:
    if either := THOUSANDS_OR_DECIMALS.fullmatch(number):
        whole, mark, rest = either.groups()
        if is_ambiguous(number, unit):
            decimals = rest[:2] if rest.endswith("0") else rest + "0"
            raise AmountError(
                f"{text!r} is ambiguous: {mark!r} could mark thousands or decimals. "
                f"Write {whole}{rest} or {whole}.{decimals}."
            )
        return Fraction(int(whole + rest), 1000 if mark == "." else 1)
    match = _NUMBER.fullmatch(number)
    if not match or (match["mark"] and match["mark"] in match.group("group", "lakh")):
        raise _unreadable(text)
    fraction = match["fraction"] or ""
    return Fraction(int(re.sub("[^0-9]", "", match["whole"]) + fraction), 10 ** len(fraction))


def _units_in_one(text: object, written: _Written, unit: str) -> Fraction:
    """How many of the budget's units one of the written unit makes."""
    code, scale = unit.partition("/")[0], scale_of(unit)
    if scale is None and code.isupper() and written.labels:
        raise AmountError(
            f"The minor unit of {code} is not known, so {text!r} cannot be converted. "
            "Give a bare number of minor units."
        )
    for label in written.labels:
        named = code.lower() in (label.lower(), label.lower() + "s")
        if not named and code not in currencies_named(label):
            if scale is not None and example_for_vague(label):
                raise AmountError(_vague(text, label, code))
            raise AmountError(f"{text!r} is not in {code}, which is what this budget counts.")
    if scale is None:
        return Fraction(1)
    if not written.labels and written.number.strip("0.,"):
        raise AmountError(
            f"{text!r} has no currency, and this budget counts in steps of "
            f"{format_amount(1, unit)}. Write '{text} {code}' for that many {code}."
        )
    places = {int(label.partition("/")[2] or 0) for label in written.labels}
    if len(places) > 1:
        raise _unreadable(text)
    return Fraction(10**scale, 10 ** max(places, default=0))
