"""docs/cli.md says what the command does."""

import os
import re
import subprocess
import sysconfig

import click

from earmark.cli.failures import Exit
from earmark.cli.main import COMMANDS, main
from tests.cli.walking import every_command
from tests.client.pages import Page, quoted
from tests.client.scene import unique

PAGE = Page("cli.md")


def without_layout(text):
    return re.sub(r" +", " ", re.sub(r"\b([0-9]+m )?[0-9]+s\b", "AGE", text))


def test_the_examples_run_in_a_shell(stack):
    budget = unique("research")
    ran = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", "".join(PAGE.blocks("sh")).replace("research", budget)],
        env=os.environ
        | {
            "EARMARK_URL": stack.url,
            "EARMARK_KEY": stack.admin_key,
            "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"],
        },
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )

    assert ran.returncode == 0, ran.stderr
    printed = without_layout(ran.stdout.replace(budget, "research")).splitlines()
    (shown,) = PAGE.blocks("text")
    assert set(without_layout(shown).splitlines()) <= set(printed)
    assert "occurred 1.80 USD, on invoice 17" in ran.stdout


def test_the_table_of_commands_agrees_with_help():
    rules = " ".join(row[0] for row in PAGE.table("Option"))
    here = {name.strip("`"): rest for name, *rest in PAGE.table("Command")}
    elsewhere = {name for row in PAGE.table("Commands") for name in quoted(row[0])}
    commands = {n: c for n, c in every_command(main).items() if n.split()[0] not in elsewhere}

    assert set(here) == set(commands)
    assert elsewhere <= set(COMMANDS)
    for name, (arguments, options) in here.items():
        usage, _, rest = commands[name].get_help(click.Context(commands[name])).partition("\n\n")
        in_help = set(re.findall(r"^  (?:-\w, )?(--[a-z-]+)", rest.split("Options:")[1], re.M))
        assert " ".join(usage.split("[OPTIONS]")[1].split()) == arguments.strip("`"), name
        assert "--json" in in_help, name
        assert in_help - {"--help", "--json", "--url"} == set(
            quoted(options.replace("rules", rules))
        )


def test_every_exit_code_is_listed():
    listed = {int(code): name for code, name, _ in PAGE.table("Exit code")}

    assert listed == {code: code.name.lower().replace("_", " ") for code in Exit}
