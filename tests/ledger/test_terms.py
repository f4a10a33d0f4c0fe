from dataclasses import replace

import pytest

from earmark.definitions import Every, Status
from earmark.ledger import changes, terms
from earmark.ledger.budget import Terms
from earmark.ledger.periods import Period
from tests.ledger.helpers import DAY, Ledger

CHANGES = [
    {"limit": 0},
    {"limit": 5000},
    {"status": Status.FROZEN},
    {"max_amount": 0},
    {"allowed_resources": ()},
    {"allowed_resources": ("a",)},
    {"expires_at_ms": 1},
    {"alert_at": ()},
]


def test_the_limit_digest_covers_the_id_and_every_term():
    base = Terms("GBP", 1000)
    periods = [Period(Every.DAY, "UTC"), Period(Every.DAY, "Asia/Tokyo"), Period(Every.WEEK, "UTC")]
    changes = [{}, {"unit": "USD"}, *CHANGES, *({"period": period} for period in periods)]
    books = [terms.create("b", replace(base, **change), "ann", 0) for change in changes]
    books.append(terms.create("c", base, "ann", 0))

    assert len({book.budget.limit_digest for book in books}) == len(books)


@pytest.mark.parametrize("change", CHANGES)
def test_no_change_of_terms_moves_money(change):
    ledger = Ledger()
    ledger.spend("a", 300)
    ledger.authorize("b", 200)

    ledger.change(**change)

    assert ledger.totals == (300, 200)
    assert ledger.head.own.available == max(0, change.get("limit", 1000) - 500)


def test_a_change_that_is_applied_again_lands_once():
    ledger = Ledger()
    command = ledger.change_command(limit=5)
    ledger.run(command)
    ledger.change(limit=7)

    assert ledger.run(command).terms.limit == 7
    assert ledger.head.revision == 3


def test_a_second_freeze_outdates_an_unfreeze_on_its_way():
    ledger = Ledger(status=Status.FROZEN)
    unfreeze = ledger.change_command(status=Status.ACTIVE)
    ledger.change(status=Status.FROZEN)

    assert ledger.run(unfreeze).code == "terms_changed"
    assert ledger.reason() == "frozen"


def test_a_change_too_old_to_be_remembered_is_in_doubt_and_not_reported_as_lost():
    ledger = Ledger()
    command = ledger.change_command(limit=5)
    ledger.run(command)
    for limit in range(changes.REMEMBERED_CHANGES):
        ledger.change(limit=limit)

    assert ledger.run(command).code == "unavailable"


def test_a_closed_budget_stays_closed():
    ledger = Ledger()
    ledger.close()
    ledger.close()

    assert ledger.change(status=Status.ACTIVE).code == "budget_closed"
    assert ledger.head.revision == 2
    assert ledger.reason() == "closed"


def test_a_change_to_a_sub_budget_that_has_just_expired_is_told_so():
    parent = Ledger()
    child = parent.delegate("c", 100, expires_at_ms=parent.now + DAY)
    parent.now += DAY

    assert child.change(expires_at_ms=None).code == "budget_closed"


def test_a_closed_budget_can_be_frozen_and_unfrozen_but_never_opened():
    root = Ledger()
    child = root.delegate("c", 100)
    child.authorize("a", 10)
    root.close()

    assert root.change(status=Status.FROZEN).terms.status is Status.CLOSED
    assert child.claim("a", "mine").code == child.authorize("a", 10).code == "suspended"
    assert root.change(status=Status.FROZEN, limit=1).code == "budget_closed"

    assert root.change(status=Status.ACTIVE).terms.status is Status.CLOSED
    assert child.claim("a", "mine").claim
    assert root.reason() == "closed"
    assert root.change(status=Status.ACTIVE).code == "budget_closed"


def test_a_sub_budget_that_has_just_expired_can_be_frozen():
    root = Ledger()
    child = root.delegate("c", 100, expires_at_ms=root.now + 1)
    child.authorize("a", 10)
    root.now += 1

    child.change(status=Status.FROZEN)

    assert child.claim("a", "mine").code == "suspended"
