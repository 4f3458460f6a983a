"""The program that `side_solver` runs: a question on stdin, its answer on stdout, and again."""

import pickle
import sys
import traceback
from contextlib import suppress

from demur.service.runtime.children import step_aside


def main() -> None:
    output = step_aside()

    from demur.rules.solver import Solver

    with suppress(EOFError, BrokenPipeError), output as pipe:
        pipe.write(b"\n")  # Says that the imports are done.
        pipe.flush()
        while True:
            evidence, policy, certify, time_limit = pickle.load(sys.stdin.buffer)
            if evidence is not None:
                solver = Solver(evidence)
            solved: object
            try:
                solved = solver.solve(policy, certify=certify, time_limit=time_limit)
            except Exception as error:
                error.add_note(traceback.format_exc())  # A traceback does not travel.
                solved = error
            pipe.write(pickle.dumps(solved))
            pipe.flush()


if __name__ == "__main__":
    main()
