"""The pool of child processes that solve, draw and fit beside a worker.

On a thread that work would hold the interpreter's lock against the predictions, and its libraries
would stay in the worker's memory.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Future, wait
from contextlib import contextmanager
from importlib import import_module
from multiprocessing import resource_tracker, util
from typing import Any, TypeVar, TypeVarTuple

import pebble

from demur.errors import Overloaded

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

# Enough to give way to predictions, while a solve on a busy machine still ends within its limit.
_NICENESS = 5
_START_SECONDS = 30.0
_MOST_IDLE = 2  # One for a change of limits, and one for previews.
# Sent to the whole process group, these start a drain, in which open requests must finish.
_STOP_SIGNALS = signal.SIGINT, signal.SIGTERM

pebble.CONSTS.term_timeout = 0.1  # Children ignore SIGTERM, so go on to SIGKILL at once.


class ChildFailed(Overloaded):
    """A child died or ran out of time before it answered. It has been killed."""

    def __init__(self) -> None:
        super().__init__(
            "The process that was doing this ended before it answered, perhaps for want of memory "
            "or time, and nothing changed. Try again."
        )


class ProcessPool:
    """No task waits for another: if no child is idle, one is started. Use it from any thread."""

    def __init__(self, niceness: int = _NICENESS) -> None:
        self._niceness = niceness
        self._lock = threading.Lock()
        self._idle: list[_Child] = []
        self._busy: set[_Child] = set()
        self._closed = False
        # As when a worker fails to start: `multiprocessing` would wait for its children for ever.
        self._close_at_exit = util.Finalize(None, self.close, exitpriority=1)

    def start_child(self, preload: str) -> None:
        """Start one now that imports the module `preload`, so that the first task need not wait."""
        with self._lock:
            self._idle.append(_Child(preload, self._niceness))

    def run(self, seconds: float, task: Callable[[*Ts], T], *arguments: *Ts) -> T:
        """What the task returns or raises. Its child is kept for later tasks."""
        return self._run(seconds, task, arguments, reuse=True)

    def run_once(self, seconds: float, task: Callable[[*Ts], T], *arguments: *Ts) -> T:
        """The same in a new child, which ends afterwards and so gives its memory back."""
        return self._run(seconds, task, arguments, reuse=False)

    def end_idle(self) -> None:
        """End the children that have no task, which gives their memory back."""
        with self._lock:
            children, self._idle = self._idle, []
        for child in children:
            child.kill()

    def close(self) -> None:
        """Kill every child. The tasks under way fail."""
        self._close_at_exit.cancel()
        with self._lock:
            self._closed = True
            children, self._idle = [*self._idle, *self._busy], []
        for child in children:
            child.kill()

    def _run(
        self, seconds: float, task: Callable[..., T], arguments: tuple[Any, ...], *, reuse: bool
    ) -> T:
        child = self._take(task.__module__, reuse=reuse)
        try:
            return child.run(seconds, task, arguments)
        except ChildFailed:
            reuse = False
            raise
        finally:
            with self._lock:
                self._busy.discard(child)
                if is_kept := reuse and not self._closed and len(self._idle) < _MOST_IDLE:
                    self._idle.append(child)
            if not is_kept:
                child.kill()

    def _take(self, preload: str, *, reuse: bool) -> "_Child":
        with self._lock:
            if self._closed:
                raise ChildFailed
            while reuse and self._idle and not self._idle[-1].is_alive:
                self._idle.pop().kill()
            child = self._idle.pop() if reuse and self._idle else _Child(preload, self._niceness)
            self._busy.add(child)
        return child


class _Child:
    """A Pebble pool of one process.

    Pebble's own time limit starts when a child takes its task, which a stopped child never does.
    So the caller keeps the time.
    """

    def __init__(self, preload: str, niceness: int) -> None:
        spawn = multiprocessing.get_context("spawn")  # A worker has threads, so it must not fork.
        self._pool = pebble.ProcessPool(
            1, initializer=_set_up, initargs=[preload, niceness], context=spawn
        )
        with _stop_signals_blocked():
            self._started = self._pool.schedule(os.getpid)  # The first task starts the process.
        self._killed: Future[None] = Future()
        self._killing = threading.Lock()

    @property
    def is_alive(self) -> bool:
        return bool(self._pool.active)

    def run(self, seconds: float, task: Callable[..., T], arguments: tuple[Any, ...]) -> T:
        self._result(self._started, _START_SECONDS)
        try:
            scheduled = self._pool.schedule(task, arguments)
        except RuntimeError as error:  # It has died since.
            raise ChildFailed from error
        return self._result(scheduled, seconds)

    def kill(self) -> None:
        with self._killing:
            if not self._killed.done():
                self._killed.set_result(None)
                self._pool.stop()  # type: ignore[no-untyped-call]
                self._pool.join()

    def _result(self, future: Future[T], seconds: float) -> T:
        either: list[Future[Any]] = [future, self._killed]
        wait(either, seconds, return_when="FIRST_COMPLETED")
        if not future.done():
            raise ChildFailed
        try:
            return future.result()
        except (pebble.ProcessExpired, BrokenExecutor, CancelledError) as error:
            raise ChildFailed from error


@contextmanager
def _stop_signals_blocked() -> Iterator[None]:
    """A child inherits the mask, so it is safe from these signals before it can ignore them."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # Starting it would unblock them.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _set_up(preload: str, niceness: int) -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if sys.platform != "win32":
        os.nice(niceness)
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    import_module(preload)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
