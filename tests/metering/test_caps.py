"""Which cap a call gets, when it waits, and how the cap is written."""

import json
import random

import pytest

from earmark.metering import Bidding, LlmMeter
from tests.metering.helpers import CHAT, CONVERSE, RESPONSES, body, call, quote

USD = 1_000_000


def uncapped(**changes):
    """At 30 for each token written."""
    return quote(CHAT, model="gpt-5.5", max_tokens=..., **changes)


def negotiate(quoted, limit, held=0, held_for_s=0.0, **options):
    """The cap or "denied", the amount and the seconds waited, beside a hold that ends in time."""
    bidding, waited_s = Bidding(quoted, room=limit - held, **options), 0.0
    bid = bidding.first()
    for _ in range(100):
        waited_s += bid.after_s
        room = limit - (held if waited_s < held_for_s else 0)
        if bid.amount <= room:
            return bidding.cap_for(room), bid.amount, waited_s
        if not bid.tentative:
            return "denied", bid.amount, waited_s
        bid = bidding.after_no_room(room, limit, bid.amount <= limit, None, waited_s)
    raise AssertionError("The bidding did not end")


@pytest.mark.parametrize(
    ("limit", "least", "most"),
    [(4 * USD, 33_250, 33_333), (400_000, 4096, 4096), (90_000, 2950, 3000), (32_000, 1024, 1066)],
)
def test_the_cap_is_a_quarter_of_the_room_then_4096_then_what_is_left(limit, least, most):
    cap, _, waited_s = negotiate(uncapped(), limit)

    assert (least <= cap <= most, waited_s) == (True, 0)


def test_no_cap_is_written_on_a_roomy_budget_and_none_below_1024():
    assert negotiate(uncapped(), 16 * USD)[0] is None
    assert negotiate(uncapped(), 30_000)[0] == "denied"


def test_the_callers_own_cap_is_never_changed():
    quoted = quote(CHAT, max_tokens=10_000)

    assert negotiate(quoted, 110_000)[:2] == (None, quoted.worst_case)
    assert negotiate(quoted, 90_000)[0] == "denied"
    assert "at most 8,9" in quoted.advice(90_000)
    assert quoted.advice(10) == quoted.advice(110_000) == ""


def test_a_cap_avoids_approval_if_one_can_and_is_otherwise_the_usual_one():
    cap, amount, _ = negotiate(uncapped(), 100 * USD, approval_above=60_000)

    assert (1950 <= cap <= 2000, amount <= 60_000) == (True, True)
    assert negotiate(uncapped(), 100 * USD, approval_above=10_000)[0] == 4096


def test_a_call_waits_for_holds_and_then_takes_what_is_left():
    cap, _, waited_s = negotiate(uncapped(), USD, held=950_000, held_for_s=5)
    assert (cap, 5 <= waited_s < 6) == (4096, True)

    cap, _, waited_s = negotiate(uncapped(), USD, held=950_000, held_for_s=99)
    assert (1024 < cap < 1667, waited_s) == (True, pytest.approx(30))

    assert negotiate(uncapped(), USD, held=USD, held_for_s=99, wait_s=0)[::2] == ("denied", 0)


def test_a_permit_that_shows_less_room_lowers_the_cap():
    bidding = Bidding(uncapped(), room=100 * USD)

    assert 33_250 < bidding.cap_for(4 * USD) <= 33_333


def test_a_cap_leaves_room_for_the_thinking_that_was_asked_for():
    thinking = {"thinking": {"type": "enabled", "budget_tokens": 8000}}
    quoted = quote(CONVERSE, additionalModelRequestFields=thinking)

    assert negotiate(quoted, 50_000)[0] == 8000 + 4096
    assert negotiate(quoted, 25_000)[0] == "denied"


def test_a_model_whose_limit_is_not_known_always_gets_a_cap():
    rates = {"input_mtok": 1, "output_mtok": 1}
    meter = LlmMeter(prices={"new": rates, "known": rates | {"max_output_tokens": 8000}})

    def cap(model):
        return negotiate(quote(CHAT, meter=meter, model=model, max_tokens=...), 100 * USD)[0]

    assert (cap("new"), cap("known")) == (32_768, None)


@pytest.mark.parametrize("unit", ["USD/6", "USD", "tokens"])
def test_whatever_the_budget_the_hold_covers_the_cap_and_fits(unit):
    chance, permitted = random.Random(7), 0
    quotes = [uncapped(unit=unit), uncapped(unit=unit, n=3), quote(CONVERSE, unit=unit)]
    for _ in range(500):
        quoted = chance.choice(quotes)
        limit = int(quoted.worst_case * 10 ** chance.uniform(-3, 1))
        most = chance.choice([None, chance.randint(1, quoted.worst_case)])
        held, held_for_s = chance.randint(0, limit), chance.choice([1, 99])
        cap, amount, _ = negotiate(quoted, limit, held, held_for_s, max_amount=most)
        if cap != "denied":
            permitted += 1
            assert quoted.hold(cap or quoted.most_output) <= amount <= limit
            assert 1024 <= (cap or 1024) <= quoted.most_output
            assert amount <= max(most or amount, quoted.hold(1024))
    assert permitted > 200


@pytest.mark.parametrize(
    ("path", "asked", "added"),
    [
        (CHAT, {"max_tokens": ...}, {"max_completion_tokens": 5000}),
        (
            CHAT,
            {"max_tokens": None, "at": "api.mistral.ai", "model": "mistral-large-latest"},
            {"max_tokens": 5000},
        ),
        (RESPONSES, {"max_output_tokens": ...}, {"max_output_tokens": 5000}),
        (
            CONVERSE,
            {"inferenceConfig": {"topP": 0.5}},
            {"inferenceConfig": {"topP": 0.5, "maxTokens": 5000}},
        ),
    ],
)
def test_the_cap_is_written_where_the_provider_reads_it(path, asked, added):
    made = call(path, 5000, **asked)

    assert json.loads(made.body) == json.loads(made.quote.content) | added


def test_a_request_that_needs_nothing_is_sent_byte_for_byte():
    assert call(CHAT).body == body(CHAT)


def test_a_server_that_knows_the_cap_by_its_other_name_gets_that_from_then_on():
    meter = LlmMeter(prices={"ours": {"input_mtok": 1, "output_mtok": 1}})
    asked = {"meter": meter, "model": "ours", "max_tokens": ...}
    made = call(CHAT, 5000, **asked)
    assert json.loads(made.body)["max_tokens"] == 5000

    assert made.amend(400, b"Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.")
    made.answered(200, {}, b"{}")

    for sent in (made.body, call(CHAT, 5000, **asked).body):
        assert json.loads(sent).keys() & {"max_tokens", "max_completion_tokens"} == {
            "max_completion_tokens"
        }


def test_a_cap_above_the_models_own_limit_is_lowered_and_remembered_once_that_works():
    meter = LlmMeter()
    made = call(CONVERSE, 50_000, meter)
    too_high = b'{"message":"The maximum tokens you requested exceeds the model limit of 10000."}'

    assert not made.amend(400, b'{"message":"Malformed input request"}')
    assert made.amend(400, too_high)
    assert (made.cap, call(CONVERSE, 50_000, meter).cap) == (10_000, 50_000)
    made.answered(200, {}, b"{}")
    assert call(CONVERSE, 50_000, meter).cap == 10_000
    assert made.amend(400, b'{"message":"maxTokens is invalid"}')
    assert (made.cap, made.amend(400, b'{"message":"maxTokens is invalid"}')) == (4096, False)
    assert not call(CHAT).amend(400, too_high)
