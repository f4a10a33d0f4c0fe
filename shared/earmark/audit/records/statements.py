"""The members of an agent audit record that an audit reads."""

from typing import Any, Literal

from msgspec import UNSET, UnsetType, field

from earmark.audit.records.consumption import ConsumptionState
from earmark.audit.values import ClosedObject, Count, Digest, JsonObject, Moment, Name, Positive

PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = (
    "https://probityai.github.io/agent-evidence-vectors/predicate/v1/agent-audit-record"
)
UNATTRIBUTED = "unattributed"

InputName = Literal["standing-source", "key-source", "consumption-state", "policy-source"]


class EvaluationInput(ClosedObject, frozen=True):
    """One thing that a decision relied on. `last_result` is a time, or "none" if it never came."""

    input: InputName
    last_result: str
    max_age: Count
    consumption: ConsumptionState | UnsetType = UNSET


class Evaluation(ClosedObject, frozen=True):
    """Whether a policy could be evaluated for the decision, and on which inputs."""

    status: Literal["evaluated", "not-evaluated"]
    inputs: list[EvaluationInput]
    unavailable_input: list[InputName] | UnsetType = UNSET


class Signers(JsonObject):
    """The keys with which an agent signs its requests."""

    signers: tuple[str, ...]


class Delegator(JsonObject):
    """On whose behalf an agent acts."""

    subject: str


class RequestedResource(JsonObject):
    """What an agent asked to use, and how its arguments are bound."""

    id: str
    kind: str
    binding: Literal["digest-bound", "not-bindable"]
    arguments_digest: str | UnsetType = UNSET


class ReportedDecision(JsonObject):
    """The decision that a record reports, and the request that it answered."""

    action: str
    reported: Literal["permit", "permit-with-conditions", "deny"]
    reported_at: Moment
    request_digest: Digest
    operation_key: Name | UnsetType = UNSET


class ObservedWrite(JsonObject):
    """One change that was seen, with the state before and after it."""

    path: str
    pre_state_digest: str
    post_state_digest: str
    request_digest: str
    in_scope: bool


class Interval(JsonObject):
    """The span in which effects were watched for."""

    before_root: str
    after_root: str
    sealed_at: Moment


class ObservedEffect(JsonObject):
    """What was seen to happen after the decision."""

    observed: Literal["occurred", "none", "unknown"]
    path_scope: list[str]
    writes: list[ObservedWrite]
    interval: Interval


class SequenceNumber(ClosedObject, frozen=True):
    """A record's place among those of one boundary."""

    boundary: Name
    seq: Positive


class EarmarkExtension(JsonObject):
    """Earmark's own member. `state_revision` is that of the entry that the record describes."""

    state_revision: Positive


class Predicate(JsonObject):
    """The body of an agent audit record."""

    record_id: str
    hash_algorithm: Literal["sha256"]
    issued_at: Moment
    agent: Signers
    delegation: Delegator
    resource: RequestedResource
    decision: ReportedDecision
    evaluation: Evaluation
    effect: ObservedEffect
    agreement: str
    # These are required, and their content is not checked.
    tier: Any
    correlation: Any
    posture: Any
    remediation: Any
    observation: Any
    field_evidence: Any
    does_not_assert: Any
    sequence: SequenceNumber | UnsetType = UNSET
    earmark: EarmarkExtension | UnsetType = UNSET

    @property
    def consumption(self) -> ConsumptionState | None:
        return next((each.consumption for each in self.evaluation.inputs if each.consumption), None)


class Subject(JsonObject):
    """What a statement is about, by its digest."""

    digest: dict[str, str]


class Statement(JsonObject):
    """An in-toto statement whose predicate is an agent audit record."""

    statement_type: str = field(name="_type")
    predicate_type: str
    subject: list[Subject]
    predicate: Predicate


def agreement(reported: str, observed: str) -> str:
    """What the draft calls the pair of a decision and the effect that followed it."""
    if observed == "unknown":
        return "indeterminate"
    if (reported == "deny") == (observed == "none"):
        return "agree"
    return "disagree" if reported == "deny" else "not-exercised"
