"""Calls that set budgets up, hand parts of them on and read their history."""

from collections.abc import Sequence
from datetime import datetime
from enum import Enum
from typing import Any, Literal

from earmark.client.amounts import infer_unit, parse_amount
from earmark.client.asking import Asking
from earmark.client.base import given, new_key
from earmark.client.connection import checked
from earmark.client.errors import AmountError
from earmark.client.labelling import Labels, with_block_labels
from earmark.client.limits import Limits, limit_bodies, period_body
from earmark.client.plans import Pages, Plan, listing, method
from earmark.wire import answers, endpoints


class Keep(Enum):
    """The default of an argument whose rule is to stay as it is, since None clears a rule."""

    KEEP = "keep"


KEEP = Keep.KEEP
_AMOUNTS = ("limit", "max_amount", "approval_above")


class BudgetCalls(Asking):
    """The clients' calls about budgets and their journals."""

    @method
    def create_budget(
        self,
        budget: str,
        limit: int | str,
        *,
        unit: str | None = None,
        every: str | None = None,
        time_zone: str | None = None,
        limits: Limits | None = None,
        max_amount: int | str | None = None,
        approval_above: int | str | None = None,
        allowed_resources: Sequence[str] | None = None,
        expires_at: datetime | str | None = None,
        alert_at: Sequence[int] | None = None,
    ) -> Plan[answers.Budget]:
        """Create a budget, or return the identical one that exists.

        Without `unit`, a limit such as "50 USD" makes a budget in millionths (`USD/6`).
        """
        if unit is None:
            if not isinstance(limit, str):
                raise AmountError("Give the limit as text such as '50 USD', or give its unit.")
            unit = infer_unit(limit)
        body = given(
            id=budget,
            unit=checked("unit", unit),
            limit=limit,
            period=period_body(every, time_zone),
            limits=limits,
            max_amount=max_amount,
            approval_above=approval_above,
            allowed_resources=allowed_resources,
            expires_at=expires_at,
            alert_at=alert_at,
        )
        return self._call(endpoints.CREATE_BUDGET, body=_converted(body, unit))

    @method
    def budget(self, budget: str) -> Plan[answers.Budget]:
        """A budget's terms and balance."""
        return self._call(endpoints.GET_BUDGET, {"budget_id": budget})

    @listing
    def budgets(self, *, page_size: int = 1000) -> Pages[answers.Budget]:
        """Every budget in the key's scope."""
        return self._pages(endpoints.LIST_BUDGETS, query={"limit": page_size})

    @method
    def change_budget(
        self,
        budget: str,
        *,
        limit: int | str | Keep = KEEP,
        status: Literal["active", "frozen"] | Keep = KEEP,
        max_amount: int | str | Keep | None = KEEP,
        approval_above: int | str | Keep | None = KEEP,
        allowed_resources: Sequence[str] | Keep | None = KEEP,
        expires_at: datetime | str | Keep | None = KEEP,
        alert_at: Sequence[int] | Keep | None = KEEP,
        limits: Limits | Keep | None = KEEP,
        supersedes: str | None = None,
    ) -> Plan[answers.Budget]:
        """Change the terms that are given. None clears a rule.

        `limits` replaces the whole list. With `supersedes`, the `limit_digest` that was read, the
        change is a `Conflict` if another got in first.
        """
        terms = {
            "limit": limit,
            "status": status,
            "max_amount": max_amount,
            "approval_above": approval_above,
            "allowed_resources": allowed_resources,
            "expires_at": expires_at,
            "alert_at": alert_at,
            "limits": limits,
            **given(supersedes=supersedes),
        }
        return self._change(budget, {name: new for name, new in terms.items() if new is not KEEP})

    @method
    def freeze(self, budget: str) -> Plan[answers.Budget]:
        """Stop new permits and claims, on a closed budget too. Spending is still counted."""
        return self._change(budget, {"status": "frozen"})

    @method
    def unfreeze(self, budget: str) -> Plan[answers.Budget]:
        """Undo a freeze. A closed budget stays closed."""
        return self._change(budget, {"status": "active"})

    @method
    def close_budget(self, budget: str) -> Plan[answers.Budget]:
        """Stop new permits for good. A sub-budget gives back what it has not used."""
        closed: answers.Budget = yield from self._call(
            endpoints.CLOSE_BUDGET, {"budget_id": budget}
        )
        if closed.parent:
            self._watch(closed.parent, None, handed_out=True)
        return closed

    @method
    def delegate(
        self,
        budget: str,
        name: str,
        limit: int | str,
        *,
        operation_key: str | None = None,
        labels: Labels | None = None,
        tentative: bool = False,
        limits: Limits | None = None,
        max_amount: int | str | None = None,
        approval_above: int | str | None = None,
        allowed_resources: Sequence[str] | None = None,
        expires_at: datetime | str | None = None,
        alert_at: Sequence[int] | None = None,
    ) -> Plan[answers.SubBudget]:
        """Hold `limit` on the budget, and create `budget.name` with an agent key of its own."""
        body = given(
            operation_key=new_key() if operation_key is None else operation_key,
            name=name,
            labels=with_block_labels(labels) or None,
            limits=limits,
            limit=limit,
            max_amount=max_amount,
            approval_above=approval_above,
            allowed_resources=allowed_resources,
            expires_at=expires_at,
            alert_at=alert_at,
        )
        body = yield from self._in_own_unit(budget, body)
        sub_budget: answers.SubBudget = yield from self._decide(
            endpoints.CREATE_SUB_BUDGET, budget, body, tentative
        )
        self._watch(budget, body["operation_key"], handed_out=True)
        return sub_budget

    @listing
    def journal(
        self,
        budget: str,
        *,
        start: int | None = None,
        newest_first: bool = False,
        page_size: int = 1000,
    ) -> Pages[answers.JournalEntry]:
        """The journal's entries, from the revision `start` if it is given."""
        query = given(cursor=start, order="desc" if newest_first else "asc", limit=page_size)
        return self._pages(endpoints.READ_JOURNAL, {"budget_id": budget}, query)

    @method
    def checkpoint(self, budget: str) -> Plan[answers.Envelope]:
        """A signed statement of the journal's latest revision and digest."""
        return self._call(endpoints.GET_CHECKPOINT, {"budget_id": budget})

    @method
    def public_key(self) -> Plan[str]:
        """The key that verifies checkpoints, as PEM."""
        answer: answers.PublicKey = yield from self._call(endpoints.GET_PUBLIC_KEY)
        return answer.pem

    def _change(self, budget: str, terms: dict[str, Any]) -> Plan[answers.Budget]:
        body = yield from self._in_own_unit(budget, terms)
        changed: answers.Budget = yield from self._call(
            endpoints.CHANGE_BUDGET,
            {"budget_id": budget},
            body=body,
            # A change has no key, so a repeat could undo what someone else did meanwhile.
            # Freezing twice can only err on the safe side.
            repeatable=terms == {"status": "frozen"},
            advice="Read the budget, and repeat the change if it is still needed.",
        )
        return changed

    def _in_own_unit(self, budget: str, body: dict[str, Any]) -> Plan[dict[str, Any]]:
        # These bodies name no unit, so the server could not refuse a wrong guess.
        if all(isinstance(body.get(name), int | None) for name in (*_AMOUNTS, "limits")):
            return body
        return _converted(body, (yield from self._unit(budget)))


def _converted(body: dict[str, Any], unit: str) -> dict[str, Any]:
    if body.get("limits") is not None:
        body = body | {"limits": limit_bodies(body["limits"], unit)}
    return body | {
        name: parse_amount(body[name], unit) for name in _AMOUNTS if body.get(name) is not None
    }
