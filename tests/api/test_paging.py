from hashlib import sha256

import pytest
import rfc8785

from tests.api.helpers import expect

KEYS = ["z", "y", "x", "w", "v", "u", "t"]


@pytest.fixture(scope="module")
def busy(new_budget):
    budget = new_budget()
    for key in KEYS:
        budget.authorize(key, 10)
    for key in ("y", "w", "u"):
        budget.observe(key, "occurred", 11)
    for name in ("a", "a-b", "b"):
        child = budget.child(name, 10)
    child.child("c", 1)
    budget.totals()
    return budget


@pytest.mark.parametrize("limit", [1, 2, 1000])
def test_every_list_gives_each_item_once_in_order_at_any_page_size(busy, limit):
    def listed(caller, path, member, **query):
        pages = list(caller.pages(path, limit=limit, **query))
        assert max(map(len, pages)) <= limit
        return [item[member] for page in pages for item in page]

    admin, operations, journal = busy.admin, f"{busy.path}/operations", f"{busy.path}/journal"
    assert listed(admin, operations, "operationKey") == ["z", "x", "v", "t", "a", "a-b", "b"]
    assert listed(admin, operations, "operationKey", state="flagged") == ["u", "w", "y"]
    assert listed(admin, journal, "stateRevision") == list(range(1, 15))
    assert listed(admin, journal, "stateRevision", order="desc") == list(range(14, 0, -1))
    ids = [busy.id + suffix for suffix in ("", ".a", ".a-b", ".b", ".b.c")]
    assert listed(busy.agent, "/v1/budgets", "id") == ids


def test_keys_and_all_budgets_are_paged_too(busy, admin):
    for path in ("/v1/keys", "/v1/budgets"):
        whole = [item["id"] for item in admin.all(path, limit=1000)]
        pages = list(admin.pages(path, limit=len(whole) // 2))

        assert len(pages) > 1
        assert [item["id"] for page in pages for item in page] == whole


@pytest.mark.parametrize("cursor", ["!", "0", "zzzz", "~~"])
def test_no_cursor_leads_out_of_a_keys_scope(busy, new_budget, cursor):
    new_budget()

    assert all(b["id"].startswith(busy.id) for b in busy.agent.all("/v1/budgets", cursor=cursor))


def test_a_scope_lists_no_budget_that_only_starts_like_it(busy, admin):
    agent = admin.issue("bot", ["agent"], f"{busy.id}.a")

    assert [budget["id"] for budget in agent.all("/v1/budgets")] == [f"{busy.id}.a"]


def test_a_cursor_past_the_journals_end_is_an_empty_page(busy):
    page = expect(200, busy.admin.get(f"{busy.path}/journal", cursor=15))

    assert page == {"items": [], "next": None}


def test_the_journal_is_a_chain_that_anyone_can_recompute(busy):
    previous = None
    for entry in busy.journal():
        claimed = entry.pop("digest")

        assert entry["previous"] == previous
        assert claimed == (previous := sha256(rfc8785.dumps(entry)).hexdigest())


@pytest.mark.parametrize("order", ["asc", "desc"])
def test_a_page_of_large_entries_is_cut_short_and_skips_nothing(new_budget, order):
    budget = new_budget(allowedResources=[f"{n:03}" + '"' * 253 for n in range(100)])
    for limit in range(32):
        budget.change(limit=limit)

    pages = list(budget.admin.pages(f"{budget.path}/journal", order=order))

    assert len(pages) > 1
    revisions = [entry["stateRevision"] for page in pages for entry in page]
    assert revisions == sorted(range(1, 34), reverse=order == "desc")
