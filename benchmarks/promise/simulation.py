"""Draw held-out rows again and again, solve, and hold each rule issued against the truth."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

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
from demur.rules.solver import solve_policy

RISK = 0.05  # One minus the default confidence.

Outcome = Literal["kept", "broken", "refused"]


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
    tried = islice(_rates_of_each_draw(scenario, guarantee, declare_lots), draws)
    rates, limits = [each for each in tried if each is not None], _limits(scenario)
    return Record(draws, limits, np.reshape(rates, (-1, len(limits))))


def outcomes(
    scenario: Scenario, guarantee: str = "certified", declare_lots: bool = True
) -> Iterator[Outcome]:
    """What came of each draw, without end. They are the draws that `simulate` sees."""
    limits = _limits(scenario)
    for rates in _rates_of_each_draw(scenario, guarantee, declare_lots):
        yield "refused" if rates is None else "broken" if (rates > limits).any() else "kept"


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


def _rates_of_each_draw(
    scenario: Scenario, guarantee: str, declare_lots: bool
) -> Iterator[Floats | None]:
    population, rng = scenario.population(), _generator(scenario)
    policy = scenario.policy | {"guarantee": guarantee}
    while True:
        answers = _answers(policy, population.draw(rng, declare_lots), population)
        yield true_rates(policy, answers, population.joint) if answers else None


def _limits(scenario: Scenario) -> Floats:
    return np.array([constraint["max"] for constraint in scenario.policy["constraints"]])


def _answers(policy: Json, evidence: Evidence, population: Population) -> Answers | None:
    outcome = solve_policy(evidence, Policy.model_validate(policy), seconds=600)
    if not isinstance(outcome, Solution):
        return None
    return decide(outcome.rule, population.scores(slice(None)))


def _generator(scenario: Scenario) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(scenario.name.encode()))
