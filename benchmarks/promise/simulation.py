"""Draw held-out rows again and again, solve, and hold each rule issued against the truth."""

import zlib
from dataclasses import dataclass

import numpy as np
from scipy.stats import binom

from benchmarks.promise.populations import Population
from benchmarks.promise.scenarios import Scenario
from benchmarks.promise.truth import Json, true_rates
from demur.arrays import Floats
from demur.model.evidence import Evidence
from demur.rules.policy.policy import Policy
from demur.rules.results.results import Solution
from demur.rules.rule.answers import Answers, decide
from demur.rules.solver import Solver

RISK = 0.05  # One minus the default confidence.


@dataclass(frozen=True)
class Record:
    """The true rates (rules issued, K) under `limits` (K,), over so many `draws`."""

    draws: int
    limits: Floats
    rates: Floats

    @property
    def issued(self) -> int:
        return len(self.rates)

    @property
    def broken(self) -> int:
        return int((self.rates > self.limits).any(axis=1).sum())


def simulate(
    scenario: Scenario, draws: int, guarantee: str = "certified", declare_lots: bool = True
) -> Record:
    """Every guarantee sees the same draws."""
    population, rng = scenario.population(), _generator(scenario)
    policy = scenario.policy | {"guarantee": guarantee}
    limits = np.array([constraint["max"] for constraint in policy["constraints"]])
    tried = (_answers(policy, population.draw(rng, declare_lots), population) for _ in range(draws))
    rates = [true_rates(policy, answers, population.joint) for answers in tried if answers]
    return Record(draws, limits, np.reshape(rates, (-1, len(limits))))


def rates_without_each_limit(scenario: Scenario, draws: int = 5) -> Floats:
    """(K,) each true rate when its own limit is dropped. A limit binds if this is above it."""
    population, rng = scenario.population(), _generator(scenario)
    constraints = scenario.policy["constraints"]
    medians = []
    for index in range(len(constraints)):
        policy = scenario.policy | {"constraints": constraints[:index] + constraints[index + 1 :]}
        tried = (_answers(policy, population.draw(rng), population) for _ in range(draws))
        rates = [true_rates(scenario.policy, each, population.joint) for each in tried if each]
        medians.append(np.median(rates, axis=0)[index])
    return np.array(medians)


def most_breaks(draws: int, false_alarm: float = 0.001) -> int:
    """The count that a method at exactly its stated risk exceeds with probability `false_alarm`."""
    return int(binom.ppf(1 - false_alarm, draws, RISK))


def _answers(policy: Json, evidence: Evidence, population: Population) -> Answers | None:
    outcome = Solver(evidence).solve(Policy.model_validate(policy), time_limit=600)
    if not isinstance(outcome, Solution) or outcome.rule is None:
        return None
    return decide(outcome.rule, population.scores(slice(None)))


def _generator(scenario: Scenario) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(scenario.name.encode()))
