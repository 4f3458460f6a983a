"""What a model says of some rows: all that a rule or a decision needs to know of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self, get_args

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

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Every array that is there, by a name such as `novelty` or `posteriors.blend`."""
        arrays: dict[str, NDArray[Any]] = {}
        for name, values in vars(self).items():
            if isinstance(values, Mapping):
                arrays |= {f"{name}.{member}": each for member, each in values.items()}
            elif values is not None:
                arrays[name] = values
        return arrays

    @classmethod
    def of_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """The inverse of `arrays`."""
        found: dict[str, Any] = {"posteriors": {}, "criteria": {}}
        for key, values in arrays.items():
            name, _, member = key.partition(".")
            (found[name] if member else found)[member or name] = values
        return cls(**found)

    def take(self, rows: Ints) -> Self:
        """The scores of these rows, in this order."""
        return self.of_arrays({name: values[rows] for name, values in self.arrays().items()})


def join_scores(chunks: Sequence[Scores]) -> Scores:
    """The rows of each chunk, one chunk after another."""
    each = [chunk.arrays() for chunk in chunks]
    return Scores.of_arrays({name: np.concatenate([a[name] for a in each]) for name in each[0]})
