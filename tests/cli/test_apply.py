"""`earmark apply` does what its file says, or nothing."""

import pytest

from tests.client.network import Fault
from tests.client.scene import CALL, unique
from tests.pages import Page, in_a_shell

PAGE = Page("apply.md")
(COMPANY,) = PAGE.blocks("yaml")
# A fault in what follows it must keep this budget from being made.
FIRST = "budgets:\n  research-first: {limit: 1 USD}\n"


@pytest.fixture
def name():
    return unique("b")


@pytest.fixture
def apply(earmark, tmp_path, name):
    """Applies a file, in which "research" stands for a budget of this test's own."""

    def run(text, options="", encoding="utf-8", **how):
        (path := tmp_path / "budgets.yaml").write_bytes(
            text.replace("research", name).encode(encoding)
        )
        result = earmark(f"apply {path} {options}", **how)
        result.rows = [line.replace(name, "research") for line in result.lines[1:]]
        return result

    return run


def own_limits(people, name):
    listed = people.admin.member_limits(name, "customer-daily")
    return {each.member: each.own_limit for each in listed}


def edited(*replacements):
    text = COMPANY
    for old, new in replacements:
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return text


def test_the_pages_example_runs_in_a_shell(stack, tmp_path, name):
    (tmp_path / "budgets.yaml").write_text(COMPANY.replace("research", name))

    printed = in_a_shell("".join(PAGE.blocks("sh")), stack, name, tmp_path)

    assert printed.split() == PAGE.blocks("text")[0].split() * 2


def test_a_dry_run_and_a_second_run_write_nothing(apply, network, people, name):
    planned = apply(COMPANY, "--dry-run --json", who="auditor", url=network.url).json
    assert apply(COMPANY, "--json").json == planned | {"dryRun": False}

    assert apply(COMPANY, url=network.url).stdout == ""

    assert {seen.method for seen in network.seen} == {"GET"}
    assert own_limits(people, name) == {"acme": 200_000_000, "globex": 0}


def test_changes_are_said_and_keep_what_was_spent(apply, people, name):
    apply(COMPANY)
    people.agent.authorize(name, "3 USD", labels={"customer": "acme"}, **CALL)
    changed = edited(
        ("max_amount: $5", "allow: [tool:*]\n    alert_at: [90%, 50%]"),
        ("4000 USD", "$5k\n    expires_at: 2099-01-31 09:00:00.1239+09:00"),
        ("$50\n", "60 usd\n"),
        ("acme: $200", "initech: 0.10 USD"),
    ).partition("      loops")[0]

    assert apply(changed).rows == [
        "change research - - limit 4,000.00 USD -> 5,000.00 USD",
        "change research - - max_amount 5.00 USD -> not set",
        "change research - - allowed_resources not set -> [tool:*]",
        "change research - - expires_at not set -> 2099-01-31T00:00:00Z",
        "change research - - alert_at 80%, 100% -> 50%, 90%",
        "change research customer-daily - limit 50.00 USD -> 60.00 USD",
        "remove research loops - 20 calls per request every minute (Europe/London) (watching only) "
        "stops applying, and its totals and members' own limits are lost",
        "change research customer-daily initech default -> 0.10 USD",
        "change research customer-daily acme 200.00 USD -> default",
    ]
    assert apply(changed).rows == []
    acme = people.admin.balance(name, "customer-daily", "acme")
    assert (acme.limit, acme.reserved) == (60_000_000, 3_000_000)


def test_it_freezes_but_lifts_no_freeze_and_no_block(apply, people, name):
    apply(edited(("max_amount", "status: frozen\n    max_amount")))
    people.admin.set_member_limit(name, "customer-daily", "abuser", 0)

    again = apply(edited(("max_amount", "status: active\n    max_amount"), ("4000", "4500")))

    assert "stays frozen" in again.stderr
    assert "'abuser' stays blocked" in again.stderr
    assert people.admin.budget(name).status == "frozen"
    apply(edited(("globex: 0", "abuser: default")))
    assert own_limits(people, name) == {"acme": 200_000_000, "globex": 0}


