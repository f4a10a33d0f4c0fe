"""The sample events tell one story, and each runs through its real handler."""

import json

from earmark import Client
from earmark.definitions import Role
from earmark.local.streams import matches
from earmark.local.template import PROJECT
from earmark.service import keys
from earmark.service.runtime import Service

EVENTS = {path.stem: json.loads(path.read_text()) for path in (PROJECT / "events").glob("*.json")}


def test_every_function_has_a_sample_event(template):
    assert EVENTS.keys() == {function.name for function in template.functions()}


def test_each_stream_event_passes_its_own_filter_and_no_other(template):
    mappings = template.stream_mappings()
    for source in mappings:
        (record,) = EVENTS[source.function]["Records"]
        receivers = [m.function for m in mappings if any(matches(p, record) for p in m.patterns)]
        assert receivers == [source.function]


def test_the_events_create_hold_observe_settle_and_alert(stack):
    for role in (Role.ADMIN, Role.AGENT, Role.OBSERVER):
        keys.issue(Service(stack.store), role.value, [role], "*", f"example-{role}-secret")

    def run(function):
        return stack.invoke(function, EVENTS[function])

    with Client(stack.url, stack.admin_key) as admin:
        with stack.schedule_off(), stack.stream_losing_records():
            statuses = [
                run(function)["statusCode"] for function in ("admin", "authorize", "observe")
            ]
            held = admin.budget("example")
            answers = [run("settle"), run("alert")]
            settled = admin.budget("example")
            run("sweep")
            run("report")

        assert statuses == [201, 201, 202]
        assert answers == [{"batchItemFailures": []}] * 2
        assert (held.consumed, held.reserved) == (0, 42_000)
        assert (settled.consumed, settled.reserved) == (41_000, 0)
        assert admin.budget("example") == settled
    assert [alert["percent"] for alert in stack.alerts if alert["budget"] == "example"] == [80]
