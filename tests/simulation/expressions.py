"""DynamoDB's condition expressions. Syntax that is not known here is an error, never a pass."""

import operator
import re
from functools import cache

_COMPARISONS = {
    "=": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
# The AND of a BETWEEN joins no conditions.
_AND = re.compile(r" AND (?!:)")


def scalar(attribute):
    ((kind, value),) = attribute.items()
    return int(value) if kind == "N" else value


def holds(expression, item, values):
    """Whether `expression` is true of `item`, which is {} if there is none."""
    alternatives, placeholders = _parse(expression)
    if placeholders != values.keys():
        raise ValueError(f"{expression!r} does not use exactly {sorted(values)}")
    return any(all(test(item, values) for test in tests) for tests in alternatives)


@cache
def _parse(expression):
    alternatives = [[_test(t) for t in _AND.split(part)] for part in expression.split(" OR ")]
    return alternatives, set(re.findall(r":\w+", expression))


def _test(text):
    if found := re.fullmatch(r"attribute_(not_)?exists\((\w+)\)", text):
        return lambda item, values: (found[2] in item) != bool(found[1])
    if found := re.fullmatch(r"(\w+) (=|<=?|>=?) (:\w+)", text):
        return _comparison(*found.groups())
    if found := re.fullmatch(r"(\w+) BETWEEN (:\w+) AND (:\w+)", text):
        low, high = _comparison(found[1], ">=", found[2]), _comparison(found[1], "<=", found[3])
        return lambda item, values: low(item, values) and high(item, values)
    raise ValueError(f"The simulator does not know the condition {text!r}")


def _comparison(name, sign, placeholder):
    compare = _COMPARISONS[sign]

    def test(item, values):
        stored, given = item.get(name, {}), values[placeholder]
        return stored.keys() == given.keys() and compare(scalar(stored), scalar(given))

    return test
