"""The engine under the local stack. A race test means nothing unless these hold."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from botocore.exceptions import ClientError

from earmark.local import aws, triggers
from earmark.local.triggers import Subscriber
from tests.local.ledger_table import Ledger, revision_is


@pytest.fixture
def ledger(local_aws, template):
    return Ledger(local_aws, template)


def test_racing_transactions_take_distinct_revisions_and_lose_no_other_write(ledger):
    ledger.write(ledger.put("head", revision=0))
    head = {"pk": {"S": "head"}, "sk": {"S": "-"}}

    def contend(turn):
        read = ledger.client.get_item(TableName=ledger.name, Key=head)["Item"]
        revision = int(read["revision"]["N"])
        ledger.client.put_item(**ledger.put("bystander", str(turn))["Put"])
        cancelled = ledger.write(
            ledger.put("entry", str(turn)),
            ledger.put("head", condition=revision_is(revision), revision=revision + 1),
        )
        return None if cancelled else revision + 1

    with ThreadPoolExecutor(8) as pool:
        won = sorted(filter(None, pool.map(contend, range(120))))

    partitions = [item["pk"]["S"] for item in ledger.items()]
    assert 0 < len(won) < 120
    assert won == list(range(1, len(won) + 1))
    assert partitions.count("entry") == len(won)
    assert partitions.count("bystander") == 120


def test_a_cancelled_transaction_leaves_items_indexes_and_stream_as_they_were(ledger):
    ledger.write(
        ledger.put("replaced", holdPk="b", decidedRevision=1),
        ledger.put("deleted", holdPk="b", decidedRevision=2),
        ledger.put("checked", holdPk="b", decidedRevision=3),
    )
    before = ledger.items(), ledger.items(IndexName="holds")
    records = ledger.follow_stream()

    def on(pk):
        return {"TableName": ledger.name, "Key": {"pk": {"S": pk}, "sk": {"S": "-"}}}

    reasons = ledger.write(
        ledger.put("replaced"),
        ledger.put("created", holdPk="b", decidedRevision=4),
        {"Delete": on("deleted")},
        {"ConditionCheck": {**on("checked"), "ConditionExpression": "attribute_exists(pk)"}},
        ledger.put("head", condition=revision_is(7)),
    )

    assert reasons == ["None"] * 4 + ["ConditionalCheckFailed"]
    assert (ledger.items(), ledger.items(IndexName="holds")) == before
    ledger.write(ledger.put("later"))
    assert [record["dynamodb"]["Keys"]["pk"]["S"] for record in records()] == ["later"]


def test_an_oversize_item_is_refused(ledger):
    with pytest.raises(ClientError, match="size"):
        ledger.client.put_item(**ledger.put("big", text="x" * 410 * 1024)["Put"])


def test_a_page_ends_at_one_megabyte(ledger):
    for number in range(5):
        ledger.write(ledger.put("big", str(number), text="x" * 350_000))

    pages = ledger.client.get_paginator("scan").paginate(TableName=ledger.name)

    assert [page["Count"] for page in pages] == [3, 2]


@pytest.mark.parametrize("forward", [True, False])
@pytest.mark.parametrize(
    ("condition", "wanted"),
    [
        ("= :n", lambda n: n == 10),
        ("< :n", lambda n: n < 10),
        ("<= :n", lambda n: n <= 10),
        ("> :n", lambda n: n > 10),
        (">= :n", lambda n: n >= 10),
        ("BETWEEN :n AND :n", lambda n: n == 10),
    ],
)
def test_paged_index_queries_agree_with_a_plain_model(ledger, condition, wanted, forward):
    rng, model = random.Random(7), {}
    for _ in range(2):
        written = {f"op{n:02}": (rng.choice("abb-"), rng.randrange(8, 13)) for n in range(40)}
        model |= written
        ledger.write(
            *(
                ledger.put(pk, decidedRevision=n, other="x", **({} if b == "-" else {"holdPk": b}))
                for pk, (b, n) in written.items()
            )
        )
    expected = sorted((n, pk) for pk, (b, n) in model.items() if b == "b" and wanted(n))

    pages = ledger.client.get_paginator("query").paginate(
        TableName=ledger.name,
        IndexName="holds",
        KeyConditionExpression=f"holdPk = :b AND decidedRevision {condition}",
        ExpressionAttributeValues={":b": {"S": "b"}, ":n": {"N": "10"}},
        ScanIndexForward=forward,
        Limit=3,
    )

    found = [item for page in pages for item in page["Items"]]
    assert expected
    assert [item["pk"]["S"] for item in found] == [
        pk for _, pk in expected[:: 1 if forward else -1]
    ]
    assert set(found[0]) == {"pk", "sk", "holdPk", "decidedRevision"}


def test_a_query_by_prefix_stays_in_its_partition(ledger):
    ledger.write(*(ledger.put(pk, sk) for pk in "abc" for sk in ("w", "x", "x1", "y")))

    found = ledger.client.query(
        TableName=ledger.name,
        KeyConditionExpression="pk = :b AND begins_with(sk, :x)",
        ExpressionAttributeValues={":b": {"S": "b"}, ":x": {"S": "x"}},
    )

    assert [(i["pk"]["S"], i["sk"]["S"]) for i in found["Items"]] == [("b", "x"), ("b", "x1")]


def test_text_keys_sort_by_their_bytes_and_numbers_by_their_value(ledger):
    texts = ["a", "a\0", "a\0b", "a!", "ab", "z", "\u00e9", "\uffff", "\U0001f600"]
    numbers = [-(10**20), -10, -9, 0, 9, 10, 2**53, 2**53 + 1, 10**30]
    pairs = list(zip(texts, numbers, strict=True))
    ledger.write(*(ledger.put("p", t, holdPk="p", decidedRevision=n) for t, n in pairs[::-1]))
    ledger.write(ledger.put("p\0", "a", holdPk="p\0", decidedRevision=1))

    def in_order(key, **options):
        found = ledger.client.query(
            TableName=ledger.name,
            KeyConditionExpression=f"{key} = :p",
            ExpressionAttributeValues={":p": {"S": "p"}},
            **options,
        )
        return [(item["sk"]["S"], int(item["decidedRevision"]["N"])) for item in found["Items"]]

    assert in_order("pk") == in_order("holdPk", IndexName="holds") == pairs


@pytest.mark.parametrize(
    "parts",
    [
        pytest.param(lambda t: [t.put("a"), t.put("a")], id="one item twice"),
        pytest.param(lambda t: [t.put(str(n)) for n in range(101)], id="101 items"),
        pytest.param(lambda t: [t.put(str(n), text="x" * 390_000) for n in range(11)], id="4 MB"),
        pytest.param(lambda t: [t.put("a"), t.put("b", "")], id="empty key"),
        pytest.param(lambda t: [t.put("a"), t.put("b", "x" * 1025)], id="long key"),
        pytest.param(
            lambda t: [t.put("a"), t.put("b", holdPk="", decidedRevision=1)], id="empty index key"
        ),
        pytest.param(
            lambda t: [t.put("a"), t.put("b", holdPk="b", decidedRevision="1")], id="key's type"
        ),
        pytest.param(
            lambda t: [t.put("a", condition={"ConditionExpression": "attribute_not_exists(name)"})],
            id="reserved word",
        ),
        pytest.param(
            lambda t: [
                t.put(
                    "a", condition=revision_is(1) | {"ConditionExpression": "attribute_exists(a)"}
                )
            ],
            id="unused value",
        ),
    ],
)
def test_what_dynamodb_refuses_is_refused_and_writes_nothing(ledger, parts):
    with pytest.raises(ClientError, match="ValidationException"):
        ledger.write(*parts(ledger))

    assert ledger.items() == []


def test_alerts_published_in_batches_reach_the_subscriber_once_each(local_aws, monkeypatch):
    monkeypatch.setattr(triggers, "KEPT_ALERTS", 2)
    sns = local_aws.client("sns")
    topic = sns.create_topic(Name=aws.new_stack_name())["TopicArn"]
    subscriber = Subscriber(local_aws, topic)
    kind = {"kind": {"DataType": "String", "StringValue": "threshold"}}

    for first in (0, 10):
        alerts = [{"n": n} for n in range(first, first + 10)]
        entries = [
            {"Id": str(at), "Subject": "s", "Message": json.dumps(a), "MessageAttributes": kind}
            for at, a in enumerate(alerts)
        ]
        answer = sns.publish_batch(TopicArn=topic, PublishBatchRequestEntries=entries)

        assert (len(answer["Successful"]), answer["Failed"]) == (10, [])
        assert subscriber.received(first) == alerts
    assert subscriber.received(20) == []
    assert subscriber.received(0) == [{"n": 18}, {"n": 19}]


def test_a_burst_of_alerts_arrives_whole_and_in_order(local_aws):
    sns = local_aws.client("sns")
    topic = sns.create_topic(Name=aws.new_stack_name())["TopicArn"]
    subscriber = Subscriber(local_aws, topic)

    for first in range(0, 49, 7):
        entries = [{"Id": str(n), "Message": str(n)} for n in range(first, first + 7)]
        sns.publish_batch(TopicArn=topic, PublishBatchRequestEntries=entries)

    assert subscriber.received(0) == list(range(49))
