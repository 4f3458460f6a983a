"""Moves fitted mixtures towards a line's new rows, by EM that starts from where they are.

A few hundred audits cannot support the mixtures on their own, so each class keeps its earlier
components as a prior that is worth some rows. A drifting sensor moves whole classes, often by many
times their width in some thin direction, so the prior is first carried to where the class now is.
"""

from dataclasses import replace

import numpy as np

from demur.arrays import Floats, Ints
from demur.model.scoring.logspace import softmax
from demur.model.sources.mixtures import Mixtures
from demur.training.sources.densities import tune_loss
from demur.training.sources.greedy_em import Mixture

PRIOR_ROWS = (10.0, 40.0, 160.0, 640.0)  # What a class's earlier mixture may be worth.
STEPS = 10
COMMON_ROWS = 3.0  # What the move of all classes together is worth, against one class's own.
FARTHEST = 30.0  # From the median row, in standard deviations. One wild row would swamp the rest.


def adapt_mixtures(
    mixtures: Mixtures, new: tuple[Floats, Ints], tune: tuple[Floats, Ints]
) -> Mixtures:
    """From (points, labels). The tune rows choose how far to go, which may be not at all."""
    points, labels = new
    if not len(labels):
        return mixtures
    sane = (np.abs(points - np.median(points, axis=0)) < FARTHEST).all(axis=1)
    samples = [points[sane & (labels == k)] for k in range(len(mixtures.sizes))]
    cuts = np.cumsum(mixtures.sizes)[:-1]
    arrays = (mixtures.weights, mixtures.means, mixtures.covariances)
    each = [Mixture(*own) for own in zip(*(np.split(a, cuts) for a in arrays), strict=True)]
    priors = _carried(each, samples)

    def adapted(prior_rows: float) -> Mixtures:
        classes = zip(samples, priors, mixtures.floors, strict=True)
        moved = [_run_em(*arguments, prior_rows) for arguments in classes]
        weights, means, covariances = map(np.concatenate, zip(*moved, strict=True))
        return replace(mixtures, weights=weights, means=means, covariances=covariances)

    return min([mixtures, *map(adapted, PRIOR_ROWS)], key=lambda found: tune_loss(found, *tune))


def _carried(each: list[Mixture], samples: list[Floats]) -> list[Mixture]:
    """Every class moved as its rows have. One with few rows, or none, moves as the others did."""
    sums = [
        (sample - np.average(mixture.means, axis=0, weights=mixture.weights)).sum(axis=0)
        for mixture, sample in zip(each, samples, strict=True)
    ]
    common = np.sum(sums, axis=0) / max(1, sum(map(len, samples)))
    return [
        old._replace(means=old.means + (own + COMMON_ROWS * common) / (len(rows) + COMMON_ROWS))
        for old, own, rows in zip(each, sums, samples, strict=True)
    ]


def _run_em(points: Floats, prior: Mixture, floor: Floats, prior_rows: float) -> Mixture:
    """EM on the points together with `prior_rows` imaginary ones. The class keeps its share."""
    if not len(points):
        return prior
    mixture, share = prior, prior.weights.sum()
    imagined = prior_rows * prior.weights / share
    for _ in range(STEPS):
        owned = softmax(mixture.log_joint(points)).T
        real = owned.sum(axis=1)
        masses = real + imagined
        means = (owned @ points + imagined[:, None] * prior.means) / masses[:, None]
        deviations = (points - means[:, None]) * np.sqrt(owned)[:, :, None]
        moves = (prior.means - means)[:, :, None]
        scatter = deviations.mT @ deviations + real[:, None, None] * floor
        scatter += imagined[:, None, None] * (prior.covariances + moves @ moves.mT)
        mixture = Mixture(share * masses / masses.sum(), means, scatter / masses[:, None, None])
    return mixture
