"""Runs `demur` in a real process, on a free loopback port.

`running` starts it from cold, as a user does. `forked` skips the imports, and suits most tests.
"""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress

import httpx

from tests.forks import Fork

DEMUR = [sys.executable, "-m", "demur.cli"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def environment(**variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("DEMUR_")}
    return inherited | variables


def wait_until(condition, seconds=60, pause=0.02):
    """The first true value of `condition()`. The time limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "What the test waited for never happened."
        time.sleep(pause)
    return value


def _start_cold(arguments, env, log):
    return subprocess.Popen(
        [*DEMUR, *map(str, arguments)],
        env=env,
        stdout=log,
        stderr=subprocess.STDOUT,
        start_new_session=True,  # So that its workers can be ended with it.
    )


class Server:
    def __init__(self, start, arguments, port, env, log):
        self.port = port
        self.url = f"http://127.0.0.1:{port}"
        self.client = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        self._log = log
        self.process = start([*arguments, "--port", port], environment(**env), log)

    def output(self):
        return os.pread(self._log.fileno(), 1 << 20, 0).decode()

    def is_ready(self):
        assert self.process.poll() is None, self.output()
        try:
            return self.client.get("/readyz").is_success
        except httpx.TransportError:
            return False

    def kill(self):
        """SIGKILL for the process and its workers."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.kill()  # A fork may not have its own session yet.
        self.process.wait()


def running(*arguments, port=None, env=None):
    """`demur ARGUMENTS --port P`, once it is ready; killed at the end of the block."""
    return _serving(_start_cold, arguments, port, env)


def forked(*arguments, port=None, env=None):
    """As `running`, from a process that has the imports. It cannot start several --workers."""
    return _serving(Fork, arguments, port, env)


@contextmanager
def _serving(start, arguments, port, env):
    with tempfile.TemporaryFile() as log:
        server = Server(start, arguments, port or free_port(), env or {}, log)
        try:
            wait_until(server.is_ready, seconds=180)
            yield server
        finally:
            server.client.close()
            server.kill()
