"""The reference verifier of the draft's author, as an oracle."""

from contextlib import contextmanager
from unittest.mock import patch

from agent_evidence_vectors import auditrecord

PREDICATE_TYPE = (
    "https://probityai.github.io/agent-evidence-vectors/predicate/v1/agent-audit-record"
)


def policy(public_key):
    return auditrecord.Policy(PREDICATE_TYPE, public_key.public_bytes_raw().hex())


@contextmanager
def two_allowances():
    """Its release predates the value `api-key` and the member `supersedes`. Nothing else yields."""
    known, shape = auditrecord.VOCABULARIES, auditrecord._consumption_shape

    def shape_but_for_supersedes(consumption):
        return shape({name: value for name, value in consumption.items() if name != "supersedes"})

    with (
        patch.dict(known, {"agent.authentication": known["agent.authentication"] | {"api-key"}}),
        patch.object(auditrecord, "_consumption_shape", shape_but_for_supersedes),
    ):
        yield
