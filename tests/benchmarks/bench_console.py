"""How long the console takes to show a budget, in Chromium, as the budget and the tree grow."""

from statistics import median

from earmark import Client, Limit
from earmark.local import Stack
from tests.benchmarks import filling
from tests.console import chromium
from tests.console.tab import DESKTOP, Tab

ENTRIES, HOLDS, BUDGETS, MEMBERS = 100_000, 10_000, 1_000, 50_000
ROUNDS = 7
TARGET = 1.25
# Milliseconds from the start of the navigation to the frame after the last panel is drawn.
STOPWATCH = """window.shown = new Promise((resolve) => new MutationObserver(() => {
    if (document.querySelector(".workspace") && !document.querySelector("[aria-busy=true]"))
        requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
}).observe(document, { subtree: true, attributes: true }))"""


def fill(stack):
    with stack.stream_losing_records():
        filling.add_budget(stack.store, "new", holds=50, changes=200)
        filling.add_budget(stack.store, "old", holds=HOLDS, changes=ENTRIES - HOLDS - 1)
        filling.add_budgets(stack.store, "team", BUDGETS - 4)
        filling.add_budget(stack.store, "capped", holds=50, changes=200)
        with Client(stack.url, stack.admin_key) as admin:
            limits = [Limit(f"cap-{n}", 1, per="customer" if n % 2 else None) for n in range(8)]
            admin.change_budget("capped", limits=limits)
            admin.set_member_limits("capped", "cap-1", dict.fromkeys(range(MEMBERS), 2))
        filling.add_approvals(stack.store, "asking", HOLDS)


def signed_in(browser, stack, scope, budget):
    with Client(stack.url, stack.admin_key) as admin:
        secret = admin.create_key("bench", "auditor", scope).secret
    page = browser.new_page(viewport=DESKTOP)
    page.add_init_script(STOPWATCH)
    Tab(page, stack.url).sign_in(secret, budget)
    return page


def load_ms(page):
    page.reload()
    return page.evaluate("shown")


def main():
    cases = {
        "251 entries, 50 holds": ("new", "new"),
        f"{ENTRIES:,} entries, {HOLDS:,} holds": ("old", "old"),
        f"251 entries, among {BUDGETS:,} budgets": ("*", "new"),
        f"8 limits, {MEMBERS:,} members": ("capped", "capped"),
        f"{HOLDS:,} await approval": ("asking", "asking"),
    }
    with Stack(sweep_seconds=None) as stack, chromium.launched() as browser:
        fill(stack)
        pages = [signed_in(browser, stack, *case) for case in cases.values()]
        rounds = [list(map(load_ms, pages)) for _ in range(ROUNDS)]
    medians = list(map(median, zip(*rounds, strict=True)))
    print(f"Until every panel is drawn, median of {ROUNDS} loads")
    for name, taken in zip(cases, medians, strict=True):
        print(f"{name:36}{taken:6.0f} ms{taken / medians[0]:7.2f} x")
    print(f"A long journal {'meets' if medians[1] <= TARGET * medians[0] else 'MISSES'} {TARGET} x")


if __name__ == "__main__":
    main()
