"""Accepting observations and claims. Neither moves money: settlement does."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from earmark.definitions import Code, Effect
from earmark.digest import digest
from earmark.ledger.approvals import still_waiting
from earmark.ledger.book import Book
from earmark.ledger.decisions import why_unusable
from earmark.ledger.operation import Claim, Observation, Operation
from earmark.ledger.outcomes import Refusal, follows_sub_budget, unit_mismatch

# Keeps an operation far below an item's 400 KB. At most 8 observations are ever needed: one for
# each of the four facts, among those applied and among all.
KEPT_OBSERVATIONS = 16


class Facts(NamedTuple):
    """All that observations say. Each only grows, so order and repetition cannot matter."""

    none: bool
    occurred: bool
    highest: int | None
    self_reported: bool


def facts(observations: Sequence[Observation], agent: str) -> Facts:
    conclusive = [seen for seen in observations if seen.effect is not Effect.UNKNOWN]
    return Facts(
        none=any(seen.effect is Effect.NONE for seen in conclusive),
        occurred=any(seen.effect is Effect.OCCURRED for seen in conclusive),
        highest=max((seen.amount for seen in conclusive if seen.amount is not None), default=None),
        self_reported=any(seen.observer == agent for seen in conclusive),
    )


def applied(observations: Sequence[Observation]) -> list[Observation]:
    return [seen for seen in observations if seen.revision is not None]


def observation(
    observer: str, effect: Effect, amount: int | None, evidence: dict[str, Any] | None, now_ms: int
) -> Observation:
    identity = digest([observer, effect, amount, evidence])[:32]
    return Observation(identity, observer, effect, amount, evidence, now_ms)


def accept(
    operation: Operation, new: Observation, unit: str | None, claim_key: str | None, by_admin: bool
) -> Operation | Refusal:
    if operation.sub_budget and operation.permitted:
        return follows_sub_budget(operation.key, operation.sub_budget)
    if unit not in (None, operation.request.unit):
        return unit_mismatch(str(unit), operation.request.unit)
    if any(seen.id == new.id for seen in operation.observations):
        return operation
    claim = operation.claim
    if claim and _lowers(operation, new) and not (by_admin or _is_claimant(claim, new, claim_key)):
        return Refusal(
            Code.ALREADY_CLAIMED,
            f"Operation '{operation.key}' has been claimed, so only its claimant or an admin can "
            "say that it cost less than its hold. Nothing was changed. Send the claimKey that won.",
        )
    observations = (*operation.observations, new)
    if len(observations) > KEPT_OBSERVATIONS:
        observations = _without_one_that_adds_nothing(observations, operation.request.agent)
    return replace(operation, observations=observations)


def _lowers(operation: Operation, new: Observation) -> bool:
    """Whether the observation could be what makes the operation count for less than its hold."""
    if new.amount is None:
        return new.effect is Effect.NONE
    hold, stated = operation.request.amount, facts(operation.observations, "").highest
    return new.amount < (hold if stated is None else min(hold, stated))


def _is_claimant(claim: Claim, new: Observation, claim_key: str | None) -> bool:
    # Copies of one tool share a name, and the one that lost the claim reports under its own key.
    if claim_key is not None:
        return digest(claim_key) == claim.key_digest
    return new.observer == claim.by


def _without_one_that_adds_nothing(
    observations: tuple[Observation, ...], agent: str
) -> tuple[Observation, ...]:
    def knowledge(some: Sequence[Observation]) -> tuple[Facts, Facts]:
        return facts(some, agent), facts(applied(some), agent)

    # Applied ones go first, since the journal has them.
    candidates = sorted(observations, key=lambda seen: seen.revision is None)
    remainders = (tuple(s for s in observations if s is not spare) for spare in candidates)
    return next(rest for rest in remainders if knowledge(rest) == knowledge(observations))


def new_claim(claimant: str, claim_key: str) -> Claim:
    return Claim(digest(claim_key), claimant)


def claim(book: Book, operation: Operation, new: Claim, now_ms: int) -> Operation | Refusal:
    if operation.approval and operation.awaiting and not operation.concluded:
        return still_waiting(book.budget.id, operation.key, operation.approval)
    if not operation.permitted or operation.concluded:
        cause = "was denied" if operation.reason else "has a reported outcome"
        return Refusal(
            Code.NOT_OPEN,
            f"Operation '{operation.key}' {cause}, so there is no permit to claim. "
            "No money moved. Do not do the work.",
        )
    if operation.sub_budget:
        return follows_sub_budget(operation.key, operation.sub_budget)
    if operation.claim and operation.claim.key_digest == new.key_digest:
        return operation
    if operation.claim:
        return Refusal(
            Code.ALREADY_CLAIMED,
            f"Operation '{operation.key}' was claimed under another claimKey, and one permit buys "
            "one run. No money moved. Do not do the work.",
        )
    # A slow clock does not make a permit last longer than the ledger has seen time pass.
    approved_ms = (operation.approval.at_ms or 0) if operation.approval else 0
    now_ms = max(now_ms, approved_ms, *(budget.at_ms for budget in book.lineage))
    claimed = replace(operation, claim=replace(new, at_ms=now_ms))
    return why_unusable(book, operation, now_ms) or claimed
