"""One pool of real child processes for all of a test process's workers."""

from contextlib import closing

import pytest

from demur.service.runtime.processes import ProcessPool


class SharedPool(ProcessPool):
    """It reuses every child, to spare the tests their imports.

    A test may replace `around`, which is given each task with a call that runs it.
    """

    @staticmethod
    def around(_task, run):
        return run()

    def run(self, seconds, task, *arguments):
        return self.around(task, lambda: ProcessPool.run(self, seconds, task, *arguments))

    run_once = run


def leave_a_pool_open():
    """For a spawned process, which would take seconds to import a module of tests."""
    ProcessPool().run(60, abs, -1)


@pytest.fixture(scope="session")
def pool():
    with closing(SharedPool()) as pool:
        yield pool


@pytest.fixture
def during_the_next_task(pool, monkeypatch):
    """Give it something to do while the next task is under way."""

    def arrange(interruption):
        def around(_task, run):
            monkeypatch.setattr(pool, "around", SharedPool.around)
            interruption()
            return run()

        monkeypatch.setattr(pool, "around", around)

    return arrange