def test_members_are_left_alone_unless_the_file_lists_them(apply, people, name):
    apply(COMPANY)
    listed = "members:\n          acme: $200\n          globex: 0"

    assert "own limits of 2 stay" in apply(edited((listed, ""))).stderr
    apply(edited((listed, "members: {}")))

    assert own_limits(people, name) == {"globex": 0}


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("4000 USD", "4000 USD\n    unit: USD", 5, "`unit` of budget"),
        ("4000 USD", "4000 EUR", 4, "not in USD"),
        ("monthly", "weekly", 5, "It is every month (Europe/London)"),
        ("period: daily", "period: daily\n        tz: utc", 11, "`period` of limit"),
        ("per: customer", "per: team", 12, "`per` of limit"),
        ("20 calls", "$20", 16, "`counts` of limit"),
        ("customer-daily", "daily", 9, "'customer-daily' renamed"),
    ],
)
def test_what_is_fixed_or_would_reset_spend_is_found_first(apply, network, old, new, line, cause):
    apply(COMPANY)
    changed = edited((old, new), ("budgets:\n", FIRST))

    (fault,) = apply(changed, "--json", exits=2, url=network.url).json["errors"]

    assert (fault["line"], cause in fault["detail"]) == (line, True), fault
    assert {seen.method for seen in network.seen} == {"GET"}


def test_a_closed_budget_is_a_fault_only_if_it_would_change(apply, people, name):
    apply(COMPANY)
    people.admin.close_budget(name)

    assert "is closed" in apply(COMPANY).stderr
    for change in [("$200", "$300"), ("4000", "5000")]:
        assert "line 2: Budget" in apply(edited(change), exits=2).stderr
    apply(edited(("max_amount", "status: frozen\n    max_amount")))
    assert people.admin.budget(name).frozen


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (COMPANY.replace("\n", " \r\n"), "utf-8-sig"),
        (COMPANY, "utf-16"),
        ("---\n" + COMPANY.replace(": ", ":\t") + "---\n", "utf-8"),
        (
            edited(
                ("monthly", "1 Month"),
                ("time_zone: Europe/London", "Time-Zone: europe/london"),
                ("4000 USD", "'USD 4,000.00'"),
                ("period: daily", "every: per day"),
            ),
            "utf-8",
        ),
        (
            """
            x-london: &london {every: minute, timeZone: Europe/London}
            budgets:
              - id: research
                limit: 4k USD
                period: {<<: *london, every: month}
                maxAmount: 5 USD
                expiresAt: null
                limits:
                  - {name: customer-daily, limit: $50, period: day, per: customer}
                  - {name: loops, limit: 20, counts: calls, period: *london, per: request,
                     mode: watch}
            """,
            "utf-8",
        ),
    ],
    ids=["bom and crlf", "utf-16", "tabs and dashes", "other words", "the api's shape"],
)
def test_the_same_file_written_another_way_changes_nothing(apply, text, encoding):
    apply(COMPANY)

    assert apply(text, encoding=encoding).rows == []


def test_names_and_numbers_are_what_was_written(apply, people, name):
    members = ["no", "007", "1e3", "1.10", "2030-01-31", "null", "1:30", "Zoë & co/+1"]
    lines = "\n          ".join(f"{member}: 010.1 USD" for member in members)
    text = edited(("acme: $200\n          globex: 0", lines))

    apply(text)

    assert own_limits(people, name) == dict.fromkeys(members, 10_100_000)
    assert apply(text).rows == []


