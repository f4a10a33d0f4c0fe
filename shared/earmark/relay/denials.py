"""Why a budget denied a relayed call, for someone who sees only an SDK's error."""

from earmark.definitions import Counts, Reason
from earmark.instant import to_text
from earmark.ledger.operation import Operation
from earmark.relay.faults import NOTHING_HAPPENED, GatewayFault
from earmark.units import format_amount

_RULES = {
    Reason.EXPIRED: "It has expired.",
    Reason.CLOSED: "It is closed.",
    Reason.FROZEN: "It is frozen.",
    Reason.RESOURCE_NOT_ALLOWED: "It does not allow {resource}.",
    Reason.OVER_MAX_AMOUNT: "It does not allow so much for one call.",
    Reason.APPROVAL_REQUIRED: "So much needs a person's approval, which a call cannot wait for.",
    Reason.LABEL_MISSING: "Its limit{name} needs the label {label}. Send it in Earmark-Labels.",
    Reason.OVER_LIMIT: "Its limit{name} is 0{member}, which stops its sub-budgets too.",
}


def fault(denied: Operation, advice: str) -> GatewayFault:
    made = denied.decision
    detail = f"{cause(denied)} {NOTHING_HAPPENED} {advice}".strip()
    facts = {"operationKey": denied.key, "limitName": made.limit_name, "member": made.member}
    return GatewayFault(402, str(made.reason), detail, **{k: v for k, v in facts.items() if v})


def cause(denied: Operation) -> str:
    asked, made = denied.request, denied.decision
    name = f" '{made.limit_name}'" if made.limit_name else ""
    member = f" for {made.member!r}" if made.member else ""
    amount = format_amount(asked.amount, asked.unit)
    refusal = f"Budget '{made.denied_by}' refused to hold {amount} for this call."
    if made.exceeded is None:
        rule = _RULES[made.reason or Reason.OVER_LIMIT]
        words = {"name": name, "member": member, "label": made.missing_label}
        return f"{refusal} {rule.format(resource=asked.resource, **words)}"
    counts, *totals, resets_at_ms = made.exceeded
    unit = "calls" if counts is Counts.CALLS else asked.unit
    limit, spent, held = (format_amount(total, unit) for total in totals)
    resets = f" It starts again at {to_text(resets_at_ms)}." if resets_at_ms else ""
    return (
        f"{refusal} Of its limit{name} of {limit}{member}, {spent} is spent and {held} is held."
        + resets
    )
