"""What a certified rule costs against hindsight, and how near its forecast comes.

    python -m benchmarks.promise.hindsight

Exits with status 1 if a problem's dearest rule costs over 3 times its median, or if fewer than nine
forecasts in ten are within a factor of 2.
"""

import argparse
import sys
import zlib
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.promise.problems import PROBLEMS, Problem
from benchmarks.promise.truth import true_cost, true_rates
from demur.arrays import Bools, Floats
from demur.model.evidence import Evidence, HeldOut
from demur.rules.policy.policy import Policy
from demur.rules.problem.problem import compile_policy
from demur.rules.results.results import Forecast, Solution
from demur.rules.rule.answers import decide
from demur.rules.search.deadline import Deadline
from demur.rules.search.dual_search import DualSearch
from demur.rules.search.reference import Reference
from demur.rules.solver import forecast_policy, solve_policy

HEADER = """\
| problem | issued | broken | median / hindsight | worst / hindsight | worst / median | forecast within 2 | within its range |
|---|---|---|---|---|---|---|---|"""  # noqa: E501


@dataclass(frozen=True)
class Costs:
    """One entry for each rule issued.

    true      its cost on the whole population
    reported  its cost on the certify rows
    forecast  (n, 3) the cost that was forecast, and the two ends of its range; NaN if refused
    """

    draws: int
    broken: int
    true: Floats
    reported: Floats
    forecast: Floats

    @property
    def spread(self) -> float:
        return float(self.true.max() / np.median(self.true))

    @property
    def is_near(self) -> Bools:
        return np.asarray(np.abs(np.log2(self.forecast[:, 0] / self.reported)) <= 1)

    @property
    def is_in_range(self) -> Bools:
        return (self.forecast[:, 1] <= self.reported) & (self.reported <= self.forecast[:, 2])


def measure(problem: Problem, draws: int) -> Costs:
    """Problems with one population and one size see the same draws."""
    population, policy = problem.population(), Policy.model_validate(problem.policy)
    rng = np.random.default_rng(zlib.crc32(str(problem.rows).encode()))
    limits = [constraint.max for constraint in policy.constraints]
    broken, true, reported, forecasts = 0, [], [], []
    for _ in range(draws):
        evidence = population.draw(rng, rows=(problem.rows * 15 // 100, problem.rows // 4))
        solution = solve_policy(evidence, policy, seconds=600)
        if not isinstance(solution, Solution):
            continue
        answers = decide(solution.rule, population.scores(slice(None)))
        broken += bool((true_rates(problem.policy, answers, population.joint) > limits).any())
        true.append(true_cost(problem.policy, answers, population.joint))
        reported.append(solution.result.cost)
        forecasts.append(_forecast(evidence, policy))
    return Costs(draws, broken, np.array(true), np.array(reported), np.reshape(forecasts, (-1, 3)))


def hindsight(problem: Problem) -> float:
    """The cost of the cheapest rule within the limits, for one who knows the true probabilities."""
    population = problem.population()
    known = replace(population, posterior=population.truth)
    rows = HeldOut(known.scores(slice(None)), known.truth.argmax(axis=1), None)
    evidence = Evidence(known.classes, known.truth.mean(axis=0), rows, rows)
    compiled = compile_policy(Policy.model_validate(problem.policy), evidence)
    found = DualSearch(Reference(compiled), Deadline(600)).find(compiled.limits)
    assert found is not None, f"No rule keeps the limits of {problem.name}."
    return true_cost(problem.policy, decide(found.rule, rows.scores), known.joint)


def _forecast(evidence: Evidence, policy: Policy) -> tuple[float, float, float]:
    forecast = forecast_policy(evidence, policy, seconds=600)
    if not isinstance(forecast, Forecast):
        return np.nan, np.nan, np.nan
    result = forecast.result
    assert result.range is not None
    return result.cost, result.range.cost.low, result.range.cost.high


def row(problem: Problem, costs: Costs) -> str:
    best = hindsight(problem)
    cells = (
        problem.name,
        f"{len(costs.true) / costs.draws:.0%}",
        f"{costs.broken / costs.draws:.0%}",
        f"{np.median(costs.true) / best:.2f}",
        f"{costs.true.max() / best:.2f}",
        f"{costs.spread:.2f}",
        f"{costs.is_near.mean():.0%}",
        f"{costs.is_in_range.mean():.0%}",
    )
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=40)
    parser.add_argument("--only", nargs="+", choices=[problem.name for problem in PROBLEMS])
    arguments = parser.parse_args()
    print(HEADER)
    measured = {}
    for problem in PROBLEMS:
        if not arguments.only or problem.name in arguments.only:
            measured[problem.name] = measure(problem, arguments.draws)
            print(row(problem, measured[problem.name]), flush=True)
    near = np.concatenate([costs.is_near for costs in measured.values()]).mean()
    inside = np.concatenate([costs.is_in_range for costs in measured.values()]).mean()
    print(f"\nOf all forecasts, {near:.0%} are within a factor of 2, and {inside:.0%} in range.")
    if dear := [name for name, costs in measured.items() if costs.spread > 3]:
        sys.exit(f"A rule costs over 3 times the median in: {'; '.join(dear)}.")
    if near < 0.9:
        sys.exit("Fewer than nine forecasts in ten are within a factor of 2.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
