"""The page's amounts, checked in the browser against the Python client's."""

import json
from random import Random

import pytest
from iso4217 import Currency

from earmark import AmountError, format_amount, parse_amount
from earmark.definitions import MAX_AMOUNT, MAX_TOTAL

pytestmark = pytest.mark.needs("chromium")

UNITS = ["GBP", "JPY", "KWD", "USD/6", "USD/0", "EUR/3", "EUR/18", "JPY/6", "BTC/8", "tokens"]
CALL = """async ([name, cases]) => {
    const amounts = await import(document.querySelector("[href$='/amounts.js']").href);
    const { InputError } = await import(document.querySelector("[href$='/values.js']").href);
    return JSON.stringify(JSON.parse(cases).map((each) => {
        try {
            return amounts[name](...each);
        } catch (error) {
            if (error instanceof InputError) return error.message;
            throw error;
        }
    }));
}"""


@pytest.fixture(scope="module")
def in_page(page):
    """Calls a function of amounts.js on each case. A refusal gives its message."""
    return lambda name, cases: json.loads(page.evaluate(CALL, [name, json.dumps(cases)]))


def test_amounts_are_shown_as_the_client_shows_them_and_can_be_typed_back(in_page):
    codes = [currency.code for currency in Currency]
    units = [*UNITS, "ABC", "try", *codes, *(f"{code}/6" for code in codes)]
    numbers = [0, 1, 1200, 1234, 1_234_000, 1_200_500_000, MAX_AMOUNT - 1, MAX_TOTAL]
    cases = [(number, unit) for unit in units for number in numbers]

    shown = in_page("formatAmount", cases)

    assert shown == [format_amount(*case) for case in cases]
    typed = {(text, unit): n for text, (n, unit) in zip(shown, cases, strict=True) if n < MAX_TOTAL}
    assert in_page("parseAmount", list(typed)) == list(typed.values())


def test_a_word_for_money_never_makes_a_counting_unit(in_page):
    *refusals, money, things = in_page(
        "parseUnit", [[text] for text in ("yen", "Pounds", "cents", "dollars", "jpy", "Tokens")]
    )

    assert all(text.startswith("That is a word for money.") for text in refusals)
    assert (money, things) == ("JPY/6", "tokens")


def test_any_number_is_read_as_the_client_reads_it_or_refused_by_both(in_page):
    random = Random(7)
    texts = {"".join(random.choices("0011259..,,' _", k=random.randint(1, 9))) for _ in range(1500)}
    cases = [(text, unit) for text in sorted(texts) for unit in random.sample(UNITS, 3)]

    def by_the_client(text, unit):
        try:
            return parse_amount(f"{text} {unit.partition('/')[0]}", unit)
        except AmountError:
            return None

    read = [None if isinstance(each, str) else each for each in in_page("parseAmount", cases)]

    assert read == [by_the_client(*case) for case in cases]
    assert 300 < read.count(None) < len(cases) - 300


def test_amounts_as_people_type_them_are_read_as_meant(in_page):
    meant = {
        ("12.5", "GBP"): 1250,
        ("0.07", "USD/6"): 70_000,
        ("\t12.50\u00a0usd\r\n", "USD/6"): 12_500_000,
        ("USD12.5", "USD"): 1250,
        ("£1,200.00", "GBP"): 120_000,
        ("$.07", "USD"): 7,
        ("US$ 5", "USD"): 500,
        ("$5 CAD", "CAD"): 500,
        ("1.200,50 €", "EUR"): 120_050,
        ("1\u202f200,50", "EUR"): 120_050,
        ("CHF 1\u2019200.50", "CHF"): 120_050,
        ("₹1,20,000", "INR"): 12_000_000,
        ("\uffe51,200", "JPY"): 1200,
        ("1,200 Tokens", "tokens"): 1200,
        ("1 token", "tokens"): 1,
        ("999999999.999999", "USD/6"): MAX_AMOUNT - 1,
    }

    assert in_page("parseAmount", list(meant)) == list(meant.values())


def test_doubtful_amounts_are_refused_with_the_cause(in_page):
    causes = {
        ("1,200", "GBP"): "Write 1200 or 1.20.",
        ("1.234", "EUR/6"): "Write 1234 or 1.2340.",
        ("0.001", "GBP"): "multiple of 0.01 GBP",
        ("1.5", "JPY"): "multiple of 1 JPY",
        ("1.5", "tokens"): "multiple of 1 tokens",
        ("-5", "GBP"): "negative",
        ("(5.00)", "GBP"): "negative",
        ("5 EUR", "GBP"): "amount in GBP",
        ("$5", "GBP"): "amount in GBP",
        ("400 USD/6", "USD/6"): "Cannot read",
        ("5 ABC", "ABC"): "minor units of ABC",
        ("5k", "MMK"): "Cannot read",
        ("1e3", "tokens"): "Cannot read",
        ("0x10", "tokens"): "Cannot read",
        ("10²", "GBP"): "Cannot read",
        ("1000000000.000001", "USD/6"): "at most 1,000,000,000.00 USD",
        ("9" * 5000, "tokens"): "longer than",
    }

    for message, cause in zip(in_page("parseAmount", list(causes)), causes.values(), strict=True):
        assert cause in message
