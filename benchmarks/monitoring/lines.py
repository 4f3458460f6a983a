"""Simulated lines: rules whose true rates are known, and rows drawn for them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from benchmarks.promise.populations import Population
from benchmarks.promise.truth import Json, true_rates
from demur.arrays import Floats, Ints
from demur.evaluation.losses import UNKNOWN
from demur.model.evidence import Evidence
from demur.monitoring.watch import ScoredRows, Watch
from demur.rules.policy.policy import Policy
from demur.rules.problem.problem import compile_policy
from demur.rules.results.results import Solution
from demur.rules.rule.answers import Answers, decide
from demur.rules.rule.rule import Rule
from demur.rules.solver import solve_policy


@dataclass(frozen=True)
class Line:
    """A policy, and its rule on a population."""

    population: Population
    policy: Json
    rule: Rule

    @classmethod
    def solved(cls, population: Population, policy: Json) -> Self:
        evidence = population.draw(np.random.default_rng(0))
        estimated = Policy.model_validate(policy | {"guarantee": "estimated"})
        outcome = solve_policy(evidence, estimated, seconds=600)
        assert isinstance(outcome, Solution), outcome
        return cls(population, policy, outcome.rule)

    @cached_property
    def answers(self) -> Answers:
        return decide(self.rule, self.population.scores(slice(None)))

    @cached_property
    def joint(self) -> Floats:
        """(M, N) P(point, class) on a line whose mix is what the policy's `priors` say."""
        joint, priors = self.population.joint, self.policy.get("priors")
        return joint / joint.sum(axis=0) * list(priors.values()) if priors else joint

    def rates(self, joint: Floats) -> Floats:
        return true_rates(self.policy | {"priors": None}, self.answers, joint)

    def limited_to(self, limits: Floats) -> Self:
        """The same rule, held to other limits."""
        pairs = zip(self.policy["constraints"], limits, strict=True)
        constraints = [constraint | {"max": float(limit)} for constraint, limit in pairs]
        return replace(self, policy=self.policy | {"constraints": constraints})

    def at_its_limits(self) -> Self:
        """The hardest case for false alarms: every limit is kept, with nothing to spare."""
        return self.limited_to(self.rates(self.joint))

    def with_error(self, error: float) -> Floats:
        """A joint in which so many rows are not what they look like that the first rate is this."""
        spoilt = np.roll(self.joint, 1, axis=1)
        low, high = self.rates(self.joint)[0], self.rates(spoilt)[0]
        share = (error - low) / (high - low)
        assert 0 <= share <= 1, (low, error, high)
        return (1 - share) * self.joint + share * spoilt

    def watch(self, evidence: Evidence) -> Watch:
        return Watch(compile_policy(Policy.model_validate(self.policy), evidence), self.rule)

    def rows(
        self, cells: Ints, places: Ints | None = None, unanswered: Ints | None = None
    ) -> ScoredRows:
        """From the flat indices into a joint that `draw` gives."""
        points, labels = np.divmod(cells, self.joint.shape[1])
        if unanswered is not None:
            labels[unanswered] = UNKNOWN
        places = np.arange(len(cells)) if places is None else places
        return ScoredRows(places, labels, self.population.scores(points))


def draw(joint: Floats, rows: int, rng: np.random.Generator) -> Ints:
    return rng.choice(joint.size, rows, p=joint.ravel() / joint.sum())
