"""Accepting observations and claims. Neither moves money: settlement does."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from earmark.digest import digest
from earmark.ledger.book import Book
from earmark.ledger.commands import Refusal, follows_sub_budget, unit_mismatch
from earmark.ledger.decisions import suspension
from earmark.ledger.state import Observation, Operation
from earmark.vocabulary import Code, Effect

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
    claimed_by_another = operation.claim_digest not in (None, claim_key and digest(claim_key))
    if new.effect is Effect.NONE and claimed_by_another and not by_admin:
        return Refusal(
            Code.ALREADY_CLAIMED,
            f"Operation '{operation.key}' has been claimed, so only its claimant or an admin can "
            "say that nothing happened. The hold remains. Send the claimKey that won.",
        )
    if any(seen.id == new.id for seen in operation.observations):
        return operation
    observations = (*operation.observations, new)
    if len(observations) > KEPT_OBSERVATIONS:
        observations = _without_one_that_adds_nothing(observations, operation.request.agent)
    return replace(operation, observations=observations)


def _without_one_that_adds_nothing(
    observations: tuple[Observation, ...], agent: str
) -> tuple[Observation, ...]:
    def knowledge(some: Sequence[Observation]) -> tuple[Facts, Facts]:
        return facts(some, agent), facts(applied(some), agent)

    # Applied ones go first, since the journal has them.
    candidates = sorted(observations, key=lambda seen: seen.revision is None)
    remainders = (tuple(s for s in observations if s is not spare) for spare in candidates)
    return next(rest for rest in remainders if knowledge(rest) == knowledge(observations))


def claim(book: Book, operation: Operation, claim_key: str) -> Operation | Refusal:
    if not operation.permitted or operation.concluded:
        cause = "has a reported outcome" if operation.permitted else "was denied"
        return Refusal(
            Code.NOT_OPEN,
            f"Operation '{operation.key}' {cause}, so there is no permit to claim. "
            "No money moved. Do not do the work.",
        )
    if operation.sub_budget:
        return follows_sub_budget(operation.key, operation.sub_budget)
    if operation.claim_digest == digest(claim_key):
        return operation
    if operation.claim_digest is not None:
        return Refusal(
            Code.ALREADY_CLAIMED,
            f"Operation '{operation.key}' was claimed under another claimKey, and one permit buys "
            "one run. No money moved. Do not do the work.",
        )
    return suspension(book, operation) or replace(operation, claim_digest=digest(claim_key))
