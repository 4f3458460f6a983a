import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial

import psutil
import pytest

from demur.errors import InvalidInput, Overloaded, SolveTimeout
from demur.rules.policy.policy import Policy
from demur.rules.solver import Solver
from demur.service.revisions.side_solver import SideSolver
from tests.lines import IMPOSSIBLE, policy
from tests.servers import running, wait_until

pytestmark = pytest.mark.skipif(os.name != "posix", reason="The child is stopped by a signal.")


class OnThread(Exception):
    pass


@pytest.fixture
def solve():
    with closing(SideSolver()) as solver:
        solver.start()
        yield partial(solver.solve, certify=True, time_limit=60)


def forbid_threads(monkeypatch):
    """From now on only a child can give an answer."""

    def refuse(*_args, **_kwargs):
        raise OnThread

    monkeypatch.setattr(Solver, "solve", refuse)


def await_child(solve, model):
    def from_child():
        with suppress(OnThread):
            return solve(model, policy(0.1))

    wait_until(from_child)
    [child] = solvers_of(psutil.Process())
    return child


def solvers_of(process):
    living = (each for each in process.children() if each.status() != psutil.STATUS_ZOMBIE)
    return [each for each in living if "demur.service.revisions.solver_child" in each.cmdline()]


def test_the_child_answers_as_a_thread_does(solve, model, mixed_model, monkeypatch):
    cases = [(model, policy(0.05)), (mixed_model, policy(0.3)), (model, policy(0.08))]
    rules = [Solver(each.evidence).solve(limits).rule.to_dict() for each, limits in cases]
    forbid_threads(monkeypatch)
    await_child(solve, model)

    assert [solve(*case).rule.to_dict() for case in cases] == rules
    assert solve(model, Policy.model_validate(IMPOSSIBLE)).code == "infeasible"
    with pytest.raises(SolveTimeout):
        solve(model, policy(0.05), time_limit=1e-9)
    unknown = Policy.model_validate({"constraints": [{"rate": "error", "class": "w9", "max": 0.1}]})
    with pytest.raises(InvalidInput, match="w9") as raised:
        solve(model, unknown)
    assert raised.value.facts["field"].startswith("constraints.0")


def test_no_solve_waits_for_the_child_and_a_dead_one_is_replaced(solve, model, monkeypatch):
    forbid_threads(monkeypatch)
    child = await_child(solve, model)
    child.suspend()
    with ThreadPoolExecutor(2) as pool:
        both = [pool.submit(solve, model, policy(0.1)) for _ in range(2)]
        try:
            wait_until(lambda: any(each.done() for each in both))
        finally:
            child.kill()
    assert {type(each.exception()) for each in both} == {OnThread, Overloaded}
    assert await_child(solve, model).pid != child.pid


def test_a_worker_has_one_child_which_ends_with_it(bundle_dir, tmp_path):
    with running("serve", bundle_dir, "--db", f"sqlite:///{tmp_path}/demur.db") as server:
        [child] = solvers_of(psutil.Process(server.process.pid))
        server.process.send_signal(signal.SIGKILL)

        def has_ended():
            with suppress(psutil.NoSuchProcess):
                return child.status() == psutil.STATUS_ZOMBIE
            return True

        wait_until(has_ended)
