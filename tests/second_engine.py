"""Runs pytest against ministack: `python -m tests.second_engine MINISTACK [pytest arguments]`."""

import os
import socket
import subprocess
import sys
import tempfile
import time

LOOPBACK = "127.0.0.1"
START_SECONDS = 60


def free_port():
    with socket.create_server((LOOPBACK, 0)) as probe:
        return probe.getsockname()[1]


def wait_until_listening(engine, port):
    deadline = time.monotonic() + START_SECONDS
    while engine.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex((LOOPBACK, port)) == 0:
                return
        time.sleep(0.1)
    sys.exit("ministack did not start.")


def main(ministack, *arguments):
    port = free_port()
    with tempfile.TemporaryDirectory() as scratch:
        # By default it listens on every interface, opens further ports and tidies up Docker.
        settings = {
            "BIND_HOST": LOOPBACK,
            "GATEWAY_PORT": str(port),
            "SFTP_ENABLED": "0",
            "IOT_MTLS_ENABLED": "0",
            "DOCKER_HOST": f"unix://{scratch}/absent",
            "AWS_EC2_METADATA_DISABLED": "true",
            "LOG_LEVEL": "ERROR",
            "TMPDIR": scratch,
        }
        with subprocess.Popen([ministack], env=settings, stdout=subprocess.DEVNULL) as engine:
            try:
                wait_until_listening(engine, port)
                environment = {**os.environ, "EARMARK_TEST_ENGINE_URL": f"http://{LOOPBACK}:{port}"}
                return subprocess.call(
                    [sys.executable, "-m", "pytest", *arguments], env=environment
                )
            finally:
                engine.kill()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
