"""How fast limits are solved, each time against a peer in the same run.

python -m benchmarks.solver_speed [DATA_DIR [CACHE_DIR]] [--checkout PATH]

DATA_DIR times the dual against other methods. PATH holds another version of demur, against which
certified solves are timed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import timed_solves
from benchmarks.datasets import fit_dataset
from benchmarks.full_lp import Method, all_answers, full_lp, least_cost, matrix, row_losses
from demur.model.evidence import Evidence, HeldOut
from demur.model.scoring.scores import Scores
from demur.rules.policy.policy import Policy
from demur.rules.problem.problem import compile_policy
from demur.rules.results.results import Solution
from demur.rules.search.deadline import Deadline
from demur.rules.search.dual import Dual
from demur.rules.search.dual_search import GAP, DualSearch
from demur.rules.search.reference import Reference
from demur.rules.solver import solve_policy

ROWS = 2000
ASCENT_STEPS = 3000


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The median time in milliseconds, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times), result


def with_tune_rows(evidence: Evidence, rows: int) -> Evidence:
    """The first tune rows; past their number, copies whose odds are jittered so as not to tie."""
    posterior = evidence.tune.scores.posteriors["blend"]
    picked = np.arange(rows) % len(posterior)
    odds = posterior[picked]
    odds[len(posterior) :] *= np.random.default_rng(0).lognormal(
        0, 0.3, odds[len(posterior) :].shape
    )
    scores = Scores({"blend": odds / odds.sum(axis=1, keepdims=True)})
    return replace(evidence, tune=HeldOut(scores, evidence.tune.labels[picked]))


def estimated(*constraints: dict[str, Any]) -> Policy:
    return Policy.model_validate(
        {"constraints": constraints, "costs": {"error": 1}, "guarantee": "estimated"}
    )


def two_limits(error: float) -> Policy:
    return estimated({"rate": "error", "max": error}, {"rate": "indecision", "max": 0.05})


def dual_value(evidence: Evidence, policy: Policy) -> tuple[Any, DualSearch]:
    reference = Reference(compile_policy(policy, evidence))
    search = DualSearch(reference, Deadline(60))
    return search.maximise(reference.problem.limits), search


def gradient_ascent(evidence: Evidence, policy: Policy, top: float, rate: float) -> int:
    """Jrad's method, on demur's own evaluation: steps until within the gap of the known top."""
    reference = Reference(compile_policy(policy, evidence))
    dual = Dual(reference, Deadline(600))
    dual.set_limits(reference.problem.limits)
    mu, unit = np.zeros(len(dual.gamma)), reference.unconstrained.cost_unit
    for step in range(1, ASCENT_STEPS):
        tally = reference.tally(reference.rule(mu, dual.alpha))
        excess = dual.alpha @ tally - dual.gamma
        if unit * (reference.cost @ tally + mu @ excess) >= top - GAP:
            break
        mu = np.maximum(mu + rate * excess / step**0.5, 0)
    return step


def against_the_full_lp(evidence: Evidence) -> None:
    evidence, policy = with_tune_rows(evidence, ROWS), two_limits(0.02)
    posterior, classes = evidence.tune.scores.posteriors["blend"], len(evidence.classes)
    answers = all_answers(classes)
    cost, *rates = (
        row_losses(posterior, matrix(rate, answers, classes))
        for rate in ("cost", "error", "indecision")
    )
    problem = full_lp(cost, rates, [0.02, 0.05])
    ways: tuple[Method, ...] = "highs-ds", "highs-ipm"
    peers = {way: timed(partial(least_cost, problem, way), 3) for way in ways}
    highs, top = min(peers.values())
    for way, (ms, value) in peers.items():
        print(
            f"| HiGHS on the full LP, {way} | {ms:.0f} ms | {highs / ms:.2f} | value {value:.5f} |"
        )

    ascents = [timed(partial(gradient_ascent, evidence, policy, top, 3.0**n)) for n in range(1, 7)]
    ms, steps = min(ascents)
    print(f"| gradient ascent, best of 6 rates | {ms:.1f} ms | {highs / ms:.0f} | {steps} steps |")

    ms, (value, search) = timed(partial(dual_value, evidence, policy), 31)
    note = f"value {value:.5f}, {len(search.dual.points)} evaluations"
    print(f"| the dual | {ms:.1f} ms | {highs / ms:.0f} | {note} |")
    ms, _ = timed(partial(solve_policy, evidence, policy), 31)
    print(f"| the dual, its rule and result | {ms:.1f} ms | {highs / ms:.0f} | |")


def many_limits(evidence: Evidence) -> None:
    policy = estimated(*({"rate": "error", "class": c, "max": 0.01} for c in evidence.classes))
    rows, times = len(evidence.tune.labels), []
    for growth in (1, 10):
        grown = with_tune_rows(evidence, growth * rows)
        ms, outcome = timed(partial(solve_policy, grown, policy, 60), 5)
        assert isinstance(outcome, Solution)
        times.append(ms)
        note = f"{ms / times[0]:.1f} times as long" if growth > 1 else ""
        print(f"| 26 limits on letter, {growth * rows:,} rows | {ms:.0f} ms | | {note} |")


@contextmanager
def solver_of(checkout: Path) -> Iterator[Callable[[str], list[float]]]:
    """A process that runs the checkout's code on one thread, and times the case it is given."""
    if not (checkout / "app" / "demur").is_dir():
        raise SystemExit(f"{checkout} is no checkout of demur: it has no app/demur.")
    env = os.environ | {"PYTHONPATH": str(checkout.resolve() / "app"), "OPENBLAS_NUM_THREADS": "1"}
    command, pipe = [sys.executable, timed_solves.__file__], subprocess.PIPE
    with subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, text=True) as process:

        def time_case(name: str) -> list[float]:
            assert process.stdin and process.stdout
            print(name, file=process.stdin, flush=True)
            return list(json.loads(process.stdout.readline()))

        yield time_case


