"""The CPU time that each function spends before it can take its first event."""

import os
import subprocess
import sys

from earmark.local import aws
from earmark.local.template import Template

RUNS = 9
TARGET = 1.5
BASELINE = "import boto3; boto3.client('dynamodb')"
# Nothing is sent: making a client opens no connection.
ENDPOINT = "http://127.0.0.1:1"


def cpu_ms(code, environment):
    program = f"{code}; import time; print(time.process_time())"
    return 1000 * float(subprocess.check_output([sys.executable, "-c", program], env=environment))


def main():
    shared = {"PATH": os.environ["PATH"], **aws.environment(ENDPOINT, "benchmark")}
    cases = {"boto3 and one client": (BASELINE, shared)}
    for function in Template().functions():
        environment = shared | function.environment | {"PYTHONPATH": str(function.code)}
        cases[function.name] = (f"import {function.handler.rpartition('.')[0]}", environment)
    rounds = [{name: cpu_ms(*case) for name, case in cases.items()} for _ in range(RUNS)]
    least = {name: min(times[name] for times in rounds) for name in cases}
    baseline = least["boto3 and one client"]

    print(f"Init CPU, least of {RUNS} fresh processes")
    for name, spent in least.items():
        print(f"{name:22}{spent:6.0f} ms{spent / baseline:7.2f} x")
    verdict = "meets" if least["authorize"] <= TARGET * baseline else "MISSES"
    print(f"authorize {verdict} its target of {TARGET} x")


if __name__ == "__main__":
    main()
