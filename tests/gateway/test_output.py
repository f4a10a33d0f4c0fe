"""All output that passes is charged once, by whatever way and in whatever shape it comes."""

import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from earmark.a2a.answers import read_answer
from earmark.a2a.faults import Dialect
from earmark.relay import documents
from tests.api.helpers import eventually
from tests.gateway.hiring import CEILING, code, rpc
from tests.gateway.puppet import CUT, EVENTS, chunk, event, result, said, status, task

ASKED = 2
# 25,000 tokens.
LONG = said({"text": "four" * 25_000})
LATER = {"returnImmediately": True}


@pytest.mark.parametrize("ending", [[], [CUT]], ids=["ended", "cut"])
@pytest.mark.parametrize("history", [[], [LONG]], ids=["forgotten", "repeated"])
def test_what_a_stream_brought_before_it_stopped_early_is_charged(hire, puppet, ending, history):
    hirer = hire(puppet.url)
    events = [task("WORKING"), status("WORKING", message=LONG), chunk("1234", False)]
    puppet.answers(*map(event, events), *ending, headers=EVENTS)
    hirer.send("SendStreamingMessage")

    puppet.answers(result(task(text="12345678", history=history)["task"]))
    hirer.stack.invoke("poll", {})

    assert hirer.totals() == (ASKED + 25_002, 0)


def test_what_was_read_of_an_unfinished_task_is_charged_though_its_end_lacks_it(hire, puppet):
    hirer = hire(puppet.url)
    puppet.answers(result(task("WORKING")))
    hirer.send(configuration=LATER)
    for shown in (task("WORKING", history=[LONG]), task("WORKING", history=[LONG]), task()):
        puppet.answers(result(shown["task"]))
        hirer.post(rpc("GetTask", id="t1"))

    assert hirer.totals() == (ASKED + 25_000, 0)


def test_a_stream_and_a_reply_that_overlap_are_each_charged_for_what_is_their_own(hire, puppet):
    hirer = hire(puppet.url)
    first = [task("WORKING"), status("WORKING", message=LONG), chunk("1234", False)]
    puppet.answers(*map(event, first), 1, headers=EVENTS)

    with hirer.streaming() as answer:
        next(lines := answer.iter_lines())
        puppet.answers(result(task(text="1234" * 100)["task"]))
        hirer.post(rpc("GetTask", id="t1"))
        list(lines)

    assert hirer.totals() == (ASKED + 25_000 + 100, 0)


@pytest.mark.parametrize("look", [rpc("ListTasks"), None], ids=["JSONRPC", "REST"])
def test_history_that_was_left_out_is_charged_when_a_list_shows_it(hire, agent, look):
    async def talk(work):
        await work.begin()
        await work.stop("WORKING", says="four" * 25_000)
        await work.stop()

    hirer, agent.does = hire(agent.url), talk
    hirer.send(configuration={"historyLength": 0})
    assert hirer.totals() == (ASKED, 0)

    for _ in range(2):
        assert "fourfour" in (hirer.post(look) if look else hirer.get("/tasks")).text

    assert (hirer.totals(), len(hirer.observed())) == ((ASKED + 25_000, 0), 2)


def test_a_list_which_leaves_artifacts_out_does_not_conclude_a_turn(hire, agent):
    hirer, agent.does = hire(agent.url), agent.translate_once_let_through
    hirer.send(configuration=LATER)
    agent.gate.set()

    eventually(lambda: "COMPLETED" in hirer.post(rpc("ListTasks")).text)
    assert hirer.totals() == (0, CEILING)
    hirer.stack.invoke("poll", {})
    assert hirer.totals() == (5, 0)


def test_the_output_of_a_turn_that_failed_passes_to_the_next(hire, puppet):
    hirer = hire(puppet.url)
    puppet.answers(result(task("INPUT_REQUIRED")))
    hirer.send()
    refusal = b'data: {"error": {"code": -32602}}\n\n'
    puppet.answers(event({"task": {"id": "t1", "history": [LONG]}}), refusal, headers=EVENTS)
    hirer.send("SendStreamingMessage", taskId="t1")

    puppet.answers(result(task(history=[LONG])))
    hirer.send(taskId="t1")

    assert hirer.totals() == (2 * ASKED + 25_000, CEILING)


@pytest.mark.parametrize(
    ("step", "most_entries"),
    [
        (lambda part: [{"message": said(part)}], 2),
        (lambda part: [status("INPUT_REQUIRED", message=said(part))], 2),
        (lambda part: [status("WORKING"), status("AUTH_REQUIRED", message=said(part))], 4),
    ],
    ids=["a message", "a pause", "many pauses"],
)
def test_an_answer_in_300_chunks_writes_a_few_entries(hire, puppet, step, most_entries):
    hirer = hire(puppet.url)
    events = [each for number in range(300) for each in step({"text": f"{number:04}"})]
    puppet.answers(*map(event, events), headers=EVENTS)

    hirer.send("SendStreamingMessage")

    assert hirer.totals() == (ASKED + 300, 0)
    assert len(hirer.observed()) <= most_entries


