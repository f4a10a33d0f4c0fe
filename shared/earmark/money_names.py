"""The signs and words that people write for money, in place of a currency's code."""

from earmark.units import exponents

_DOLLARS = ("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "TWD", "MXN", "ARS", "CLP", "COP")
_NAMES_OF_ONE = {
    "AFN": "afghani",
    "ALL": "lek",
    "AMD": "dram",
    "AOA": "kwanza",
    "AUD": "a$",
    "BDT": "taka",
    "BOB": "boliviano",
    "BRL": "r$ real reais",
    "BTN": "ngultrum",
    "BWP": "pula",
    "CAD": "ca$",
    "CNY": "yuan renminbi rmb",
    "CVE": "escudo",
    "CZK": "koruna korun koruny",
    "ERN": "nakfa",
    "ETB": "birr",
    "EUR": "€ euro",
    "GBP": "£ sterling quid",
    "GEL": "lari",
    "GHS": "cedi",
    "GMD": "dalasi",
    "GTQ": "quetzal quetzales",
    "HKD": "hk$",
    "HNL": "lempira",
    "HTG": "gourde",
    "HUF": "forint",
    "IDR": "rupiah",
    "ILS": "₪ shekel nis sheqel",
    "INR": "₹",
    "JPY": "yen",
    "KHR": "riel",
    "KRW": "₩ won",
    "KZT": "tenge",
    "LAK": "kip",
    "LSL": "loti maloti",
    "MGA": "ariary",
    "MKD": "denar denari",
    "MMK": "kyat",
    "MNT": "tugrik",
    "MOP": "pataca",
    "MRU": "ouguiya",
    "MVR": "rufiyaa",
    "MYR": "ringgit",
    "MZN": "metical meticais",
    "NGN": "₦ naira",
    "NIO": "cordoba",
    "NZD": "nz$",
    "PAB": "balboa",
    "PGK": "kina",
    "PLN": "zloty zlotych",
    "PYG": "guarani guaranies",
    "SLE": "leone",
    "STN": "dobra",
    "SZL": "lilangeni emalangeni",
    "THB": "baht",
    "TJS": "somoni",
    "TOP": "paanga",
    "TRY": "₺ lira",
    "UAH": "₴ hryvnia",
    "USD": "us$",
    "VND": "dong",
    "VUV": "vatu",
    "WST": "tala",
    "ZAR": "rand",
}
_CURRENCIES = {
    "$": _DOLLARS,
    "dollar": _DOLLARS[:7],
    "¥": ("JPY", "CNY"),
    **{name: (code,) for code, names in _NAMES_OF_ONE.items() for name in names.split()},
}
# Each is the name of several currencies, or of a part of one. The code is only an example.
_VAGUE = {
    name: example
    for example, names in {
        "AED": "dirham",
        "AZN": "manat",
        "BAM": "mark",
        "CHF": "franc franken centime rappen",
        "CRC": "colon colones",
        "EUR": "eurocent",
        "GBP": "pound pence penny pennies",
        "INR": "rupee rs paisa paise",
        "KES": "shilling",
        "KGS": "som sum",
        "KWD": "dinar fils",
        "MXN": "peso centavo",
        "NOK": "krone kroner",
        "PEN": "sol soles",
        "RON": "leu lei",
        "RUB": "ruble rouble kopek kopeck",
        "SAR": "riyal rial",
        "SEK": "krona kronor kronur kr crown",
        "USD": "buck cent",
        "VES": "bolivar bolivares",
        "XCG": "guilder florin",
        "ZMW": "kwacha",
    }.items()
    for name in names.split()
}
MONEY_WORDS = sorted(name for name in (*_CURRENCIES, *_VAGUE) if name.isalpha())


def currencies_named(label: str) -> tuple[str, ...]:
    """The codes of the currencies that a code, a sign or a word can stand for."""
    code, name = label.partition("/")[0].upper(), label.lower()
    if "/" in label or code in exponents():
        return (code,)
    return _CURRENCIES.get(name) or _CURRENCIES.get(name.removesuffix("s"), ())


def example_for_vague(label: str) -> str | None:
    """A code to suggest, if this is a word such as "pesos" or "cents" that fixes no amount."""
    name = label.lower()
    return _VAGUE.get(name) or _VAGUE.get(name.removesuffix("s"))
