import pytest
import rfc8785
from hypothesis import example, given, settings
from hypothesis import strategies as st

from earmark.definitions import MAX_TOTAL, Effect
from earmark.digest import canonical
from tests.ledger.helpers import seeded

TEXT = st.text(max_size=6) | st.text('":,[\\.e1\x00\x7f\u2028\uffff😀', max_size=6)
SCALARS = (
    st.none()
    | st.booleans()
    | st.integers(-MAX_TOTAL, MAX_TOTAL)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.sampled_from(Effect)
    | TEXT
)
JSON = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=6
)


@settings(seeded, max_examples=500)
@given(JSON)
@example({"\uffff": 1, "😀": 2})
@example([1.0])
@example((0, -0.0))
@example({"a": 1e16})
@example(1e-7)
@example([1.5e-4, 123456789012345.67, {Effect.NONE: Effect.UNKNOWN, "a": None}])
@example([1e-4, 9.9e-5, 2.0**53, 2.0**52 - 0.5, True])
@example("".join(map(chr, range(256))))
def test_canonical_bytes_are_those_of_the_reference_library(value):
    assert canonical(value) == rfc8785.dumps(value)


@pytest.mark.parametrize(
    "value", [2**53, [-(2**53)], {"a": 10**30}, [float("nan")], float("-inf"), "\ud800", {1, 2}]
)
def test_what_has_no_canonical_form_is_refused(value):
    with pytest.raises(rfc8785.CanonicalizationError):
        canonical(value)
