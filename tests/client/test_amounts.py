import re
from decimal import Decimal

import iso4217
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from earmark import AmountError, format_amount, parse_amount
from earmark.client.amounts import infer_unit
from earmark.definitions import MAX_AMOUNT

quick = settings(derandomize=True, max_examples=150, deadline=None, database=None)
UNITS = [
    "USD",
    "USD/6",
    "USD/0",
    "EUR/3",
    "EUR/18",
    "JPY",
    "JPY/6",
    "KWD",
    "BTC/8",
    "tokens",
    "try",
]


@pytest.mark.parametrize(
    ("text", "unit", "expected"),
    [
        ("12.50 USD", "USD", 1250),
        ("12.50 USD", "USD/6", 12_500_000),
        ("usd 12.5", "USD/6", 12_500_000),
        ("USD12.5", "USD", 1250),
        ("12.5usd", "USD", 1250),
        ("\t12.50\u00a0USD\r\n", "USD", 1250),
        ("£500", "GBP", 50_000),
        ("$.07", "USD", 7),
        ("$5", "CAD", 500),
        ("$5 USD", "USD", 500),
        ("US$ 5", "USD", 500),
        ("5 dollars", "USD", 500),
        ("1 euro", "EUR", 100),
        ("1,200.00 USD", "USD", 120_000),
        ("1,200,000 USD", "USD", 120_000_000),
        ("1.200,50 €", "EUR", 120_050),
        ("1\u202f200,50€", "EUR", 120_050),
        ("1 200 EUR", "EUR", 120_000),
        ("12,50 EUR", "EUR", 1250),
        ("0,125 EUR", "EUR/6", 125_000),
        ("CHF 1\u2019200.50", "CHF", 120_050),
        ("₹1,20,000", "INR", 12_000_000),
        ("¥1,200", "JPY", 1200),
        ("1.234 USD", "USD/6", 1_234_000),
        ("1.2340 KWD", "KWD", 1234),
        ("400 USD/6", "USD/6", 400),
        ("20000 USD/6", "USD", 2),
        ("999999999.999999 USD", "USD/6", MAX_AMOUNT - 1),
        ("500 tokens", "tokens", 500),
        ("1,200 Tokens", "tokens", 1200),
        ("1 token", "tokens", 1),
        ("500", "tokens", 500),
        ("3 try", "try", 3),
        ("0", "USD/6", 0),
        (400, "USD/6", 400),
    ],
)
def test_amounts_are_read_as_meant(text, unit, expected):
    assert parse_amount(text, unit) == expected


@pytest.mark.parametrize(
    ("text", "unit", "cause"),
    [
        ("1,200 EUR", "EUR", "ambiguous.*Write 1200 or 1.20"),
        ("1.234 EUR", "EUR/6", "ambiguous.*Write 1234 or 1.2340"),
        ("$1,200", "USD", "ambiguous"),
        ("1.000 tokens", "tokens", "ambiguous"),
        ("500", "USD/6", "no currency.*'500 USD'"),
        ("0.001 USD", "USD", "multiple of 0.01 USD"),
        ("1.5 tokens", "tokens", "finer"),
        ("5 EUR", "USD", "not in USD"),
        ("$5", "GBP", "not in GBP"),
        ("£5 USD", "USD", "not in USD"),
        ("5 USD", "tokens", "not in tokens"),
        ("5 ABC", "ABC", "minor unit of ABC is not known"),
        ("-5 USD", "USD", "negative"),
        ("$-5", "USD", "negative"),
        ("(5.00) USD", "USD", "negative"),
        ("5x USD", "USD", "Cannot read"),
        ("1e3", "tokens", "Cannot read"),
        ("1,20,0 USD", "USD", "Cannot read"),
        ("1,200,50 USD", "USD", "Cannot read"),
        ("10² USD", "USD", "Cannot read"),
        (". USD", "USD", "Cannot read"),
        ("", "USD", "Cannot read"),
        ("9" * 5000, "tokens", "longer than"),
        ("1000000000.000001 USD", "USD/6", "from 0 to 1,000,000,000.00 USD"),
        (-1, "USD", "from 0 to"),
        (0.4, "USD", "float"),
        (True, "USD", "bool"),
        (Decimal(5), "USD", "Decimal"),
    ],
)
def test_doubtful_amounts_are_refused_with_the_cause(text, unit, cause):
    with pytest.raises(AmountError, match=cause):
        parse_amount(text, unit)


