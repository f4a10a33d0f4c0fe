"""The gateway's own CPU for a warm call in each tier, its added latency, and its memory.

The gateway runs in a process of its own, against the local stack's tables. Tokenizer rows use the
vocabularies in ./vocabularies or EARMARK_VOCABULARIES, and are left out where one is absent.
"""

import multiprocessing
import os
import resource
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median

import httpx2

from earmark import Client
from earmark.local import Stack, aws
from earmark.local.template import PROJECT
from earmark.pricing.vocabularies import default_directory
from tests.benchmarks.measuring import peak_megabytes, seconds
from tests.gateway import puppet as puppets
from tests.gateway.hiring import Hirer, message, rpc
from tests.gateway.puppet import EVENTS, event, result, task
from tests.gateway.serving import listening

TARGET_MS = 10
CALLS = 150
PROSE = "The tide rises twice a day, and its range is 3 m at the quay. "
KILOBYTE = (PROSE * 17)[:1024]
STREAM_MB = 50
MODELS = {
    "o200k_base": {"provider": "openai", "model": "gpt-4o"},
    "tekken": {"provider": "mistral", "model": "mistral-large-latest"},
    "gemma3": {"provider": "google", "model": "gemini-2.5-pro"},
}


def gateway_process(environment, listener, line):
    def report():
        with suppress(EOFError):
            while line.recv():
                peak = peak_megabytes(resource.getrusage(resource.RUSAGE_SELF))
                line.send((time.process_time(), peak))
        os._exit(0)

    os.environ.update(environment)
    sys.path.insert(0, str(PROJECT / "functions"))
    sys.stdout = Path(os.devnull).open("w")  # noqa: SIM115
    from gateway import app

    threading.Thread(target=report, daemon=True).start()
    app.serve(app.from_environment(), listener)


@contextmanager
def gateway(stack):
    """Its URL, and a function that gives its CPU seconds and peak megabytes."""
    listener, url = listening()
    environment = aws.environment(stack.aws_endpoint, "benchmark") | {
        "LEDGER_TABLE": stack.store.ledger_table,
        "INBOX_TABLE": stack.store.inbox_table,
        "UPSTREAM_TIMEOUT_SECONDS": "300",
        "GATEWAY_URL": url,
    }
    spawning = multiprocessing.get_context("spawn")
    ours, theirs = spawning.Pipe()
    process = spawning.Process(target=gateway_process, args=(environment, listener, theirs))
    process.start()
    try:
        yield url, lambda: ours.send(True) or ours.recv()
    finally:
        ours.send(False)
        process.join()


def row(name, tier, hirer, puppet, usage, cost=None):
    def call(url, number):
        answer = task(text=KILOBYTE, task_id=f"t{number}", metadata={"cost": cost})
        puppet.answers(result(answer))
        body = rpc("SendMessage", message=message(text=KILOBYTE))
        taken = 1000 * seconds(lambda: hirer.http.post(url, json=body, headers=hirer.headers))
        hirer.stack.settled()
        return taken

    for number in range(-5, 0):
        call(hirer.url, number)
    before, _ = usage()
    pairs = [(call(hirer.url, n), call(puppet.url, n)) for n in range(CALLS)]
    cpu_ms = 1000 * (usage()[0] - before) / CALLS
    assert hirer.observed() == [("occurred", tier)] * (CALLS + 5)
    through, direct = map(median, zip(*pairs, strict=True))
    verdict = "meets" if cpu_ms <= TARGET_MS else "MISSES"
    print(f"{name:32}{cpu_ms:8.1f}{direct:10.1f}{through - direct:9.1f}  {verdict}", flush=True)


def stream(hirer, puppet, usage):
    artifact = {"artifactId": "a", "parts": [{"text": KILOBYTE * 10}]}
    chunk = event({"artifactUpdate": {"taskId": "t1", "artifact": artifact, "append": True}})
    chunks = [chunk] * (STREAM_MB * 10**6 // len(chunk))
    puppet.answers(event(task("WORKING")), *chunks, event(task()), headers=EVENTS)
    cpu_before, peak_before = usage()
    with hirer.streaming() as answer:
        size = sum(map(len, answer.iter_raw()))
    cpu, peak = usage()
    assert hirer.observed() == [("occurred", "generic")]
    print(
        f"A stream of {size / 1e6:.0f} MB took {cpu - cpu_before:.1f} s of CPU, and peak memory "
        f"went from {peak_before:.0f} to {peak:.0f} MB."
    )


def main():
    with (
        Stack(gateway_port=0, sweep_seconds=None) as stack,
        Client(stack.url, stack.admin_key) as admin,
        puppets.running() as puppet,
        httpx2.Client(timeout=300, trust_env=False) as http,
        gateway(stack) as (url, usage),
    ):

        def hire(**settings):
            return Hirer(stack, admin, http, puppet.url, 10**15, url, ceiling=10**6, **settings)

        print(f"{'1 KB each way, in ms':32}{'own CPU':>8}{'direct':>10}{'added':>9}")
        cost = {"input_tokens": 900, "output_tokens": 300, **MODELS["o200k_base"]}
        row("self_reported", "self_reported", hire(), puppet, usage, cost)
        row("generic", "generic", hire(), puppet, usage)
        stream(hire(), puppet, usage)
        for name, model in MODELS.items():
            if (default_directory() / name).exists():
                tier = "provider_tokenizer"
                row(f"{tier}, {name}", tier, hire(**model), puppet, usage)
            else:
                print(f"{name} is absent: `earmark vocabularies add {name}` adds it.")
    print(f"Target: {TARGET_MS} ms of own CPU. Added latency is mostly the emulator's.")


if __name__ == "__main__":
    main()
