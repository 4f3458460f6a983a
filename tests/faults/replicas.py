"""`demur serve` in a process that can be killed and started again many times.

Each is forked from one that has done the imports and nothing else, which are most of a start.
"""

import multiprocessing
import os
import sys
from contextlib import nullcontext
from pathlib import Path

import httpx

from demur.cli.main import main
from tests.faults.planted import FAULTS
from tests.servers import free_port

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__, "demur.api.server", "demur.service.startup", "psycopg"])


class Replica:
    """It keeps its port and its log from one life to the next."""

    def __init__(self, arguments, planted, log, probe):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self._task = [*map(str, arguments), "--port", str(port)], planted, log
        self._log, self._probe = Path(log), probe
        self.revive()

    def revive(self):
        self._process = _FORKS.Process(target=_serve, args=self._task)
        self._process.start()

    def kill(self):
        self._process.kill()
        self._process.join()

    def is_ready(self):
        assert self._process.is_alive(), self._log.read_text()
        try:
            return self._probe.get(f"{self.url}/readyz").is_success
        except httpx.TransportError:
            return False


def _serve(arguments, planted, log):
    output = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    for name in [name for name in os.environ if name.startswith("DEMUR_")]:
        del os.environ[name]
    sys.argv = ["demur", *arguments]
    with FAULTS[planted]() if planted else nullcontext():
        main()