def nested(depth):
    """Written out, since Python's own encoder would not go so deep."""
    part = "".join('{"file":' if level % 2 else '{"File":' for level in range(depth))
    return result(task(text="?")).replace(b'{"text": "?"}', f"{part}1{'}' * depth}".encode())


@pytest.mark.parametrize("polled", [False, True], ids=["answered", "polled"])
def test_a_task_that_is_nested_600_deep_is_charged_by_its_size(hire, puppet, polled):
    hirer = hire(puppet.url)
    puppet.answers(result(task("WORKING")) if polled else nested(600))

    answer = hirer.send()
    puppet.answers(nested(600))
    hirer.stack.invoke("poll", {})

    consumed, reserved = hirer.totals()
    assert (answer.status_code, reserved) == (200, 0)
    assert consumed == pytest.approx(600 * 9 / 4, abs=20)


def test_a_task_that_cannot_be_read_keeps_no_other_from_being_polled(hire, puppet, agent):
    unlucky, other = hire(puppet.url), hire(agent.url)
    agent.does = agent.translate_once_let_through
    puppet.answers(result(task("WORKING")))
    for hirer in (unlucky, other):
        hirer.send(configuration=LATER)
    puppet.answers(nested(1_000_000))  # deeper than a reader's stack allows
    agent.gate.set()

    eventually(lambda: other.stack.invoke("poll", {}) or other.totals() == (5, 0))

    assert unlucky.totals() == (0, CEILING)


@pytest.mark.parametrize(
    "place", [b'{"text": "?"}', b'"?"', b'"!"'], ids=["parts", "text", "metadata"]
)
def test_an_answer_of_small_objects_is_read_in_little_memory(place):
    objects = b"[%s]" % b",".join([b"{}"] * 2_000_000)
    body = result(task(text="?", metadata={"x": "!", "cost": {"cost_usd": 1}}))
    body = body.replace(place, objects)

    tracemalloc.start()
    read = read_answer(body, Dialect.JSONRPC)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert (read.task_id, read.state, read.cost) == ("t1", "completed", {"cost_usd": 1})
    assert (read.unread_bytes > len(objects)) == (place != b'"!"')
    assert peak < 3 * len(body)


def test_a_poll_reads_a_large_answer(hire, puppet):
    hirer = hire(puppet.url)
    puppet.answers(result(task("WORKING")))
    hirer.send(configuration=LATER)
    puppet.answers(result(task(text="four" * 10**6)["task"]))

    hirer.stack.invoke("poll", {})

    assert hirer.totals() == (ASKED + 10**6, 0)


def test_what_is_too_large_to_read_is_relayed_and_never_free(
    hire, puppet, own_gateway, monkeypatch
):
    for module in ("gateway.relay", "gateway.a2a.followers"):
        monkeypatch.setattr(f"{module}.LARGEST_READ_BYTES", 1000)
    hirer, large = hire(puppet.url, via=own_gateway()), "four" * 500

    puppet.answers(result(task(text=large)))
    assert (hirer.send().content, hirer.totals()) == (result(task(text=large)), (0, CEILING))
    assert code(hirer.post(rpc("ListTasks"))) == "upstream_unreadable"

    stream = event(chunk(large, False)) + event(status("COMPLETED"))
    puppet.answers(stream[:1500], 0.05, stream[1500:], headers=EVENTS)
    assert hirer.send("SendStreamingMessage").content == stream
    assert hirer.totals() == (ASKED + len(event(chunk(large, False))) // 4, CEILING)


VALUES = st.recursive(
    st.text('[]{},"\\a'),
    lambda inner: st.lists(inner) | st.dictionaries(st.text('{"\\', max_size=3), inner),
)


def depth_of(value):
    if isinstance(value, str):
        return 0
    return 1 + max(map(depth_of, value.values() if isinstance(value, dict) else value), default=0)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(VALUES, st.integers(1, 7))
def test_only_real_nesting_counts_as_depth(value, slice_bytes):
    def wrapped(levels):
        return ("[" * levels + json.dumps(value) + "]" * levels).encode()

    room = documents.DEEPEST - depth_of(value)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(documents, "_SLICE_BYTES", slice_bytes)
        assert documents.load_answer(wrapped(room)) == json.loads(wrapped(room))
        with pytest.raises(documents.TooComplex):
            documents.load_answer(wrapped(room + 1))
