"""Reads the manual's pages, so that tests can run and check them."""

import os
import re
import subprocess
import sysconfig
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


class Page:
    def __init__(self, name):
        self.text = (DOCS / name).read_text(encoding="utf-8")

    def blocks(self, language):
        return re.findall(rf"^```{language}\n(.*?)^```", self.text, re.DOTALL | re.MULTILINE)

    def table(self, first_heading):
        """The rows of the table that starts with this heading."""
        rows = self.text.split(f"\n| {first_heading} |")[1].split("\n\n")[0].splitlines()[2:]
        return [[cell.strip() for cell in row.split("|")[1:-1]] for row in rows]


def in_a_shell(script, stack, budget, folder=None, **variables):
    """What an admin's examples print, with `budget` standing in for their "research"."""
    ran = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script.replace("research", budget)],
        cwd=folder,
        env={
            **os.environ,
            "EARMARK_URL": stack.url,
            "EARMARK_KEY": stack.admin_key,
            "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"],
            "no_proxy": "127.0.0.1",
            **variables,
        },
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout.replace(budget, "research")


def quoted(text):
    return re.findall("`([^`]+)`", text)
