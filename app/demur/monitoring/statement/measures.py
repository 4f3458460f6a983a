"""How one revision's limit counts each answer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from demur.arrays import Floats
from demur.monitoring.statement.sums import Draw, Term
from demur.rules.policy.policy import Policy
from demur.rules.problem.problem import compile_rates
from demur.rules.running.limit import Answer, PartwiseLimit
from demur.tables.schema.segments import NO_SEGMENTS, Segments


class Parts(NamedTuple):
    """So many parts that are alike in all that a statement asks of them.

    chance  of being drawn for audit
    truth   the true class or NEW_CLASS, if the part has an outcome, whether it was drawn or not
    """

    answer: Answer
    chance: float
    audited: bool
    truth: int | None
    parts: int

    def charged_by(self, limit: PartwiseLimit) -> "Parts":
        """With a stand-in, if the model lacks their true class."""
        if self.truth is None:
            return self
        return self._replace(truth=limit.charged_as(self.answer, self.truth))

    def term(self, values: Floats) -> tuple[Term, Draw]:
        """What each of them adds to a sum, given the values (N,) by true class."""
        right = values[list(self.answer)] if self.answer else values
        term = Term(float(values.min()), float(right[np.abs(right).argmin()]), float(values.max()))
        value = None if self.truth is None else float(values[self.truth])
        return term, Draw(self.chance, self.audited, value)


Measure = tuple[PartwiseLimit, ...]
"""A limit's rate as a sum of ratios. Only `terms` on different classes have more than one."""


def measures_of(
    policy: Policy, classes: Sequence[str], segments: Segments = NO_SEGMENTS
) -> list[Measure]:
    """One for each constraint. Parts count as they came, whatever the policy's `priors`."""
    menu, rates = compile_rates(policy, classes, segments)
    return [
        tuple(
            PartwiseLimit(constraint, replace(rate, means=(mean,)), menu, classes)
            for mean in rate.means
        )
        for constraint, rate in zip(policy.constraints, rates, strict=True)
    ]
