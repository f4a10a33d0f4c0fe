"""Each call of the API: who may make it, what it takes and what it answers.

The handlers, the client and the OpenAPI document all read this table.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from earmark.definitions import Role
from earmark.wire import answers, requests
from earmark.wire.answers import Answer, Page, Problem

ADMIN, AGENT, OBSERVER, AUDITOR = Role.ADMIN, Role.AGENT, Role.OBSERVER, Role.AUDITOR
APPROVER = Role.APPROVER
ANY_ROLE = tuple(Role)
NO_KEY = ()

_BUDGET = "/v1/budgets/{budget_id}"
_OPERATION = _BUDGET + "/operations/{operation_key}"


class BudgetPage(Page[answers.Budget]):
    """One page of budgets."""


class MemberLimitPage(Page[answers.MemberLimit]):
    """One page of the members that have a limit of their own."""


class KeyPage(Page[answers.Key]):
    """One page of keys."""


class OperationPage(Page[answers.Operation]):
    """One page of operations."""


class JournalPage(Page[answers.JournalEntry]):
    """One page of journal entries."""


@dataclass(frozen=True)
class Endpoint:
    """One call of the API.

    `answers` leaves out the problems that any call can have, such as 401 and 503.
    """

    method: str
    path: str
    summary: str
    roles: tuple[Role, ...]
    answers: Mapping[int, type[Answer] | None]
    body: type[requests.RequestModel] | None = None
    query: type[requests.RequestModel] | None = None


HEALTH = Endpoint("GET", "/health", "Check that the API is up", NO_KEY, {200: answers.Health})
OPENAPI = Endpoint("GET", "/openapi.json", "Read this document", NO_KEY, {200: None})

CREATE_BUDGET = Endpoint(
    "POST",
    "/v1/budgets",
    "Create a budget",
    (ADMIN,),
    {201: answers.Budget, 200: answers.Budget, 409: Problem},
    body=requests.NewBudget,
)
LIST_BUDGETS = Endpoint(
    "GET",
    "/v1/budgets",
    "List the budgets in the key's scope",
    (ADMIN, AGENT, AUDITOR, APPROVER),
    {200: BudgetPage},
    query=requests.ScopedQuery,
)
GET_BUDGET = Endpoint(
    "GET", _BUDGET, "Read a budget", (ADMIN, AGENT, AUDITOR, APPROVER), {200: answers.Budget}
)
CHANGE_BUDGET = Endpoint(
    "PATCH",
    _BUDGET,
    "Change a budget's terms",
    (ADMIN,),
    {200: answers.Budget, 409: Problem},
    body=requests.BudgetChange,
)
CREATE_SUB_BUDGET = Endpoint(
    "POST",
    _BUDGET + "/sub-budgets",
    "Hand part of a budget to another agent",
    (ADMIN, AGENT),
    {201: answers.SubBudget, 402: answers.Denial, 409: Problem},
    body=requests.NewSubBudget,
)
CLOSE_BUDGET = Endpoint(
    "POST", _BUDGET + "/close", "Close a budget for good", (ADMIN, AGENT), {200: answers.Budget}
)

GET_BALANCE = Endpoint(
    "GET",
    _BUDGET + "/limits/{name}",
    "Read where a limit stands, for one member if it has members",
    (ADMIN, AGENT, AUDITOR, APPROVER),
    {200: answers.Balance},
    query=requests.BalanceQuery,
)
LIST_MEMBER_LIMITS = Endpoint(
    "GET",
    _BUDGET + "/limits/{name}/members",
    "List the members that have a limit of their own",
    (ADMIN, AUDITOR),
    {200: MemberLimitPage},
    query=requests.PageQuery,
)
SET_MEMBER_LIMIT = Endpoint(
    "PUT",
    _BUDGET + "/limits/{name}/members",
    "Give one member a limit of its own",
    (ADMIN,),
    {200: answers.Balance, 409: Problem},
    body=requests.MemberLimit,
)
SET_MEMBER_LIMITS = Endpoint(
    "PATCH",
    _BUDGET + "/limits/{name}/members",
    "Give several members limits of their own, in one commit",
    (ADMIN,),
    {204: None, 409: Problem},
    body=requests.MemberLimits,
)

CREATE_KEY = Endpoint(
    "POST", "/v1/keys", "Issue a key", (ADMIN,), {201: answers.IssuedKey}, body=requests.NewKey
)
LIST_KEYS = Endpoint(
    "GET", "/v1/keys", "List keys", (ADMIN, AUDITOR), {200: KeyPage}, query=requests.PageQuery
)
REVOKE_KEY = Endpoint(
    "DELETE", "/v1/keys/{key_id}", "Revoke a key and those it delegated", (ADMIN,), {204: None}
)
WHO_AM_I = Endpoint("GET", "/v1/me", "Describe the caller's key", ANY_ROLE, {200: answers.Key})

AUTHORIZE = Endpoint(
    "POST",
    _BUDGET + "/authorizations",
    "Ask to spend, and hold the amount",
    (AGENT,),
    {201: answers.Permit, 200: answers.Permit, 402: answers.Denial, 409: Problem},
    body=requests.Authorization,
)
CHECK = Endpoint(
    "POST",
    _BUDGET + "/checks",
    "Ask without holding",
    (AGENT,),
    {200: answers.Check},
    body=requests.Authorization,
)

CLAIM = Endpoint(
    "POST",
    _OPERATION + "/claim",
    "Claim a permit's one run",
    (OBSERVER,),
    {200: answers.Operation, 409: Problem},
    body=requests.Claim,
)
OBSERVE = Endpoint(
    "POST",
    _OPERATION + "/observations",
    "Report what really happened",
    (ADMIN, OBSERVER),
    {202: answers.Operation, 409: Problem},
    body=requests.NewObservation,
)
GET_OPERATION = Endpoint("GET", _OPERATION, "Read an operation", ANY_ROLE, {200: answers.Operation})
LIST_OPERATIONS = Endpoint(
    "GET",
    _BUDGET + "/operations",
    "List open holds or flagged operations",
    ANY_ROLE,
    {200: OperationPage},
    query=requests.OperationsQuery,
)
REVIEW = Endpoint(
    "POST",
    _OPERATION + "/review",
    "Approve or reject a request that awaits approval",
    (ADMIN, APPROVER),
    {200: answers.Operation, 409: Problem},
    body=requests.NewReview,
)
LIST_APPROVALS = Endpoint(
    "GET",
    "/v1/approvals",
    "List the requests that await approval",
    (ADMIN, AUDITOR, APPROVER),
    {200: OperationPage},
    query=requests.ScopedQuery,
)
REFUND = Endpoint(
    "POST",
    _OPERATION + "/refunds",
    "Give consumed money back",
    (ADMIN,),
    {201: answers.Operation, 200: answers.Operation, 409: Problem},
    body=requests.NewRefund,
)

READ_JOURNAL = Endpoint(
    "GET",
    _BUDGET + "/journal",
    "Read the journal",
    (ADMIN, AUDITOR),
    {200: JournalPage},
    query=requests.JournalQuery,
)
GET_CHECKPOINT = Endpoint(
    "GET",
    _BUDGET + "/checkpoint",
    "Sign the journal's latest revision and digest",
    (ADMIN, AUDITOR),
    {200: answers.Envelope},
)
GET_PUBLIC_KEY = Endpoint(
    "GET",
    "/v1/public-key",
    "Read the key that verifies checkpoints",
    ANY_ROLE,
    {200: answers.PublicKey},
)
