import pytest

from earmark.service import authorizations, keys
from tests.store.helpers import AGENT, COMMIT, PUT, READ, authorization


def deepest(calls, depth):
    budget_id = calls.create(period={"every": "day"}).id
    for _ in range(depth):
        budget_id = calls.delegate("c", 1000, on=budget_id).budget.id
    return budget_id


@pytest.mark.parametrize("depth", range(6))
def test_an_uncontended_authorization_makes_two_round_trips(calls, network, service, clock, depth):
    budget_id = deepest(calls, depth)
    # A new period is recorded in the same commit. A sub-budget would not live to see it.
    clock.ms += 0 if depth else 24 * 3_600_000
    authenticator, (_, secret) = keys.Authenticator(service), keys.issue(service, "a", [], "*")
    authenticator.key_for(secret)

    for key, amount, expected in [
        ("permit", 1000, [READ, COMMIT]),
        ("denial", 1, [READ, COMMIT]),
        ("permit", 1000, [READ]),
    ]:
        network.calls.clear()
        authenticator.key_for(secret)
        calls.authorize(key, amount, on=budget_id)
        assert network.calls == expected


def test_ancestors_are_read_consistently_and_not_locked(calls, network):
    budget_id, sent = deepest(calls, 2), []
    network.before(READ, sent.append)
    network.before(COMMIT, sent.append)

    calls.authorize("a", 1, on=budget_id)

    read, commit = sent
    assert all(table["ConsistentRead"] for table in read["RequestItems"].values())
    written = {action["Put"]["Item"]["pk"]["S"] for action in commit["TransactItems"]}
    assert written == {"BUDGET#b.c.c", "JOURNAL#b.c.c", "OP#b.c.c#a"}


def test_an_authorization_moves_no_more_bytes_when_there_are_more_holds(calls, store):
    calls.create(10**6)
    sizes = []
    store.client.meta.events.register(
        f"after-call.dynamodb.{READ}",
        lambda http_response, **_: sizes.append(len(http_response.content)),
    )
    for number in range(40):
        calls.authorize(f"op{number}", 1)

    assert len(set(sizes[10:])) == 1


def test_a_check_only_reads(calls, network, service):
    calls.create(10)
    network.calls.clear()

    assert authorizations.check(service, "b", AGENT, authorization("a", 11)).reason == "over_limit"
    assert network.calls == [READ]


def test_an_observation_writes_once_and_a_repeat_not_at_all(calls, network):
    calls.create()
    calls.authorize("a", 10)
    network.calls.clear()

    calls.observe("a", "occurred")
    calls.observe("a", "occurred")

    assert network.calls == [READ, PUT, READ]
