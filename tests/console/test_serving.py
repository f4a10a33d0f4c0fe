"""The page and its files over HTTP. None of this needs a browser."""

import re
from pathlib import Path

import httpx2
import pytest

PICTURE = Path(__file__).parents[2] / "docs" / "console.png"
TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


@pytest.fixture(scope="module")
def http(stack):
    with httpx2.Client(base_url=stack.url, trust_env=False, timeout=30) as client:
        yield client


@pytest.fixture(scope="module")
def files(http):
    paths = set(re.findall(r'(?:href|src)="([^"]*)"', http.get("/console").text))
    assert all(path.startswith("/console/") for path in paths)
    return {path: http.get(path) for path in paths}


@pytest.mark.parametrize("path", ["/console", "/console/"])
def test_the_page_needs_no_key_and_comes_under_a_strict_policy(http, path):
    page = http.get(path)

    assert page.status_code == 200
    assert page.headers["Content-Type"] == "text/html; charset=utf-8"
    assert page.headers["Cache-Control"] == "no-store"
    assert page.headers["Referrer-Policy"] == "no-referrer"
    policy = dict(
        part.split(" ", 1) for part in page.headers["Content-Security-Policy"].split("; ")
    )
    assert policy.pop("require-trusted-types-for") == "'script'"
    assert set(policy.values()) == {"'none'", "'self'"}
    assert {name for name, sources in policy.items() if sources == "'none'"} == {
        "default-src",
        "base-uri",
        "form-action",
        "frame-ancestors",
        "trusted-types",
    }


def test_every_file_is_served_with_its_type_and_may_be_kept(files):
    assert {path.rpartition(".")[2] for path in files} == set(TYPES)
    for path, answer in files.items():
        assert answer.status_code == 200
        assert answer.headers["Content-Type"].startswith(TYPES[path.rpartition(".")[2]])
        assert answer.headers["X-Content-Type-Options"] == "nosniff"
        assert "immutable" in answer.headers["Cache-Control"]


def test_the_page_names_every_module_so_that_they_load_side_by_side(files):
    imported = {name for file in files.values() for name in re.findall('from "(.+)";', file.text)}

    assert "./api.js" in imported
    assert imported <= {f"./{path.rpartition('/')[2]}" for path in files}


def test_nothing_else_is_served(http, files):
    base = next(iter(files)).rpartition("/")[0]

    for path in (f"{base}/index.html", f"{base}/..%2Fconsole.py", "/console/older/main.js"):
        answer = http.get(path)
        assert (answer.status_code, answer.headers["Cache-Control"]) == (404, "no-store")


def test_the_console_is_no_part_of_the_api_description(http):
    assert not [path for path in http.get("/openapi.json").json()["paths"] if "console" in path]


def test_the_picture_in_the_docs_is_small():
    assert PICTURE.stat().st_size < 200_000