BOMB = "".join(f"\n    x-{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]" for n in range(9))
LIMIT = "limit: 5 USD\n    limits:\n      a: "
FAULTS = [
    ("limit: 5 USD\n    limit: 6 USD", 5, "on line 4 too"),
    ("limit: 5 USD\n    period: day\n    every: week", 6, "on line 5 too"),
    ("limit: 5 USD\n\tperiod: day", 5, "Indent with spaces"),
    ("limit: 5 USD\n   period: day", 5, "not valid YAML"),
    ("limit: 5 USD\n    perod: day", 5, "Did you mean `period`"),
    ("limit: 5 USD\n    max_amount:", 5, "has no value"),
    ("limit: 5 USD\n    max_amount: 0.5", 5, "no currency"),
    ("limit: 5 USD\n    expires_at: 2099-01-31", 5, "no time zone"),
    ("limit: 5 USD\n    period: 30d", 5, "not a period"),
    ("limit: 5 USD\n    time_zone: Asia/Tokyo", 5, "needs a `period`"),
    ("limit: 5 USD\n    status: closed", 5, "never closes"),
    ("limit: 5 USD\n    allow: a, b", 5, "Write a list"),
    ("limit: 5 USD\n    allow: [a*b]", 5, "one * at its end"),
    ("limit: 5 USD\n    alert_at: [0.8]", 5, "whole percentages"),
    ("limit: 5 USD\n    x-0: &a0 [0]" + BOMB, 11, "1,000,000 values"),
    ("limit: 5 USD\n    x-self: &self [*self]", 5, "No &self"),
    ("limit: 5 USD\n---\nbudgets: {}", 6, "second document"),
    ("limit: 5 USD\n  Big.one: {limit: 5 USD}", 5, "lower-case"),
    ("limit:\u00a05 USD\n    period: day", 4, "no-break space"),
    ("limit: 1e3 tokens", 4, "Cannot read"),
    ("limit: $5", 4, "could be USD, CAD"),
    ("limit: !!float 5", 4, "Tags are not read"),
    ("limit: " + "[" * 30 + "]" * 30, 4, "20 levels"),
    ("period: day", 3, "needs `limit`"),
    (LIMIT + "{limit: $1, per: day}", 6, "give that as the period"),
    (LIMIT + "{limit: $1, per: customer id}", 6, "not a name"),
    (LIMIT + "{limit: $1, mode: no}", 6, "enforce or watch"),
    (LIMIT + "{limit: $1, members: {a: $2}}", 6, "needs `per`"),
    (LIMIT + "{limit: $1, per: c, members: {a: }}", 6, "Give 'a' an amount"),
    (LIMIT + "{limit: $1, per: c, members: {" + "a" * 257 + ": $2}}", 6, "256 characters"),
    (LIMIT + "&a {limit: $1}" + "".join(f"\n      b{n}: *a" for n in range(8)), 5, "at most 8"),
]


@pytest.mark.parametrize(("fields", "line", "cause"), FAULTS, ids=[each[2] for each in FAULTS])
def test_a_fault_names_its_line_and_nothing_changes(apply, network, fields, line, cause):
    refused = apply(f"{FIRST}  research:\n    {fields}\n", exits=2, url=network.url)

    assert f"budgets.yaml, line {line}: " in refused.stderr
    assert cause in refused.stderr
    assert {seen.method for seen in network.seen} <= {"GET"}


def test_an_empty_or_undecodable_file_is_a_fault(apply):
    assert "`budgets:`" in apply("", exits=2).stderr
    pounds = apply("budgets:\n  research: {limit: £5}", encoding="cp1252", exits=2)
    assert "line 2: This is not text" in pounds.stderr


def test_one_run_reports_many_faults(apply):
    text = edited(("$200", "lots"), ("globex: 0", "globex: -1"), ("watch", "warn"))

    assert [fault["line"] for fault in apply(text, "--json", exits=2).json["errors"]] == [
        13,
        14,
        19,
    ]


def test_a_change_made_during_a_run_is_not_undone(apply, network, people, name):
    def meanwhile(seen):
        if seen.method == "PATCH":
            people.admin.change_budget(name, limit="1 USD")

    apply(COMPANY)
    network.before = meanwhile

    apply(edited(("4000", "5000")), exits=8, url=network.url)

    assert people.admin.budget(name).limit == 1_000_000


@pytest.mark.usefixtures("no_waits")
def test_a_run_that_stops_part_way_is_finished_by_the_next(apply, network):
    network.before = lambda seen: Fault(False, 503) if seen.path.endswith("/members") else None

    assert "Made 3 of 5 changes" in apply(COMPANY, exits=4, url=network.url).stderr

    assert [row.split()[3] for row in apply(COMPANY).rows] == ["acme", "globex"]