def against_a_checkout(checkout: Path, rounds: int) -> None:
    """The two take turns, after one that warms them up. A ratio is the median of each turn's."""
    print("| certified solve | the checkout, ms | this, ms | times as fast | cost of the rule |")
    print("|---|---|---|---|---|")
    ratios = []
    with solver_of(checkout) as theirs, solver_of(Path(__file__).parents[1]) as ours:
        for name in timed_solves.CASES:
            turns = np.array([[theirs(name), ours(name)] for _ in range(1 + rounds)])[1:]
            (before, cost_before), (after, cost) = np.median(turns, axis=0)
            ratios.append(np.median(turns[:, 0, 0] / turns[:, 1, 0]))
            times = f"{before:.0f} | {after:.0f} | {ratios[-1]:.1f}"
            print(f"| {name} | {times} | {cost / cost_before:.2f} |", flush=True)
    print(f"| geometric mean | | | {statistics.geometric_mean(ratios):.1f} | |")


def against_other_methods(folder: Path, cache: Path | None) -> None:
    beans, letters = (fit_dataset(folder, name, cache=cache) for name in ("dry_bean", "letter"))
    print("| work | time | times faster than the peer | note |\n|---|---|---|---|")
    with threadpool_limits(1):
        against_the_full_lp(beans.evidence)
        many_limits(letters.evidence)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", metavar="DATA_DIR")
    parser.add_argument("cache", type=Path, nargs="?", metavar="CACHE_DIR")
    parser.add_argument("--checkout", type=Path, help="another version of demur")
    parser.add_argument("--rounds", type=int, default=7, help="how many turns give a median")
    arguments = parser.parse_args()
    if not (arguments.data or arguments.checkout):
        parser.error("give DATA_DIR, --checkout or both")
    if arguments.data:
        against_other_methods(arguments.data, arguments.cache)
    if arguments.checkout:
        against_a_checkout(arguments.checkout, arguments.rounds)


if __name__ == "__main__":
    main()
