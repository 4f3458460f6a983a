"""Solves policies in child processes of low priority.

On a thread, a solve would hold the interpreter's lock against the predictions, and double their
slowest times. Each child talks to its parent alone, over its standard streams, and ends when they
close: a worker that is killed leaves none behind.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from contextlib import suppress

from demur.errors import Overloaded
from demur.model.model import Model
from demur.rules.policy import Policy
from demur.rules.results import Refusal, Solution
from demur.rules.solver import Solver

_SPARE_SECONDS = 60


class LocalSolver:
    """Solves in the calling thread, for a process that has no predictions to hold up."""

    def __init__(self) -> None:
        self._warm: tuple[Model, Solver] | None = None

    def solve(
        self, model: Model, policy: Policy, *, certify: bool, time_limit: float
    ) -> Solution | Refusal:
        warm = self._warm
        if warm is None or warm[0] is not model:
            warm = self._warm = model, Solver(model.evidence)
        return warm[1].solve(policy, certify=certify, time_limit=time_limit)


class SolverPool:
    """One child, and one more for each solve that overlaps. Use it from any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle = [_Child()]  # Started now, so that the first solve does not wait for it.

    def solve(
        self, model: Model, policy: Policy, *, certify: bool, time_limit: float
    ) -> Solution | Refusal:
        """What `Solver.solve` returns or raises."""
        child = self._take()
        try:
            outcome = child.ask(model, policy, certify, time_limit)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            child.close()
            raise Overloaded(
                "The solver's process ended before it answered, perhaps for want of memory, and "
                "nothing changed. Try again."
            ) from error
        with self._lock:
            self._idle.append(child)
            # The latest is always the next to be used, so those at the bottom are seldom needed.
            while child.used - self._idle[0].used > _SPARE_SECONDS:
                self._idle.pop(0).close()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def close(self) -> None:
        """Call this when no solve is under way."""
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    def _take(self) -> "_Child":
        with self._lock:
            while self._idle:
                child = self._idle.pop()
                if child.process.poll() is None:
                    return child
                child.close()
        return _Child()


class _Child:
    def __init__(self) -> None:
        variables = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "demur.service.solver_child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | variables,
        )
        self.used = time.monotonic()
        self._model: str | None = None

    def ask(
        self, model: Model, policy: Policy, certify: bool, time_limit: float
    ) -> Solution | Refusal | Exception:
        assert self.process.stdin and self.process.stdout
        evidence = None if model.id == self._model else model.evidence
        pickle.dump((evidence, policy, certify, time_limit), self.process.stdin)
        self.process.stdin.flush()
        outcome: Solution | Refusal | Exception = pickle.load(self.process.stdout)
        self._model, self.used = model.id, time.monotonic()
        return outcome

    def close(self) -> None:
        with suppress(BrokenPipeError), self.process:
            self.process.kill()
