"""Reads the manual's pages, so that tests can run and check them."""

import re
from pathlib import Path


class Page:
    def __init__(self, name):
        self.text = (Path(__file__).parents[2] / "docs" / name).read_text(encoding="utf-8")

    def blocks(self, language):
        return re.findall(rf"^```{language}\n(.*?)^```", self.text, re.DOTALL | re.MULTILINE)

    def table(self, first_heading):
        """The rows of the table that starts with this heading."""
        rows = self.text.split(f"\n| {first_heading} |")[1].split("\n\n")[0].splitlines()[2:]
        return [[cell.strip() for cell in row.split("|")[1:-1]] for row in rows]


def quoted(text):
    return re.findall("`([^`]+)`", text)
