import multiprocessing
import os
import signal
import sysconfig
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psutil
import pytest

from demur.service.runtime.processes import ChildFailed, ProcessPool
from tests.forks import Fork
from tests.lines import limits
from tests.pools import leave_a_pool_open
from tests.servers import running, wait_until

pytestmark = pytest.mark.skipif(os.name != "posix", reason="Children are stopped by signals.")


@pytest.fixture
def own_pool():
    with closing(ProcessPool()) as pool:
        yield pool


def has_ended(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def solvers_of(server):
    children = psutil.Process(server.process.pid).children()
    return [each for each in children if "--multiprocessing-fork" in each.cmdline()]


def test_a_child_is_kept_after_an_error_and_a_single_use_one_ends(own_pool):
    kept = own_pool.run(60, os.getpid)
    with pytest.raises(ValueError, match="invalid literal"):
        own_pool.run(60, int, "x")
    once = own_pool.run_once(60, os.getpid)
    assert has_ended(once) and own_pool.run(60, os.getpid) == kept != once


@pytest.mark.parametrize("content", [b"", bytes(2**22)], ids=["small", "larger than a pipe"])
def test_a_child_that_was_stopped_while_idle_is_killed_and_replaced(own_pool, content):
    stopped = own_pool.run(60, os.getpid)
    os.kill(stopped, signal.SIGSTOP)
    with pytest.raises(ChildFailed):
        own_pool.run(0.2, len, content)
    assert has_ended(stopped) and own_pool.run(60, len, content) == len(content)


def test_a_child_that_overruns_or_dies_fails_its_task_alone(own_pool):
    with pytest.raises(ChildFailed):
        own_pool.run(0.2, time.sleep, 60)
    with pytest.raises(ChildFailed):
        own_pool.run(60, os._exit, 3)
    assert own_pool.run(60, abs, -1) == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_child_outlasts_a_signal_that_comes_while_it_starts(own_pool, number):
    others = set(multiprocessing.active_children())
    own_pool.start_child("os")
    [child] = set(multiprocessing.active_children()) - others
    os.kill(child.pid, number)
    assert own_pool.run(60, os.getpid) == child.pid


def test_a_worker_that_never_closes_its_pool_can_still_end():
    worker = multiprocessing.get_context("spawn").Process(target=leave_a_pool_open)
    worker.start()
    worker.join(60)
    worker.kill()
    assert worker.exitcode == 0


def test_no_task_waits_for_another_and_closing_ends_them(own_pool):
    with ThreadPoolExecutor(1) as threads:
        slow = threads.submit(own_pool.run, 600, time.sleep, 600)
        wait_until(lambda: own_pool._busy)
        assert own_pool.run(60, abs, -1) == 1
        own_pool.close()
    assert isinstance(slow.exception(), ChildFailed)


def test_a_workers_child_is_replaced_outlasts_sigterm_and_ends_with_it(bundle_dir, tmp_path):
    arguments = "serve", bundle_dir, "--db", f"sqlite:///{tmp_path}/demur.db"
    with running(*arguments, start=Fork) as server:  # Unlike `forked`, it spawns its children.

        def put():
            return server.client.put("/constraints", json=limits(0.1)).status_code

        assert put() == 200
        [first] = solvers_of(server)
        first.terminate()
        assert put() == 200 and solvers_of(server) == [first]
        first.kill()
        wait_until(lambda: put() == 200)
        [second] = solvers_of(server)
        server.process.kill()
        wait_until(lambda: has_ended(second.pid))


@pytest.mark.slow
def test_children_import_nothing_from_the_working_folder_and_end_quietly(
    bundle_dir, tmp_path, monkeypatch
):
    (tmp_path / "signal.py").write_text("raise SystemExit('Imported from the working folder.')")
    monkeypatch.chdir(tmp_path)
    # `python -m` would put the working folder on the path by itself.
    monkeypatch.setattr("benchmarks.servers.DEMUR", [f"{sysconfig.get_path('scripts')}/demur"])
    with running("serve", bundle_dir) as server:
        assert server.client.put("/constraints", json=limits(0.1)).status_code == 200
        children = psutil.Process(server.process.pid).children()
        server.process.kill()
        wait_until(lambda: all(has_ended(child.pid) for child in children))
        assert "semaphore" not in server.output()
