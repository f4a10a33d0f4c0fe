"""Budgets and sub-budgets."""

from admin.routing import api
from earmark.api import callers, verdicts, views
from earmark.api.app import Call, Reply
from earmark.ledger.budget import Budget
from earmark.service import ancestors, budgets, sub_budgets
from earmark.wire import answers, endpoints
from earmark.wire.requests import BudgetChange, NewBudget, NewSubBudget, ScopedQuery


def _shown(budget: Budget) -> answers.Budget:
    return views.budget(budget, ancestors.blocks(api.service, [budget])[budget.id])


@api.serve(endpoints.CREATE_BUDGET)
def create(call: Call, new: NewBudget) -> Reply:
    budget, created = budgets.create(api.service, call.key, new)
    return Reply(201 if created else 200, views.budget(budget))


@api.serve(endpoints.LIST_BUDGETS)
def list_budgets(call: Call, query: ScopedQuery) -> Reply:
    callers.require(call.key, endpoints.LIST_BUDGETS.roles, query.budget)
    scope = query.budget or call.key.scope
    found, cursor = budgets.page(api.service, scope, query.cursor, query.limit)
    blocks = ancestors.blocks(api.service, found)
    items = ((each.id, views.budget(each, blocks[each.id]).model_dump_json()) for each in found)
    return Reply(200, views.page(items, cursor))


@api.serve(endpoints.GET_BUDGET)
def get(call: Call) -> Reply:
    return Reply(200, _shown(budgets.get(api.service, call.budget_id)))


@api.serve(endpoints.CHANGE_BUDGET)
def change(call: Call, wanted: BudgetChange) -> Reply:
    return Reply(200, _shown(budgets.change(api.service, call.budget_id, call.key, wanted)))


@api.serve(endpoints.CREATE_SUB_BUDGET)
def delegate(call: Call, new: NewSubBudget) -> Reply:
    decided, child = sub_budgets.delegate(api.service, call.budget_id, call.key, new)
    if child is None:
        return Reply(402, verdicts.decision(call.budget_id, decided))
    answer = answers.SubBudget(
        budget=views.budget(child.budget),
        key=views.issued_key(child.key, child.secret),
        replayed=decided.replayed,
        receipt=decided.operation.decision.receipt,
    )
    return Reply(201, answer)


@api.serve(endpoints.CLOSE_BUDGET)
def close(call: Call) -> Reply:
    return Reply(200, _shown(sub_budgets.close(api.service, call.budget_id, call.key)))
