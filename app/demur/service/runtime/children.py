"""Child processes that do slow work beside a worker, and talk to it over their standard streams."""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from typing import BinaryIO

# Enough to give way to predictions, while a solve on a busy machine still ends within its limit.
_NICENESS = 5


def start_child(module: str) -> subprocess.Popen[bytes]:
    threads = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | threads | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )


def await_output(child: subprocess.Popen[bytes], task: object, seconds: float) -> bytes | None:
    """What a child that does one task writes, or None if it fails or runs out of time."""
    with suppress(BrokenPipeError, subprocess.TimeoutExpired), child:
        try:
            output, _ = child.communicate(pickle.dumps(task), seconds)
        finally:
            child.kill()
        return None if child.returncode else output
    return None


def step_aside() -> BinaryIO:
    """A child calls this first. It gives the stream on which to answer."""
    # A signal to the whole process group starts a drain, in which open requests must finish.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    if sys.platform != "win32":
        os.nice(_NICENESS)
    answers = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Whatever a library prints is no answer.
    return os.fdopen(answers, "wb")
