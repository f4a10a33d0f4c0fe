"""The manual's examples run, its links lead somewhere, and its tables agree with the code."""

import re
import sys

import pytest

from earmark import Client
from earmark.api import problems
from earmark.audit.findings import FindingCode
from earmark.definitions import Code, Role
from earmark.ledger.outcomes import Refusal
from earmark.wire.catalog import ENDPOINTS
from tests.client.scene import CALL, unique
from tests.pages import DOCS, Page, in_a_shell, quoted

PAGES = ["../README.md", *sorted(path.name for path in DOCS.glob("*.md"))]
README, API = Page("../README.md"), Page("api.md")


@pytest.fixture
def research(stack):
    """A budget with the open hold `job-7`, to stand for the one in the examples."""
    with Client(stack.url, stack.admin_key) as admin:
        name = admin.create_budget(unique("research"), "5 USD").id
        key = admin.create_key("scout", "agent", name)
    with Client(stack.url, key.secret) as agent:
        agent.authorize(name, "0.40 USD", operation_key="job-7", **CALL)
    return name, key.id


def test_the_readmes_programs_work_and_leave_the_other_pages_their_budget(stack):
    script = "".join(f"{sys.executable} <<'END'\n{each}END\n" for each in README.blocks("python"))

    printed = in_a_shell(script + Page("cli.md").blocks("sh")[0], stack, unique("research"))

    assert printed.startswith("acme is over customer-day\nThree results for tides\n")


@pytest.mark.parametrize("name", ["../README.md", "cli.md", "client.md", "local.md"])
def test_the_pages_that_people_start_from_say_to_activate_the_environment(name):
    assert ". .venv/bin/activate" in Page(name).text


@pytest.mark.needs("curl")
def test_the_apis_example_works(stack):
    printed = in_a_shell("".join(API.blocks("sh")), stack, unique("research"))

    assert '"decision":"permit"' in printed
    assert '"evidence":{"invoice":17}' in printed


def test_the_audits_examples_work(stack, research, tmp_path):
    printed = in_a_shell("".join(Page("auditing.md").blocks("sh")), stack, research[0], tmp_path)

    assert printed.count("Sound: no findings.") == 3


def test_the_operators_examples_work(stack, research):
    name, key_id = research

    # The block for restoring is indented, and so left out: tests/deploy covers that command.
    in_a_shell("".join(Page("operating.md").blocks("sh")), stack, name, OLD_KEY_ID=key_id)

    with Client(stack.url, stack.admin_key) as admin:
        assert admin.budget(name).consumed == 310_000
        assert key_id not in [key.id for key in admin.keys()]  # noqa: SIM118


def anchors(path):
    headings = re.findall("^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", Page(name).text):
        path = (DOCS / name).parent / target if target else DOCS / name
        assert path.is_file(), target
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"


def test_the_readme_names_every_page():
    assert set(re.findall(r"docs/(\w+\.md)", README.text)) == set(PAGES[1:])


def test_every_make_target_that_is_named_exists():
    text = "".join(Page(name).text for name in PAGES)
    targets = re.findall(r"^([a-z-]+):", (DOCS.parent / "Makefile").read_text(), re.MULTILINE)

    assert {"demo", "test"} <= set(re.findall(r"(?m)(?:^|`)make ([a-z-]+)", text)) <= set(targets)


def test_every_call_is_listed_with_its_roles():
    def in_full(call):
        call = call.replace(" OP", " B/operations/{operation_key}")
        return call.replace(" B", " /v1/budgets/{budget_id}")

    named = {(): "no key", tuple(Role): "any"}

    assert {in_full(call.strip("`")): roles for call, roles, *_ in API.table("Call")} == {
        f"{each.method} {each.path}": named.get(each.roles, ", ".join(each.roles))
        for each in ENDPOINTS
    }


def test_every_error_is_listed_with_its_status():
    assert {code.strip("`"): int(status) for code, status, _ in API.table("Code")} == {
        code: problems.problem(Refusal(code, "")).status for code in Code
    }


def test_every_finding_is_listed():
    listed = {code for row in Page("auditing.md").table("Code") for code in quoted(row[0])}

    assert listed == set(FindingCode)


def test_every_parameter_and_alarm_is_listed(template):
    resources = template.document["Resources"]
    alarms = {name for name in resources if resources[name]["Type"] == "AWS::CloudWatch::Alarm"}

    for page, heading, names in (
        ("deploying.md", "Parameter", set(template.document["Parameters"])),
        ("operating.md", "Alarm", alarms),
    ):
        assert {row[0].strip("`") for row in Page(page).table(heading)} == names
