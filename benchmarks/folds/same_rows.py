"""How often a limit breaks, against known truth, when one set of rows orders and tests the rules.

    python -m benchmarks.folds.same_rows [DRAWS]

The scenarios are those of `benchmarks.promise`. Their model is fixed, so that many draws are cheap.
"""

import argparse
from dataclasses import replace

import numpy as np

from benchmarks.promise.scenarios import SCENARIOS, Scenario
from benchmarks.promise.simulation import Record
from benchmarks.promise.truth import true_rates
from demur.rules.policy.policy import Policy
from demur.rules.results.results import Solution
from demur.rules.rule.answers import decide
from demur.rules.solver import solve_policy


def simulate(scenario: Scenario, draws: int) -> Record:
    population, rng = scenario.population(), np.random.default_rng(0)
    policy = Policy.model_validate(scenario.policy | {"guarantee": "cross-validated"})
    rates = []
    for _ in range(draws):
        drawn = population.draw(rng)
        rows = replace(drawn.certify)
        evidence = replace(drawn, tune=rows, folds=5, out_of_fold=("tune", "certify"))
        if isinstance(outcome := solve_policy(evidence, policy, seconds=600), Solution):
            answers = decide(outcome.rule, population.scores(slice(None)))
            rates.append(true_rates(scenario.policy, answers, population.joint))
    limits = np.array([constraint.max for constraint in policy.constraints])
    return Record(draws, limits, np.reshape(rates, (-1, len(limits))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("draws", type=int, nargs="?", default=200)
    draws = parser.parse_args().draws
    print("| scenario | issued | broken |\n|---|---|---|")
    for scenario in SCENARIOS:
        record = simulate(scenario, draws)
        print(f"| {scenario.name} | {record.issued} | {record.broken} |", flush=True)


if __name__ == "__main__":
    main()
