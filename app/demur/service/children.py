"""Child processes that do slow work beside a worker, and talk to it over their standard streams."""

import os
import signal
import subprocess
import sys
from typing import BinaryIO

# Enough to give way to predictions, while a solve on a busy machine still ends within its limit.
_NICENESS = 5


def start_child(module: str) -> subprocess.Popen[bytes]:
    variables = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | variables,
    )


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