@pytest.mark.parametrize(
    ("text", "unit"),
    [("usd 5", "USD/6"), ("£5", "GBP/6"), ("$5 CAD", "CAD/6"), ("5 Tokens", "tokens")],
)
def test_a_new_money_budget_counts_millionths(text, unit):
    assert infer_unit(text) == unit


@pytest.mark.parametrize(
    ("text", "cause"),
    [("$5", "USD, CAD"), ("¥5", "JPY, CNY"), ("5", "no unit"), ("5 UDS", "ISO"), ("5x", "read")],
)
def test_a_new_budgets_unit_is_never_guessed(text, cause):
    with pytest.raises(AmountError, match=cause):
        infer_unit(text)


@pytest.mark.parametrize(
    ("units", "unit", "text"),
    [
        (1_200_500_000, "USD/6", "1,200.50 USD"),
        (1, "USD/6", "0.000001 USD"),
        (1200, "JPY", "1,200 JPY"),
        (1_234_000, "EUR/6", "1.2340 EUR"),
        (-250, "GBP", "-2.50 GBP"),
        (1200, "tokens", "1,200 tokens"),
    ],
)
def test_formatting(units, unit, text):
    assert format_amount(units, unit) == text


@quick
@given(st.integers(0, 10**7) | st.integers(0, MAX_AMOUNT), st.sampled_from(UNITS))
def test_what_is_printed_can_be_typed_back(units, unit):
    assert parse_amount(format_amount(units, unit), unit) == units


@quick
@given(st.integers(0, 10**11), st.sampled_from([",.", ".,", " ,", "'.", "_."]))
def test_every_way_of_grouping_gives_the_same_amount(cents, marks):
    number = f"{Decimal(cents) / 100:,.2f}".translate(str.maketrans(",.", marks))

    assert parse_amount(f"{number} EUR", "EUR/6") == cents * 10_000


@quick
@given(st.text("0159.,' $£/-eUSD", max_size=12) | st.text(max_size=8), st.sampled_from(UNITS))
def test_any_text_gives_an_amount_or_an_amount_error(text, unit):
    try:
        outcome = parse_amount(text, unit)
    except AmountError as error:
        outcome = error

    assert isinstance(outcome, AmountError) or 0 <= outcome <= MAX_AMOUNT


@pytest.mark.parametrize(
    ("text", "unit", "units"),
    [
        ("10k tokens", "tokens", 10_000),
        ("1.5M tokens", "tokens", 1_500_000),
        ("2 million tokens", "tokens", 2_000_000),
        ("$2.5K", "USD", 250_000),
        ("5MXN", "MXN", 500),
    ],
)
def test_thousands_and_millions_can_be_written_short(text, unit, units):
    assert parse_amount(text, unit) == units


@pytest.mark.parametrize(
    ("word", "code"),
    [("yen", "JPY"), ("Yuan", "CNY"), ("RMB", "CNY"), ("won", "KRW"), ("shekels", "ILS")],
)
def test_the_name_of_one_currency_is_money(word, code):
    assert infer_unit(f"500 {word}") == f"{code}/6"
    assert parse_amount(f"500 {word}", f"{code}/6") == 500_000_000


@pytest.mark.parametrize(
    "word", ["pounds", "Rupees", "cents", "pesos", "francs", "kronor", "pence", "bucks", "cent"]
)
def test_a_word_that_several_currencies_share_is_refused(word):
    with pytest.raises(AmountError, match=r"does not name one currency.*as the unit too"):
        infer_unit(f"500 {word}")
    with pytest.raises(AmountError, match=r"does not name one currency.*12\.50 GBP"):
        parse_amount(f"500 {word}", "GBP/6")


def test_no_currencys_name_silently_makes_a_counting_unit():
    def is_counted(word):
        try:
            return infer_unit(f"500 {word}") == word
        except AmountError:
            return False

    def words(name):
        return re.findall("[a-z]+", name.lower().replace("\u2019", "").replace("í", "i"))

    counted = [
        currency.code
        for currency in iso4217.Currency
        if currency.exponent is not None and all(map(is_counted, words(currency.currency_name)))
    ]

    # Four units of account, and one whose name is that of a metal.
    assert sorted(counted) == ["BOV", "CLF", "MXV", "UYW", "ZWG"]
