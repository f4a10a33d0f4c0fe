"""docs/client.md says what the client does."""

import inspect
import re

import pytest

import earmark
from earmark import AmountError, Client, EarmarkError, Retry, parse_amount
from tests.client.scene import unique
from tests.pages import Page, quoted

PAGE = Page("client.md")


def test_the_examples_run(stack, monkeypatch, capsys):
    monkeypatch.setenv("EARMARK_URL", stack.url)
    monkeypatch.setenv("EARMARK_KEY", stack.admin_key)
    names = {}

    exec("\n".join(PAGE.blocks("python")).replace("research", unique("research")), names)

    assert capsys.readouterr().out.startswith("over_limit 19690000 30000000 ")
    assert names["retry"] == Retry()


@pytest.mark.parametrize(("text", "unit", "result"), PAGE.table("Text"))
def test_amounts_are_read_as_the_table_says(text, unit, result):
    if result.startswith("refused"):
        with pytest.raises(AmountError):
            parse_amount(*quoted(text + unit))
    else:
        assert parse_amount(*quoted(text + unit)) == int(result)


def test_every_call_is_listed_with_its_real_parameters():
    listed = dict(re.findall(r"`(\w+)\((.*?)\)`", str(PAGE.table("Call"))))

    assert {name for name in dir(Client) if name[0] != "_"} - {"close", "url"} == set(listed)
    for name, parameters in listed.items():
        real = list(inspect.signature(getattr(Client, name)).parameters)[1:]
        written = re.findall(r"\w+=?", parameters)
        positional = [each for each in written if not each.endswith("=")]
        assert positional == real[: len(positional)], name
        assert {each.rstrip("=") for each in written} <= set(real), name


def test_every_error_is_listed():
    exported = [getattr(earmark, name) for name in earmark.__all__]
    errors = {e.__name__ for e in exported if inspect.isclass(e) and issubclass(e, EarmarkError)}

    assert {name for row in PAGE.table("Error") for name in quoted(row[0])} == errors - {
        "EarmarkError"
    }
