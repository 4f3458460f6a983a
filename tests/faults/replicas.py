"""`demur serve` in a process that can be killed and started again many times."""

from contextlib import nullcontext
from pathlib import Path

import httpx

from tests.faults.planted import FAULTS
from tests.forks import Fork
from tests.servers import environment, free_port


class Replica:
    """It keeps its port and its log from one life to the next."""

    def __init__(self, arguments, planted, log, probe, **variables):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self._arguments = [*arguments, "--port", port]
        self._fault = FAULTS[planted] if planted else nullcontext
        self._log, self._probe = Path(log), probe
        self._environment = environment(**variables)
        self.revive()

    def revive(self):
        with self._log.open("ab") as log:
            self._process = Fork(self._arguments, self._environment, log, self._fault)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def is_ready(self):
        assert self._process.poll() is None, self._log.read_text()
        try:
            return self._probe.get(f"{self.url}/readyz").is_success
        except httpx.TransportError:
            return False
