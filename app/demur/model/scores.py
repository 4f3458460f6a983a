"""What a model says of some rows: all that a rule or a decision needs to know of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from demur.arrays import Bools, Floats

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
    """

    posteriors: Mapping[Posterior, Floats]
    criteria: Mapping[Criterion, Floats] = field(default_factory=dict)
    task_ambiguity: Floats | None = None
    novelty: Floats | None = None
    uncovered: Bools | None = None
