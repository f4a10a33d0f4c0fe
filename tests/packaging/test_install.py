"""Earmark as a user installs it: outside the checkout, with one extra at a time."""

import pytest

from earmark import Client
from tests.packaging.conftest import run, succeed
from tests.pages import DOCS

LLM = "from earmark.integrations.llm import BudgetTransport as T; T(earmark.Client(), 'b')"
MCP = "from earmark.integrations.mcp import PaidTools as P; P(earmark.AsyncClient(), {})"
AWS = "import earmark.cli.stack.bootstrap, earmark.service.restoration, boto3"
GATEWAY = "import earmark.proxy.routes, earmark.pricing.prices as p; p.find_provider('aws')"


@pytest.fixture
def service(stack):
    return {"EARMARK_URL": stack.url, "EARMARK_KEY": stack.admin_key}


def test_with_no_extra_it_calls_guards_and_audits(install, wheel, stack, service, tmp_path):
    programs = install(wheel)
    with Client(stack.url, stack.admin_key) as admin:
        admin.create_budget("bare", "1 USD")

    def earmark(line):
        return succeed(programs / "earmark", *line.split(), cwd=tmp_path, **service)

    story = succeed(programs / "python", DOCS / "examples/paid_tool.py", cwd=tmp_path, **service)
    earmark("public-key --out key.pem")
    earmark("export bare --out journal.jsonl")

    assert "Runs: 1." in story
    assert "Sound" in earmark("audit journal.jsonl --public-key key.pem")
    assert "boto" not in succeed(programs / "pip", "list", cwd=tmp_path)
    for command, extra in (("demo", "local"), ("dev", "local"), ("bootstrap --stack s", "aws")):
        status, output = run(programs / "earmark", *command.split(), cwd=tmp_path)
        assert status != 0
        assert f"'.[{extra}]'" in output
        assert "Traceback" not in output


@pytest.mark.parametrize(
    ("extra", "code"), [("llm", LLM), ("mcp", MCP), ("aws", AWS), ("gateway", GATEWAY)]
)
def test_an_extra_works_alone(install, wheel, service, tmp_path, extra, code):
    python = install(f"{wheel}[{extra}]") / "python"

    printed = succeed(python, "-c", f"import earmark; {code}; print('ok')", cwd=tmp_path, **service)

    assert printed == "ok\n"


def test_from_a_wheel_the_demo_and_the_pytest_fixture_work(install, wheel, tmp_path):
    programs = install(f"{wheel}[local]", "pytest")
    (tmp_path / "test_mine.py").write_bytes((DOCS / "examples/test_my_agent.py").read_bytes())

    assert "2 of 2 failures were prevented" in succeed(programs / "earmark", "demo", cwd=tmp_path)
    assert "1 passed" in succeed(programs / "pytest", "test_mine.py", cwd=tmp_path)


@pytest.fixture(scope="module")
def repository(wheel):
    """The working tree as a git repository, so that what is not committed yet is tested too."""
    (source,) = wheel.parent.glob("*.tar.gz")
    succeed("tar", "xzf", source, cwd=wheel.parent)
    tree = wheel.parent / source.name.removesuffix(".tar.gz")
    author = ("-c", "user.name=Earmark", "-c", "user.email=earmark@example.invalid")
    for command in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "All"]):
        succeed("git", *command, cwd=tree)
    return tree


@pytest.mark.parametrize(("extras", "stories"), [("local", 2), ("local,gateway", 4)])
def test_from_a_git_url_the_demo_passes(install, repository, tmp_path, extras, stories):
    programs = install(f"earmark[{extras}] @ git+file://{repository}")

    printed = succeed(programs / "earmark", "demo", cwd=tmp_path)

    assert f"{stories} of {stories} failures were prevented" in printed
