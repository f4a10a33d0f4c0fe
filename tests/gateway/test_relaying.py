"""The gateway changes nothing but the cards, and shows a caller nothing but its own."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from a2a.types import GetExtendedAgentCardRequest, GetTaskRequest, TaskState

from earmark.a2a.cards import CARD_PATH
from gateway.caller import KEEP_ALIVE
from tests.gateway.agent import DIALECTS, REPLY
from tests.gateway.hiring import code, message, request, rpc, sent
from tests.gateway.puppet import EVENTS, JSON, event, result, task


@pytest.mark.parametrize("streaming", [True, False], ids=["streamed", "whole"])
@pytest.mark.parametrize("dialect", DIALECTS, ids=" ".join)
def test_the_official_client_hires_the_agent(hire, agent, dialect, streaming):
    hirer = hire(agent.url)

    async def hire_and_look(client):
        await sent(client)
        return await client.get_task(GetTaskRequest(id=agent.runs[0]))

    done = hirer.officially(hire_and_look, dialect, streaming=streaming)

    assert done.status.state == TaskState.TASK_STATE_COMPLETED
    assert done.artifacts[0].parts[0].text == REPLY
    assert (hirer.totals(), hirer.observed()) == ((5, 0), [("occurred", "generic")])


@pytest.mark.parametrize("method", ["SendMessage", "SendStreamingMessage"])
def test_bytes_are_relayed_unchanged_both_ways(hire, agent, method):
    document = rpc(method, message=message(text="naïve 東京", metadata={"n": 1.50}))
    body = json.dumps(document, indent=3, ensure_ascii=False).encode() + b"\r\n"

    answer = hire(agent.url).post(body)

    assert (agent.exchanges[-1].body, len(agent.runs)) == (body, 1)
    assert answer.content.replace(KEEP_ALIVE, b"") == agent.exchanges[-1].answer


def test_unknown_fields_and_odd_framing_pass_through(hire, puppet):
    stream = b"\xef\xbb\xbf: hello\r\rid: 1\r\n" + event(task(text="four", novel=[1e400]))
    puppet.answers(*(bytes([byte]) for byte in stream), headers=EVENTS | {"x-trace": "7"})
    hirer = hire(puppet.url)

    answer = hirer.send("SendStreamingMessage", novel={"a": None})

    assert (answer.content, answer.headers["x-trace"]) == (stream, "7")
    assert b'"novel"' in puppet.calls[0].body
    assert hirer.totals() == (3, 0)


def test_the_first_event_arrives_before_the_agent_finishes(hire, agent):
    hirer, agent.does = hire(agent.url), agent.translate_once_let_through

    async def open_the_gate_on_hearing(client):
        events = client.send_message(request())
        await anext(events)
        agent.gate.set()
        return [heard async for heard in events][-1]

    last = hirer.officially(open_the_gate_on_hearing)

    assert last.status_update.status.state == TaskState.TASK_STATE_COMPLETED


@pytest.mark.slow
def test_a_task_of_20_seconds_completes(hire, agent):
    async def think(work):
        await work.begin()
        await asyncio.sleep(20)
        await work.produce()
        await work.stop()

    hirer, agent.does = hire(agent.url), think

    with ThreadPoolExecutor() as pool:
        # The official client waits 5 s by default, which only keep-alives get it past.
        streamed = pool.submit(hirer.officially, sent, timeout=5)
        whole = pool.submit(hirer.officially, sent, streaming=False)

    assert streamed.result()[-1].status_update.status.state == TaskState.TASK_STATE_COMPLETED
    assert whole.result()[-1].task.status.state == TaskState.TASK_STATE_COMPLETED
    assert hirer.totals() == (10, 0)


def test_a_keep_alive_never_lands_inside_an_event(hire, puppet):
    first, last = event(task("WORKING")), event(task())
    puppet.answers(first + last[:30], 2.5, last[30:], headers=EVENTS)

    assert hire(puppet.url).send("SendStreamingMessage").content == first + KEEP_ALIVE + last


def test_the_public_card_points_only_at_the_gateway(hire, agent):
    hirer = hire(agent.url)

    answer = hirer.http.get(hirer.url + CARD_PATH)

    card = answer.json()
    assert agent.url not in answer.text
    assert card["url"] == hirer.url
    assert [
        (each["protocolBinding"], each["protocolVersion"], each["url"])
        for each in card["supportedInterfaces"]
    ] == [(*dialect, hirer.url) for dialect in DIALECTS]


@pytest.mark.parametrize("dialect", DIALECTS[:3], ids=" ".join)
def test_the_extended_card_points_only_at_the_gateway(hire, agent, dialect):
    hirer = hire(agent.url)

    card = hirer.officially(
        lambda client: client.get_extended_agent_card(GetExtendedAgentCardRequest()), dialect
    )

    assert card.name == "translator, at length"
    assert {interface.url for interface in card.supported_interfaces} == {hirer.url}


def test_on_aws_the_card_takes_its_address_from_api_gateway(hire, agent, own_gateway):
    hirer = hire(agent.url, via=own_gateway(on_aws=True))
    path = f"/live/a2a/{hirer.upstream}"
    context = json.dumps({"domainName": "api.example", "path": path + CARD_PATH})

    headers = {"x-amzn-request-context": context, "Host": "forged.example"}
    card = hirer.http.get(hirer.url + CARD_PATH, headers=headers).json()

    assert card["url"] == f"https://api.example{path}"


@pytest.mark.parametrize(
    ("header", "expected"),
    [(None, {"authorization": "Bearer s3cret"}), ("X-Api-Key", {"x-api-key": "s3cret"})],
)
def test_the_upstream_gets_its_own_credential_and_never_the_callers(hire, puppet, header, expected):
    hirer = hire(puppet.url, credential="s3cret", credential_header=header)
    smuggled = {"Cookie": "a=b", "X-Copy": hirer.secret, "X-Api-Key": "mine", "X-Trace": "7"}

    answer = hirer.post(rpc("SendMessage", message=message()), headers=smuggled)

    (call,) = puppet.calls
    assert call.headers.items() >= (expected | {"x-trace": "7"}).items()
    assert "cookie" not in call.headers
    assert hirer.secret not in repr(puppet.exchanges)
    public = [answer.text, repr(hirer.admin.upstream(hirer.upstream)), *hirer.stack.logs]
    assert not any("s3cret" in text or hirer.secret in text for text in public)


def test_a_key_inside_the_message_is_not_passed_on(hire, puppet):
    hirer = hire(puppet.url)

    assert code(hirer.send(text=f"My key is {hirer.secret}")) == "invalid_request"
    assert puppet.exchanges == []


def test_a_redirect_is_neither_followed_nor_shown(hire, puppet, agent):
    puppet.answers(status=307, headers={"location": f"{agent.url}/rpc"})

    answer = hire(puppet.url).send()

    assert (answer.status_code, code(answer)) == (502, "upstream_redirect")
    assert "location" not in answer.headers
    assert agent.exchanges == []


@pytest.mark.parametrize("path", ["/rpc", "/mine/../rpc", "/mine/%2e%2e/rpc"])
def test_a_card_cannot_lead_away_from_the_registered_address(hire, puppet, agent, path):
    interface = {"url": agent.url + path, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
    puppet.card = {"supportedInterfaces": [interface]}

    hire(f"{puppet.url}/mine").send()

    assert ([call.path for call in puppet.calls], agent.exchanges) == (["/mine"], [])


@pytest.mark.parametrize("prefix", ["/%2e%2e", "/..%2f..", "/other", "/@127.0.0.1:1"])
def test_a_path_cannot_lead_away_from_the_registered_address(hire, puppet, prefix):
    hirer = hire(f"{puppet.url}/mine")

    answer = hirer.post({"message": message()}, f"{prefix}/message:send")

    assert (code(answer), puppet.calls) == ("unknown_tenant", [])
    assert hirer.totals() == (0, 0)


def test_a_caller_sees_only_its_own_tasks(hire, agent):
    owner = hire(agent.url)
    rival = owner.colleague()
    theirs = owner.send().json()["result"]["task"]
    own = rival.send().json()["result"]["task"]
    task_id, asked = theirs["id"], len(agent.exchanges)

    attempts = [
        *(rival.post(rpc(m, id=task_id)) for m in ("GetTask", "CancelTask", "SubscribeToTask")),
        rival.post(rpc("tasks/get", id=task_id)),
        rival.post(rpc("CreateTaskPushNotificationConfig", task_id=task_id, url=agent.url)),
        rival.get(f"/tasks/{task_id}"),
        rival.get(f"/v1/tasks/{task_id}"),
        rival.get(f"/tasks/{own['id']}?id={task_id}"),
        rival.send(taskId=task_id),
        rival.send(referenceTaskIds=[task_id]),
    ]

    assert {code(attempt) for attempt in attempts} == {"task_not_found"}
    assert code(rival.send(contextId=theirs["contextId"])) == "context_taken"
    assert len(agent.exchanges) == asked
    for page in (rival.post(rpc("ListTasks")).json()["result"], rival.get("/tasks").json()):
        assert ([each["id"] for each in page["tasks"]], page["totalSize"]) == ([own["id"]], 1)


def test_a_rotated_key_keeps_its_tasks(hire, puppet):
    hirer = hire(puppet.url)
    hirer.send()
    puppet.answers(result(task()["task"]), headers=JSON)

    assert hirer.colleague("planner").post(rpc("GetTask", id="t1")).json()["result"]["id"] == "t1"
