import uuid
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from earmark import Client
from tests.console import chromium
from tests.console.tab import DESKTOP, Tab

PATIENCE_MS = 30_000
# The page's timer runs only when a test calls `tick()`.
INSTRUMENTS = """
    addEventListener("securitypolicyviolation",
        (event) => console.error(`Violates ${event.effectiveDirective}`));
    window.setInterval = (tick) => (window.tick = tick);
"""


# Playwright keeps an event loop running in this thread, which would break other modules' tests.
@pytest.fixture(scope="module")
def page(stack):
    with chromium.launched() as browser:
        context = browser.new_context(viewport=DESKTOP, locale="en-GB", timezone_id="UTC")
        context.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)
        context.add_init_script(INSTRUMENTS)
        page = context.new_page()
        page.goto(f"{stack.url}/console")
        yield page


@pytest.fixture
def complaints(page, stack):
    """Script errors and violations of the page's policy. Any that are left fail the test."""
    heard = []

    def listen(message):
        # The browser logs every refusal of the API, which the page then shows.
        refusal = message.location["url"].startswith(f"{stack.url}/v1/")
        if message.type == "error" and not refusal:
            heard.append(message.text)

    page.on("console", listen)
    page.on("pageerror", lambda error: heard.append(str(error)))
    yield heard
    assert heard == []


@pytest.fixture
def tab(page, stack, complaints):
    """A tab at the sign-in form. Tests take turns with one, since a new one costs a process."""
    yield Tab(page, stack.url)
    page.unroute_all()
    page.set_viewport_size(DESKTOP)
    page.evaluate("sessionStorage.clear()")
    page.goto(f"{stack.url}/console")


@pytest.fixture(scope="module")
def admin(stack):
    with Client(stack.url, stack.admin_key) as client:
        yield client


@pytest.fixture
def budget(admin):
    return admin.create_budget(f"console-{uuid.uuid4().hex[:8]}", "500 GBP", unit="GBP").id


@pytest.fixture
def secret(admin, budget):
    """Issues a key for the test's budget: `secret("auditor")`."""
    return lambda role, name=None: admin.create_key(name or role, role, budget).secret


@pytest.fixture
def client(stack, secret):
    with ExitStack() as clients:
        yield lambda role, name=None: clients.enter_context(Client(stack.url, secret(role, name)))


@pytest.fixture
def hold(client, budget):
    """Asks as the agent "buyer": `hold("job-1", "120 GBP")`."""
    buyer = client("agent", "buyer")
    return lambda key, amount="120 GBP": buyer.authorize(
        budget, amount, action="call", resource="tool:search", operation_key=key
    )
