"""What a model says of some rows: all that a rule or a decision needs to know of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from demur.arrays import Bools, Floats, Ints

Posterior = Literal["blend", "ensemble", "mixture"]
Criterion = Literal[
    "prob_mean",
    "logit_mean",
    "prob_variance",
    "logit_variance",
    "mean_kl",
    "disagree_freq",
    "disagree_normal",
    "disagree_beta",
    "fusion_freq",
    "fusion_normal",
    "fusion_beta",
    "learned",
]
POSTERIORS: tuple[Posterior, ...] = get_args(Posterior)
CRITERIA: tuple[Criterion, ...] = get_args(Criterion)


@dataclass(frozen=True)
class Scores:
    """Scores of n rows. Whatever the model cannot give is absent or None.

    posteriors      (n, N) each, float64, rows summing to 1
    criteria        (n,) each, higher meaning safer
    task_ambiguity  (n,) the members' mean entropy, in nats
    novelty         (n,) the share of tune rows that are denser under the mixtures
    uncovered       (n,) the rows with a value that the model has no evidence for
    segment         (n,) each row's code among the model's `Segments`, if it has any
    """

    posteriors: Mapping[Posterior, Floats]
    criteria: Mapping[Criterion, Floats] = field(default_factory=dict)
    task_ambiguity: Floats | None = None
    novelty: Floats | None = None
    uncovered: Bools | None = None
    segment: Ints | None = None

    def take(self, rows: Ints) -> "Scores":
        """The scores of these rows, in this order."""
        return Scores(
            {name: values[rows] for name, values in self.posteriors.items()},
            {name: values[rows] for name, values in self.criteria.items()},
            None if self.task_ambiguity is None else self.task_ambiguity[rows],
            None if self.novelty is None else self.novelty[rows],
            None if self.uncovered is None else self.uncovered[rows],
            None if self.segment is None else self.segment[rows],
        )


def join_scores(chunks: Sequence[Scores]) -> Scores:
    """The rows of each chunk, one chunk after another."""

    def join(arrays: list[NDArray[Any] | None]) -> NDArray[Any] | None:
        present = [array for array in arrays if array is not None]
        return np.concatenate(present) if present else None

    first = chunks[0]
    return Scores(
        {name: np.concatenate([c.posteriors[name] for c in chunks]) for name in first.posteriors},
        {name: np.concatenate([c.criteria[name] for c in chunks]) for name in first.criteria},
        join([chunk.task_ambiguity for chunk in chunks]),
        join([chunk.novelty for chunk in chunks]),
        join([chunk.uncovered for chunk in chunks]),
        join([chunk.segment for chunk in chunks]),
    )
