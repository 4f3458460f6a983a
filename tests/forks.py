"""`demur ARGUMENTS` in a process forked from one that has done the imports and nothing else.

The imports are most of a start.
"""

import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import chdir, contextmanager, nullcontext
from functools import cache
from multiprocessing import forkserver, reduction
from pathlib import Path
from unittest.mock import patch

from demur.service.runtime.processes import ProcessPool

_FORKS = multiprocessing.get_context("forkserver")


class Fork:
    """As much of `subprocess.Popen` as the tests use. It leads a new session.

    `within` makes a context manager, which the command runs in.
    """

    def __init__(self, arguments, env, log, within=nullcontext):
        _start_forkserver()
        self.args = ["demur", *map(str, arguments)]
        task = self.args, env, _Descriptor(log.fileno()), within
        self._process = _FORKS.Process(target=_run, args=task)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


@contextmanager
def forking_the_solver():
    """A server's first child is a fork too. That is safe, since the server has no threads yet."""
    start_child, fork = ProcessPool.start_child, multiprocessing.get_context("fork")

    def fork_child(pool, preload):
        with patch("multiprocessing.get_context", return_value=fork):
            start_child(pool, preload)

    with patch.object(ProcessPool, "start_child", fork_child):
        yield


class _Descriptor:
    """Arrives in the new process as the number of the same open file."""

    def __init__(self, number):
        self._number = number

    def __reduce__(self):
        return _detach, (reduction.DupFd(self._number),)


def _detach(duplicate):
    return duplicate.detach()


@cache
def _start_forkserver():
    _FORKS.set_forkserver_preload(["tests.preloaded"])
    with chdir(Path(__file__).parents[1]):  # It finds `tests` in its working folder.
        forkserver.ensure_running()


def _run(argv, env, log, within):
    os.setsid()
    os.dup2(log, 1)
    os.dup2(log, 2)
    os.environ.clear()
    os.environ.update(env)
    sys.argv, tempfile.tempdir = argv, None
    # The forkserver passes over a failed import. Here it shows.
    from tests.preloaded import main

    with within():
        main()
