"""Runs `demur` in a real process, on a free loopback port.

`running` starts it from cold, as a user does. `forked` skips the imports, and suits most tests.
"""

import socket
from functools import partial

from benchmarks.servers import DEMUR, environment, free_port, running, wait_until
from tests.forks import Fork, forking_the_solver

__all__ = [
    "DEMUR",
    "environment",
    "forked",
    "free_port",
    "is_listening",
    "running",
    "wait_until",
]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def forked(*arguments, port=None, env=None):
    """As `running`, from a process that has the imports. It cannot start several --workers."""
    return running(*arguments, port=port, env=env, start=partial(Fork, within=forking_the_solver))
