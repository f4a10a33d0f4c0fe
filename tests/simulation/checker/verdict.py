"""The checker's entry point."""

from tests.simulation.checker.answers import check_answers
from tests.simulation.checker.causes import check_causes
from tests.simulation.checker.evidence import Evidence
from tests.simulation.checker.rest import check_rest


def check(history):
    """Raises `Broken` for the first promise that the run did not keep."""
    evidence = Evidence(history)
    check_causes(evidence)
    check_answers(evidence)
    check_rest(evidence)
