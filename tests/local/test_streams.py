"""The local stream delivers as Lambda's event source mappings do."""

from dataclasses import replace

import pytest

from earmark.local import StackError, streams


@pytest.fixture
def mapping(template, monkeypatch):
    monkeypatch.setattr(streams, "RETRY_SECONDS", 0)
    return replace(template.stream_mappings()[0], retries=2, bisects=True)


def batches_delivered(mapping, numbers, answer):
    delivered = []

    def invoke(function, event):
        delivered.append("".join(r["dynamodb"]["SequenceNumber"] for r in event["Records"]))
        return answer(delivered[-1])

    streams.deliver(mapping, [{"dynamodb": {"SequenceNumber": n}} for n in numbers], invoke)
    return delivered


def test_a_reported_failure_is_retried_from_there_a_bounded_number_of_times(mapping):
    def fail_at_3(batch):
        return {"batchItemFailures": [{"itemIdentifier": "3"}]}

    assert batches_delivered(mapping, "1234", fail_at_3) == ["1234", "34", "34"]


def test_a_crash_splits_the_batch_until_the_bad_record_is_alone(mapping):
    def crash_on_2(batch):
        if "2" in batch:
            raise StackError

    assert batches_delivered(mapping, "1234", crash_on_2) == [
        "1234",
        "12",
        "1",
        "2",
        "2",
        "2",
        "34",
    ]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ({"a": {"S": [{"exists": True}]}}, True),
        ({"a": [{"exists": True}]}, False),
        ({"b": {"S": [{"exists": True}]}}, False),
        ({"a": {"S": ["y", "x"]}}, True),
        ({"a": {"S": ["y"]}}, False),
    ],
)
def test_filters_match_leaves_only(pattern, expected):
    assert streams.matches(pattern, {"a": {"S": "x"}}) is expected
