"""Fits a mixture to every class, and draws the mixtures' reference sample."""

from collections.abc import Callable

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.model.scoring.calibration import Novelty
from demur.model.scoring.quality import log_loss
from demur.model.scoring.scorer import Scorer
from demur.model.scoring.scores import Scores
from demur.model.sources.mixtures import Densities, Mixtures, Projection
from demur.training.sources.greedy_em import Mixture, fit_mixture, run_em
from demur.training.sources.inputs import fit_projection
from demur.training.sources.scaling import is_wild, without_far_rows

GROWING_FLOOR = 3e-3  # Floors are variances of standardised features.
FLOORS = (1e-4, 1e-3, 1e-2, 3e-2, 1e-1, 3e-1)
REFIT_STEPS = 3
DENSITY_WEIGHT = 0.02
MAX_CLASS_ROWS = 5_000
DRAWS = 20_000
CHUNK_ROWS = 256


def fit_densities(
    train: tuple[Floats, Ints],
    tune: tuple[Floats, Ints],
    numeric: Bools,
    shares: Floats,
    seed: int,
    progress: Callable[[float], None],
) -> Densities:
    """The projection and the mixtures, from (standardised rows, labels)."""
    train, tune = (without_far_rows(z, labels, numeric) for z, labels in (train, tune))
    projection = fit_projection(train[0], numeric, seed)
    train, tune = ((projection.project(z)[0], labels) for z, labels in (train, tune))
    rng = np.random.default_rng(seed)
    return Densities(projection, fit_mixtures(train, tune, shares, rng, progress))


def fit_novelty(scorer: Scorer, x: Floats, log_density: Floats) -> Novelty:
    """The scale of novelty, from the tune rows (n, d) and their log densities (n,).

    Rows with a wild cell are left off it, or whatever is less wild would rank as ordinary.
    """
    if scorer.scaler and (densities := scorer.source(Densities)):
        wild = is_wild(scorer.scaler.standardise(x), x)[:, densities.projection.columns].any(axis=1)
        log_density = log_density if wild.all() else log_density[~wild]
    return Novelty(np.sort(log_density))


def fit_mixtures(
    train: tuple[Floats, Ints],
    tune: tuple[Floats, Ints],
    shares: Floats,
    rng: np.random.Generator,
    progress: Callable[[float], None],
) -> Mixtures:
    """From (points, labels): grow each class's mixture, then choose one floor for them all."""
    points, labels = train
    identity = np.eye(points.shape[1])
    samples = [rng.permutation(points[labels == k])[:MAX_CLASS_ROWS] for k in range(len(shares))]
    borrowed = _borrowed_covariances(samples)
    grown = []
    for k, sample in enumerate(samples):
        floor = borrowed[k] + GROWING_FLOOR * identity
        grown.append(fit_mixture(sample, tune[0][tune[1] == k], floor, rng))
        progress((k + 1) / (len(samples) + 1))

    def refit(variance: float) -> Mixtures:
        floors = borrowed + variance * identity
        each = zip(samples, grown, floors, strict=True)
        return _gather([run_em(*arguments, REFIT_STEPS) for arguments in each], shares, floors)

    return min(map(refit, FLOORS), key=lambda mixtures: tune_loss(mixtures, *tune))


def draw_reference(mixtures: Mixtures, projection: Projection, rng: np.random.Generator) -> Scores:
    """Scores of rows drawn from the fitted densities, on which Jrad's method solves its dual.

    Their novelty is their rank among themselves, so that a gate takes the same share of them as of
    real rows. The covariance floor spreads them wider than the tune rows, among which too many
    would look novel.
    """
    posterior, log_density = _evaluate(mixtures, mixtures.sample(DRAWS, rng))
    if projection.left_out:
        log_density -= 0.5 * rng.chisquare(projection.left_out, DRAWS)
    novelty = Novelty(np.sort(log_density)).share_denser(log_density)
    return Scores({"mixture": posterior}, novelty=novelty)


def _borrowed_covariances(samples: list[Floats]) -> Floats:
    """(N, r, r) a share of the pooled covariance for each class.

    A class with fewer rows than dimensions has no covariance of its own, and takes most of the
    pooled one. The share is (r / (r + rows))², which soon vanishes.
    """
    deviations = np.concatenate([sample - sample.mean(axis=0) for sample in samples])
    pooled: Floats = deviations.T @ deviations / len(deviations)
    rows = np.array([len(sample) for sample in samples])
    borrowed: Floats = np.square(len(pooled) / (len(pooled) + rows))[:, None, None] * pooled
    return borrowed


def tune_loss(mixtures: Mixtures, points: Floats, labels: Ints) -> float:
    """The posterior's log loss, with a little of the density's to settle near ties.

    Likelihood alone would always take the lowest floor where a feature has few values.
    """
    posterior, log_density = _evaluate(mixtures, points)
    density_loss = -float(np.median(log_density) / points.shape[1])
    return log_loss(posterior + 1e-6, labels) + DENSITY_WEIGHT * density_loss


def _evaluate(mixtures: Mixtures, points: Floats) -> tuple[Floats, Floats]:
    chunks = np.split(points, range(CHUNK_ROWS, len(points), CHUNK_ROWS))
    posteriors, log_densities = zip(*map(mixtures.evaluate, chunks), strict=True)
    return np.concatenate(posteriors), np.concatenate(log_densities)


def _gather(each: list[Mixture], shares: Floats, floors: Floats) -> Mixtures:
    sizes = np.array([len(mixture.weights) for mixture in each])
    weights, means, covariances = map(np.concatenate, zip(*each, strict=True))
    return Mixtures(sizes, weights * np.repeat(shares, sizes), means, covariances, floors)
