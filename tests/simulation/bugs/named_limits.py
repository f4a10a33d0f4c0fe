"""Bugs in named limits, their members and labels."""

from dataclasses import replace

from earmark.ledger import delegation, members, scope
from earmark.ledger.budget import Budget
from earmark.ledger.limits import Limit, matches
from earmark.ledger.operation import Operation
from earmark.service import authorizations
from earmark.store import commit, items
from tests.simulation.bugs.planting import breaks
from tests.simulation.checker.promises import Promise


@breaks(Promise.BALANCES, "limits")
def no_member_condition(patch):
    patch.setattr(commit, "member_condition", lambda version: {})


@breaks(Promise.BALANCES, "limits")
def a_members_own_limit_is_not_stored(patch):
    member_item = items.member_item
    patch.setattr(items, "member_item", lambda member: member_item(replace(member, own_limits={})))


@breaks(Promise.REQUESTED, "limits")
def only_the_first_of_several_members_is_changed(patch):
    set_own_limits = members.set_own_limits

    def in_part(book, command, now_ms):
        return set_own_limits(book, replace(command, members=command.members[:1]), now_ms)

    patch.setattr(members, "set_own_limits", in_part)


@breaks(Promise.WORK_FITS, "limits")
@breaks(Promise.BALANCES, "limits")
def a_hold_is_missing_from_one_limit(patch):
    of_request = scope.of_request
    patch.setattr(scope, "of_request", lambda *request: of_request(*request)[:2])


@breaks(Promise.BALANCES, "delegation")
def a_delegation_skips_a_limit_that_has_resources(patch):
    of_request = scope.of_request

    def as_for_a_call(budget, request, delegating):
        places = of_request(budget, request, delegating)
        return [place for place in places if matches(place.limit.resources, request.resource)]

    patch.setattr(scope, "of_request", as_for_a_call)


@breaks(Promise.ROLES, "limits")
def an_agent_delegates_past_a_limit_on_calls(patch):
    patch.setattr(delegation, "_way_around_a_limit", lambda budget, command: None)


@breaks(Promise.BALANCES, "limits")
def a_named_limit_turns_with_the_budgets_period(patch):
    balance = Budget.balance

    def mixed_up(budget, limit, *rest):
        return balance(budget, replace(limit, period=budget.terms.period), *rest)

    patch.setattr(Budget, "balance", mixed_up)


@breaks(Promise.BALANCES, "limits")
def a_limit_that_is_added_again_has_its_old_totals(patch):
    patch.setattr(Budget, "limit_id", lambda budget, limit: limit.name and f"{limit.name}@1")


@breaks(Promise.BALANCES, "limits")
def a_released_permit_still_counts_as_a_call(patch):
    count_on = Operation.count_on

    def for_good(operation, limit):
        count = count_on(operation, limit)
        ended = limit.counts == "calls" and operation.state == "released"
        return count._replace(consumed=1) if ended else count

    patch.setattr(Operation, "count_on", for_good)


@breaks(Promise.BALANCES, "limits")
def a_limit_that_watches_denies(patch):
    patch.setattr(Limit, "enforced", True)


@breaks(Promise.LABELS, "limits")
def a_keys_labels_are_left_out(patch):
    patch.setattr(authorizations, "labels_for", lambda key, asked: asked or {})


@breaks(Promise.LABELS, "delegation")
def a_sub_budgets_labels_are_left_out(patch):
    patch.setattr(scope, "as_made_in", lambda budget, request: request)
