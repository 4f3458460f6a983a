"""The program that `side_solver` runs: a question on stdin, its outcome on stdout, and again."""

import os
import pickle
import signal
import sys
import traceback
from contextlib import suppress

# Enough to give way to predictions, while a solve on a busy machine still ends within its limit.
_NICENESS = 5


def main() -> None:
    # A signal to the whole process group starts a drain, in which open solves must finish.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    if sys.platform != "win32":
        os.nice(_NICENESS)
    outcomes = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Whatever a library prints is no outcome.

    from demur.rules.solver import Solver

    with suppress(EOFError, BrokenPipeError), os.fdopen(outcomes, "wb") as pipe:
        pipe.write(b"\n")  # Says that the imports are done.
        pipe.flush()
        while True:
            evidence, policy, certify, time_limit = pickle.load(sys.stdin.buffer)
            if evidence is not None:
                solver = Solver(evidence)
            outcome: object
            try:
                outcome = solver.solve(policy, certify=certify, time_limit=time_limit)
            except Exception as error:
                error.add_note(traceback.format_exc())  # A traceback does not travel.
                outcome = error
            pipe.write(pickle.dumps(outcome))
            pipe.flush()


if __name__ == "__main__":
    main()
