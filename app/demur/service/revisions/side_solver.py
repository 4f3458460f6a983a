"""Solves policies beside the predictions: in a child process of low priority, if that is free.

On a thread, a solve holds the interpreter's lock against the predictions and doubles their slowest
times. But a child takes 70 MiB and a second to start, so a worker has only one, and no solve waits
for it: one that finds it busy, starting or absent runs on its own thread.

The child talks to its parent alone, over its standard streams, and ends when they close. A worker
that is killed leaves none behind.
"""

import pickle
import threading
from contextlib import suppress

from demur.errors import Overloaded
from demur.model.model import Model
from demur.rules.policy.policy import Policy
from demur.rules.results.results import Refusal, Solution
from demur.rules.solver import Solver
from demur.service.runtime.children import start_child


class SideSolver:
    """Use it from any thread. It has no child until `start`."""

    def __init__(self) -> None:
        self._child: _Child | None = None
        self._turn = threading.Lock()  # Held by whoever is talking to the child.
        self._own: tuple[Model, Solver] | None = None

    def start(self) -> None:
        """Returns at once."""
        self._child = _Child()

    def solve(
        self, model: Model, policy: Policy, *, certify: bool, time_limit: float
    ) -> Solution | Refusal:
        """What `Solver.solve` returns or raises."""
        if self._turn.acquire(blocking=False):
            try:
                if child := self._ready_child():
                    return child.ask(model, policy, certify, time_limit)
            finally:
                self._turn.release()
        own = self._own
        if own is None or own[0] is not model:
            own = self._own = model, Solver(model.evidence)
        return own[1].solve(policy, certify=certify, time_limit=time_limit)

    def close(self) -> None:
        with self._turn:
            if self._child:
                self._child.close()
            self._child = None

    def _ready_child(self) -> "_Child | None":
        if self._child and self._child.process.poll() is not None:
            self._child.close()
            self.start()
        return self._child if self._child and self._child.ready.is_set() else None


class _Child:
    def __init__(self) -> None:
        self.process = start_child("demur.service.revisions.solver_child")
        self.ready = threading.Event()
        self._model: str | None = None
        self._greeting = threading.Thread(target=self._await_greeting, daemon=True)
        self._greeting.start()

    def ask(
        self, model: Model, policy: Policy, certify: bool, time_limit: float
    ) -> Solution | Refusal:
        assert self.process.stdin and self.process.stdout
        evidence = None if model.id == self._model else model.evidence
        question = pickle.dumps((evidence, policy, certify, time_limit))
        try:
            self.process.stdin.write(question)
            self.process.stdin.flush()
            solved: Solution | Refusal | Exception = pickle.load(self.process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            # Not tried again on a thread, where the same policy might end the whole worker.
            self.close()
            raise Overloaded(
                "The solver's process ended before it answered, perhaps for want of memory, and "
                "nothing changed. Try again."
            ) from error
        self._model = model.id
        if isinstance(solved, Exception):
            raise solved
        return solved

    def close(self) -> None:
        with suppress(BrokenPipeError), self.process:
            self.process.kill()
            self._greeting.join()

    def _await_greeting(self) -> None:
        assert self.process.stdout
        if self.process.stdout.read(1):
            self.ready.set()
