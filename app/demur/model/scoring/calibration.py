"""The small models that are fitted on the tune rows, and turn the sources' outputs into scores."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from demur.arrays import Floats
from demur.model.scoring.criteria import Opinions
from demur.model.scoring.logspace import softmax
from demur.model.scoring.scores import POSTERIORS, Criterion, Posterior, Scores
from demur.model.sources.protocol import Output

SMALLEST = float(np.finfo(np.float64).smallest_subnormal)

# Rounding depends on the size of a batch. Without this margin a copy of a tune row would rank on
# either side of it by chance.
TOLERANCE = 1e-6

DEGREE = 3
POWERS = np.arange(DEGREE + 1)

IN_EVERY_DECISION: tuple[Criterion, ...] = ("mean_kl", "disagree_beta", "fusion_beta")


@dataclass(frozen=True)
class Blend:
    """The log-linear pool of S sources.

    log p = log π + Σ_s w_s·(log(p_s + ε_s) − log π) + b + a constant

    weights     (S,) in the order of `SOURCES`, less those that the model lacks
    floors      (S,) ε, which keeps a source that is wrongly sure from ruling a class out
    log_shares  (N,) log π. Sources that know nothing get no weight, and leave the class mix
    biases      (N,) b, for a source that another hand trained; None for 0
    tails       (S,) t, which adds t_s·log p_s, so that probabilities far below the floor keep
                their order; None for 0
    """

    weights: Floats
    floors: Floats
    log_shares: Floats
    biases: Floats | None = None
    tails: Floats | None = None

    def log_ratios(self, sources: Iterable[Floats]) -> Floats:
        """S posteriors (n, N) → (S, n, N), what each adds to the class mix at weight 1."""
        return np.log(np.array([*sources]) + self.floors[:, None, None]) - self.log_shares

    def posterior(self, sources: Iterable[Floats]) -> Floats:
        """S posteriors (n, N) → (n, N)."""
        sources = list(sources)
        pooled = (self.weights[:, None, None] * self.log_ratios(sources)).sum(axis=0)
        if self.tails is not None:
            pooled += (self.tails[:, None, None] * finite_log(np.array(sources))).sum(axis=0)
        if self.biases is not None:
            pooled += self.biases
        return softmax(self.log_shares + pooled)


def finite_log(probabilities: Floats) -> Floats:
    """The logarithm, with 0 taken for the smallest float."""
    logs: Floats = np.log(np.maximum(probabilities, SMALLEST))
    return logs


@dataclass(frozen=True)
class Novelty:
    """Ranks a row's log density among those of the tune rows, which are in rising order."""

    log_densities: Floats

    def share_denser(self, log_density: Floats) -> Floats:
        """(n,) the share of tune rows that are denser than each row: 1 for a row like none."""
        rows = len(self.log_densities)
        return (rows - self.log_densities.searchsorted(log_density + TOLERANCE, "right")) / rows


@dataclass(frozen=True)
class Rejector:
    """Lorieul's learned rejector (eq. 10 and 11): a cubic logistic model on the (μ_p, v_p) plane.

    logit P(error) = Σ_ij coefficients[i, j]·μ^i·v^j, with μ and v mapped onto [−1, 1].

    low, high     (2,) the corners of the region of the plane that the tune rows cover. Points
                  outside it move to its edge, since a cubic is not to be trusted there
    coefficients  (4, 4), zero where i + j > 3
    """

    low: Floats
    high: Floats
    coefficients: Floats

    def powers(self, plane: Floats) -> Floats:
        """(n, 2) → (n, 2, 4), the powers 0 to 3 of each mapped coordinate."""
        inside = np.minimum(np.maximum(plane, self.low), self.high)
        mapped = (inside - self.low) * self._scale - 1
        return np.vander(mapped.ravel(), DEGREE + 1, increasing=True).reshape(-1, 2, DEGREE + 1)

    def safety(self, plane: Floats) -> Floats:
        """(n, 2) → (n,), one minus the probability of an error."""
        powers = self.powers(plane)
        safety: Floats = expit(-np.vecdot(powers[:, 0] @ self.coefficients, powers[:, 1]))
        return safety

    @cached_property
    def _scale(self) -> Floats:
        return 2 / (self.high - self.low)


@dataclass(frozen=True)
class PriorShift:
    """Carries posteriors to a line's class mix. `ratios` (N,) are its shares over the table's."""

    ratios: Floats

    def apply(self, posterior: Floats) -> Floats:
        """(n, N) → (n, N), by Bayes' rule."""
        joint: Floats = posterior * self.ratios
        joint /= joint.sum(axis=1, keepdims=True)
        return joint


@dataclass(frozen=True)
class Calibration:
    """Any component may be absent, and the scores that need it are then absent too."""

    blend: Blend | None = None
    novelty: Novelty | None = None
    rejector: Rejector | None = None
    prior_shift: PriorShift | None = None

    def posteriors(self, outputs: Mapping[str, Output]) -> dict[str, Floats]:
        """Each source's posterior (n, N) in the line's class mix: what the blend pools."""
        if shift := self.prior_shift:
            return {name: shift.apply(output.posterior) for name, output in outputs.items()}
        return {name: output.posterior for name, output in outputs.items()}

    def scores(self, outputs: Mapping[str, Output], wanted: Collection[Criterion]) -> Scores:
        """The scores of one chunk, with the `wanted` criteria beside those of every decision."""
        named = self.posteriors(outputs)
        if self.blend:
            named["blend"] = self.blend.posterior(named.values())
        posteriors: dict[Posterior, Floats] = {n: named[n] for n in POSTERIORS if n in named}
        criteria: dict[Criterion, Floats] = {}
        task_ambiguity = novelty = None
        for output in outputs.values():
            if output.opinions:
                task_ambiguity = output.opinions.task_ambiguity
                criteria = self._criteria(output.opinions, wanted)
            if self.novelty and output.log_density is not None:
                novelty = self.novelty.share_denser(output.log_density)
        return Scores(posteriors, criteria, task_ambiguity, novelty)

    def _criteria(
        self, opinions: Opinions, wanted: Collection[Criterion]
    ) -> dict[Criterion, Floats]:
        names = dict.fromkeys([*wanted, *IN_EVERY_DECISION])
        criteria = {name: opinions.criterion(name) for name in names if name in opinions.offered}
        if self.rejector:
            criteria["learned"] = self.rejector.safety(opinions.plane())
        return criteria
