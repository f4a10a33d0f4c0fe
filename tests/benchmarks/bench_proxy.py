"""The proxy's own CPU for each call, beside that of LiteLLM's proxy, in one run.

LiteLLM has no database here, and so keeps no budget. It is left out unless LITELLM names its
program, in an environment apart, and loopback is the only network: see docs/performance.md.
"""

import json
import os
import socket
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

import httpx2

from earmark import Client
from earmark.local import Stack
from tests.benchmarks import servers
from tests.benchmarks.measuring import seconds
from tests.gateway.puppet import EVENTS
from tests.proxy import provider as providers
from tests.proxy.calling import CREDENTIAL, GPT, Caller, list_price

KILOBYTE = ("The tide rises twice a day, and its range is 3 m at the quay. " * 17)[:1024]
ASKED = {"model": GPT, "messages": [{"role": "user", "content": KILOBYTE}]}
STREAMED = ASKED | {"stream": True, "stream_options": {"include_usage": True}}
LONG = {"model": GPT, "messages": ASKED["messages"] * 200}
EVENT_COUNT = 200
# The servers take turns, so that a busy moment on the machine falls on both.
ROUNDS = 5
LITELLM_KEY = "sk-benchmark-0123456789abcdef0123456789"
ROW = "{:36}{:>9}{:>9}{:>7}{:>12}{:>10}"


def stream(pause_seconds, count=EVENT_COUNT):
    events = providers.chat(STREAMED, words=[f" word{number}" for number in range(count)])
    paced = [step for event in events for step in (event, pause_seconds)]
    return (paced if pause_seconds else events), {"headers": EVENTS}


WHOLE = [providers.encoded(providers.chat(ASKED, words=[KILOBYTE]))], {}
# Each has its request, its answer, its calls in a round, and its target as a share of LiteLLM's.
CASES = {
    "1 KB each way": (ASKED, WHOLE, 100, 0.5),
    "200 KB in, 1 KB out": (LONG, WHOLE, 20, None),
    "2 MB in, 1 KB out": (LONG | {"messages": LONG["messages"] * 10}, WHOLE, 5, None),
    f"{EVENT_COUNT} events, as fast as they come": (STREAMED, stream(0), 20, 0.1),
    "2,000 events, as fast as they come": (STREAMED, stream(0, 2000), 3, 0.1),
    f"{EVENT_COUNT} events, 2 ms apart": (STREAMED, stream(0.002), 5, 0.1),
}


@contextmanager
def litellm(program, provider_url):
    model = {"model": f"openai/{GPT}", "api_base": f"{provider_url}/v1", "api_key": CREDENTIAL}
    settings = {
        "model_list": [{"model_name": GPT, "litellm_params": model}],
        "general_settings": {"master_key": LITELLM_KEY},
    }
    with tempfile.TemporaryDirectory() as folder:
        (config := Path(folder, "config.yaml")).write_text(json.dumps(settings))
        command = [program, "--config", config, "--host", "127.0.0.1", "--telemetry", "False"]
        environment = {
            "HOME": folder,
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "LITELLM_LOG": "ERROR",
        }
        with servers.started(lambda port: ([*command, "--port", str(port)], environment)) as server:
            yield server


def measure(case, provider, http, contenders, settle):
    """Each contender's CPU for a call and its median time, in ms."""
    asked, (chunks, options), calls, _ = CASES[case]
    body, cpu, times = json.dumps(asked).encode(), {}, {}
    words = sum(chunk.count(b" word") for chunk in chunks if isinstance(chunk, bytes))
    provider.answers(*chunks, **options)

    def call(url, key):
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        answer = http.post(f"{url}/chat/completions", content=body, headers=headers)
        assert answer.status_code == 200, answer.text
        assert answer.text.count(" word") == words
        assert '"error"' not in answer.text, answer.text[-500:]
        provider.exchanges.clear()

    for warming in (True, *[False] * ROUNDS):
        for name, (server, *target) in contenders.items():
            before = server.cpu_seconds if server else 0
            taken = [1000 * seconds(call, *target) for _ in range(3 if warming else calls)]
            settle()
            if not warming:
                times.setdefault(name, []).extend(taken)
                cpu[name] = cpu.get(name, 0) + (server.cpu_seconds - before if server else 0)
    return {name: (1000 * cpu[name] / (ROUNDS * calls), median(times[name])) for name in contenders}


def report(case, figures):
    (ours, our_ms), (_, direct_ms) = figures["Earmark"], figures["direct"]
    theirs, their_ms = figures.get("LiteLLM", (None, None))
    target = CASES[case][3]
    compared = ["-", "-", "-"]
    if theirs:
        verdict = target and f"{target} {'met' if ours <= target * theirs else 'MISSED'}"
        compared = [f"{theirs:.1f}", f"{ours / theirs:.3f}", verdict or "-"]
    added = f"{our_ms - direct_ms:.0f}, " + (f"{their_ms - direct_ms:.0f}" if theirs else "-")
    print(ROW.format(case, f"{ours:.1f}", *compared, added), flush=True)


def main():
    program = os.environ.get("LITELLM")
    if program and [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise SystemExit("LiteLLM is run only where loopback is the only network.")
    with ExitStack() as running:
        stack = running.enter_context(Stack(gateway_port=0, sweep_seconds=None))
        admin = running.enter_context(Client(stack.url, stack.admin_key))
        provider = running.enter_context(providers.running())
        http = running.enter_context(httpx2.Client(timeout=300, trust_env=False))
        ours = running.enter_context(servers.gateway(stack))
        caller = Caller(stack, admin, http, provider.url, limit=10**12, via=ours.url)
        contenders = {
            "direct": (None, provider.url, "none"),
            "Earmark": (ours, caller.url, caller.secret),
        }
        if program:
            theirs = running.enter_context(litellm(program, provider.url))
            contenders["LiteLLM"] = theirs, theirs.url, LITELLM_KEY

        print(
            ROW.format("CPU for a call, in ms", "Earmark", "LiteLLM", "ratio", "target", "added ms")
        )
        for case in CASES:
            report(case, measure(case, provider, http, contenders, lambda: stack.settled(60)))
        made = sum(3 + ROUNDS * calls for _, _, calls, _ in CASES.values())
        assert caller.totals() == (made * list_price(), 0)
        for name, (server, *_) in contenders.items():
            if server:
                print(
                    f"{name} started in {server.start_seconds:.1f} s, "
                    f"with {server.start_cpu_seconds:.1f} s of CPU, "
                    f"and peaked at {server.peak_megabytes:.0f} MB."
                )
    print("Earmark's added time is mostly the emulated tables'.")


if __name__ == "__main__":
    main()
