"""Runs `demur` in a real process, on a free loopback port."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import IO, TypeVar

import httpx

DEMUR = [sys.executable, "-m", "demur.cli"]

T = TypeVar("T")
Start = Callable[[Sequence[object], Mapping[str, str], IO[bytes]], subprocess.Popen[bytes]]
"""Starts a command with these arguments, this environment and this file for its output."""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def environment(**variables: str) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("DEMUR_")}
    return inherited | variables


def wait_until(condition: Callable[[], T], seconds: float = 60, pause: float = 0.02) -> T:
    """The first true value of `condition()`. The time limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "What was waited for never happened."
        time.sleep(pause)
    return value


def start_cold(
    arguments: Sequence[object], env: Mapping[str, str], log: IO[bytes]
) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [*DEMUR, *map(str, arguments)],
        env=env,
        stdout=log,
        stderr=subprocess.STDOUT,
        start_new_session=True,  # So that its workers can be ended with it.
    )


class Server:
    def __init__(self, process: subprocess.Popen[bytes], port: int, log: IO[bytes]) -> None:
        self.process, self.port, self._log = process, port, log
        self.url = f"http://127.0.0.1:{port}"
        self.client = httpx.Client(base_url=self.url, timeout=60, trust_env=False)

    def output(self) -> str:
        return os.pread(self._log.fileno(), 1 << 20, 0).decode()

    def is_ready(self) -> bool:
        assert self.process.poll() is None, self.output()
        try:
            return self.client.get("/readyz").is_success
        except httpx.TransportError:
            return False

    def kill(self) -> None:
        """SIGKILL for the process and its workers."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.kill()  # A fork may not have its own session yet.
        self.process.wait()


@contextmanager
def running(
    *arguments: object,
    port: int | None = None,
    env: Mapping[str, str] | None = None,
    start: Start = start_cold,
) -> Iterator[Server]:
    """`demur ARGUMENTS --port P`, once it is ready; killed at the end of the block."""
    port = port or free_port()
    with tempfile.TemporaryFile() as log:
        process = start([*arguments, "--port", port], environment(**env or {}), log)
        server = Server(process, port, log)
        try:
            wait_until(server.is_ready, seconds=180)
            yield server
        finally:
            server.client.close()
            server.kill()
