"""The scores that a rule looks at, as the log stores them beside each decision.

With them the monitor can try another rule on past rows without scoring those rows again.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from demur.arrays import Floats
from demur.model.scoring.scores import Criterion, Posterior, Scores
from demur.rules.rule.rule import Rule

# Columns. The posterior takes the rest.
_NOVELTY, _UNCOVERED, _CRITERION, _SEGMENT, _POSTERIOR = range(5)


@dataclass(frozen=True)
class RuleInputs:
    """Which scores those are. Two rules on one model with equal inputs can share a table."""

    posterior: Posterior
    criterion: Criterion | None

    @classmethod
    def of(cls, rule: Rule) -> Self:
        return cls(rule.posterior, rule.criterion)

    @property
    def criteria(self) -> tuple[Criterion, ...]:
        return (self.criterion,) if self.criterion else ()

    def table(self, scores: Scores) -> Floats:
        """A row for each scored row. A score that is absent is 0."""
        posterior = scores.posteriors[self.posterior]
        table = np.zeros((len(posterior), _POSTERIOR + posterior.shape[1]))
        table[:, _POSTERIOR:] = posterior
        if scores.novelty is not None:
            table[:, _NOVELTY] = scores.novelty
        if scores.uncovered is not None:
            table[:, _UNCOVERED] = scores.uncovered
        if scores.segment is not None:
            table[:, _SEGMENT] = scores.segment
        if self.criterion:
            table[:, _CRITERION] = scores.criteria[self.criterion]
        return table

    def scores(self, table: Floats, *, has_novelty: bool) -> Scores:
        return Scores(
            {self.posterior: table[:, _POSTERIOR:]},
            dict.fromkeys(self.criteria, table[:, _CRITERION]),
            novelty=table[:, _NOVELTY] if has_novelty else None,
            uncovered=table[:, _UNCOVERED] > 0,
            segment=table[:, _SEGMENT].astype(np.int64),
        )
