"""Finds the Chromium or Chrome that is installed, and starts it so that it calls nobody."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

SETTING = "EARMARK_TEST_BROWSER"
MISSING = f"No Chromium or Chrome is on PATH. Install one, or name it in {SETTING}."
_NAMES = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
)
_FLAGS = (
    "--disable-gpu",
    "--disable-lcd-text",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


def find():
    """The browser's path, or None. A setting that names no program is an error."""
    if named := os.environ.get(SETTING):
        if path := shutil.which(named):
            return path
        raise FileNotFoundError(f"{SETTING} is {named!r}, which is not a program.")
    return next(filter(None, map(shutil.which, _NAMES)), None)


@contextmanager
def launched():
    if (path := find()) is None:
        raise FileNotFoundError(MISSING)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_FLAGS)
        yield browser
        browser.close()
