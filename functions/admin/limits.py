"""A budget's named limits, and their members."""

from admin.routing import api
from earmark.api import views
from earmark.api.app import Call, Reply
from earmark.service import limits
from earmark.wire import answers, endpoints
from earmark.wire.requests import BalanceQuery, MemberLimit, MemberLimits, PageQuery


@api.serve(endpoints.GET_BALANCE)
def get(call: Call, query: BalanceQuery) -> Reply:
    found = limits.get(api.service, call.budget_id, call.path["name"], query.member, call.key)
    return Reply(200, views.balance(*found))


@api.serve(endpoints.LIST_MEMBER_LIMITS)
def list_member_limits(call: Call, query: PageQuery) -> Reply:
    name = call.path["name"]
    found, cursor = limits.members_with_own_limits(api.service, call.budget_id, name, query)
    items = (
        (at, answers.MemberLimit(member=own.member, own_limit=own.amount).model_dump_json())
        for at, own in found.items()
    )
    return Reply(200, views.page(items, cursor))


@api.serve(endpoints.SET_MEMBER_LIMIT)
def set_member_limit(call: Call, wanted: MemberLimit) -> Reply:
    found = limits.set_member_limit(
        api.service, call.budget_id, call.path["name"], call.key, wanted
    )
    return Reply(200, views.balance(*found))


@api.serve(endpoints.SET_MEMBER_LIMITS)
def set_member_limits(call: Call, wanted: MemberLimits) -> Reply:
    name = call.path["name"]
    limits.set_member_limits(api.service, call.budget_id, name, call.key, wanted.members)
    return Reply(204)
