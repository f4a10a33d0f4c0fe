"""The rules that journals of format 1 were written under, put back one at a time."""

from dataclasses import replace

from earmark.definitions import Effect, Flag
from earmark.ledger import (
    alerts,
    decisions,
    delegation,
    denials,
    limits,
    observations,
    terms,
)
from earmark.ledger.book import Book
from earmark.ledger.budget import Budget
from earmark.ledger.outcomes import budget_closed
from earmark.service import authorizations
from tests.simulation.bugs.planting import breaks
from tests.simulation.checker.promises import Promise


@breaks(Promise.WORK_FITS, "delegation")
def sub_budgets_outlive_their_period(patch):
    patch.setattr(Budget, "funded_until_ms", None)


@breaks(Promise.LAPSES, "periods")
def permits_never_lapse(patch):
    patch.setattr(decisions, "GRACE_MS", 10**12)


@breaks(Promise.LATE_SPEND, "periods")
def late_spend_is_what_exceeds_the_amount_asked(patch):
    with_operation = Book.with_operation

    def covering(book, operation):
        asked = operation.request.amount if operation.permitted else 0
        own = {limits.OWN: replace(operation.shares[limits.OWN], covered=asked)}
        return with_operation(book, replace(operation, shares=operation.shares | own))

    patch.setattr(Book, "with_operation", covering)


@breaks(Promise.ONE_RUN, "periods")
def anyone_lowers_the_cost_of_a_claimed_permit(patch):
    patch.setattr(observations, "_lowers", lambda operation, new: new.effect is Effect.NONE)


@breaks(Promise.FREEZES, "stopping")
def a_closed_budget_cannot_be_frozen(patch):
    patch.setattr(terms, "_for_closed", lambda budget, wanted: budget_closed(budget.id))


@breaks(Promise.RULES_BIND, "stopping")
def an_ancestors_limit_of_0_does_not_bind(patch):
    patch.setattr(denials.Assessment, "_blocks", lambda assessment: iter(()))


@breaks(Promise.NO_KEY_AFTER_END, "delegation")
def a_closed_sub_budget_still_gets_keys(patch):
    patch.setattr(delegation, "why_ended", lambda child, parent, now_ms: None)


@breaks(Promise.OWN_REPORTS, "periods")
def a_reported_hold_denies_until_it_is_settled(patch):
    patch.setattr(authorizations, "decide_after_reports", authorizations.decide)


@breaks(Promise.ALERTS, "periods")
def thresholds_count_holds(patch):
    news = limits.Balance.news

    def with_holds(balance, *rest):
        swollen = replace(balance.totals, consumed=balance.committed)
        noted, *raised = news(replace(balance, totals=swollen), *rest)
        totals = replace(balance.totals, alerted=noted.totals.alerted)
        return replace(balance, totals=totals), *raised

    patch.setattr(limits.Balance, "news", with_holds)


@breaks(Promise.ALERTS, "periods")
def a_denial_raises_no_alert(patch):
    patch.setattr(denials.Assessment, "worth_an_alert", ())


@breaks(Promise.ALERTS, "periods")
def self_reported_needs_attention(patch):
    patch.setattr(Flag, "needs_attention", True)
    patch.setitem(alerts._MEANING, Flag.SELF_REPORTED, "the agent reported its own spending")
