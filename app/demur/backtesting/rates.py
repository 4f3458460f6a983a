"""The true rate of each limit, from every part's answer and class."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.backtesting.record import Answered
from demur.rules.policy.constraint import Constraint
from demur.rules.policy.policy import Policy
from demur.rules.problem.stand_ins import NEW_CLASS
from demur.rules.running.limit import PartwiseLimit, partwise_limits


@dataclass(frozen=True)
class TrueRate:
    """Σ weight·faults / counted over a limit's T terms. Both are (T, n + 1) sums so far."""

    weights: Floats
    faults: Floats
    counted: Floats

    def between(self, starts: Ints, stops: Ints) -> Floats:
        """The rate in each span of parts, or NaN where no part counts."""
        faults, counted = (each[:, stops] - each[:, starts] for each in (self.faults, self.counted))
        rates: Floats = self.weights @ (faults / np.where(counted > 0, counted, np.nan))
        return rates

    def overall(self) -> float | None:
        [rate] = self.between(np.array([0]), np.array([-1]))
        return None if np.isnan(rate) else float(rate)

    def worst_excess(self, limit: float) -> float:
        """The most by which the faults so far were ever over it. The terms count the same parts."""
        return float((self.weights @ self.faults - limit * self.counted[0]).max())


def true_rate(
    policy: Policy,
    constraint: Constraint,
    answers: Sequence[Answered],
    truths: Sequence[str],
    inside: Bools,
) -> TrueRate:
    """Among the parts `inside` (n,). A class that a model lacks is charged as the service does."""
    constraint = constraint.model_copy(update={"per": None, "where": None})
    terms = [
        Constraint.model_validate(each.model_dump(exclude={"weight"}) | {"max": 1})
        for each in constraint.terms or ()
    ]
    alone = policy.model_copy(update={"constraints": terms or [constraint]})

    @cache
    def limits(known: tuple[str, ...]) -> list[PartwiseLimit]:
        return list(partwise_limits(alone, known).values())

    @cache
    def count(known: tuple[str, ...], given: tuple[str, ...], truth: str) -> list[list[float]]:
        answer = tuple(sorted(map(known.index, given)))
        label = known.index(truth) if truth in known else NEW_CLASS
        return [
            [values[limit.charged_as(answer, label)] for values in limit.counts(answer)]
            for limit in limits(known)
        ]

    pairs = zip(answers, truths, strict=True)
    counts = np.array([count(each.known, each.classes, truth) for each, truth in pairs])
    counts *= inside[:, None, None]
    faults, counted = np.pad(counts.cumsum(axis=0), ((1, 0), (0, 0), (0, 0))).T
    weights = [each.weight for each in constraint.terms] if constraint.terms else [1.0]
    return TrueRate(np.array(weights), faults, counted)
