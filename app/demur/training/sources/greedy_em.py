"""Greedy EM for one Gaussian mixture (Verbeek, Vlassis and Kröse, 2003; Jrad §3.2).

Start from one Gaussian. To add a component, split the points of each existing one at random,
improve those candidates by partial EM with the mixture held fixed, insert the best, and run full
EM. Points are (n, r), and `floor` (r, r) is added to every covariance.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from demur.arrays import Floats
from demur.model.scoring.logspace import log_sum_exp
from demur.model.sources.mixtures import log_gaussians, log_mixture

SPLITS = 4  # Of each component's points. Each split gives two candidates.
PARTIAL_STEPS = 6
MAX_STEPS = 100
TOLERANCE = 3e-4  # Nats a point.
MAX_COMPONENTS = 12
PATIENCE = 2


class Mixture(NamedTuple):
    """weights (M,), means (M, r) and covariances (M, r, r)."""

    weights: Floats
    means: Floats
    covariances: Floats

    def log_joint(self, points: Floats) -> Floats:
        """(n, M) the log density of each point together with each component."""
        return np.log(self.weights) + log_gaussians(points, self.means, self.covariances)


def fit_mixture(
    points: Floats, tune_points: Floats, floor: Floats, rng: np.random.Generator
) -> Mixture:
    """Grow a mixture until the tune points stop gaining likelihood, and return their best."""
    mixtures = grow(points, floor, rng)
    best = next(mixtures)
    if len(tune_points) < 3:
        return best
    best_fit = log_mixture(tune_points, *best).mean()
    for mixture in mixtures:
        fit = log_mixture(tune_points, *mixture).mean()
        if fit > best_fit + TOLERANCE:
            best, best_fit = mixture, fit
        elif len(mixture.weights) >= len(best.weights) + PATIENCE:
            break
    return best


def grow(points: Floats, floor: Floats, rng: np.random.Generator) -> Iterator[Mixture]:
    """Mixtures of 1, 2, 3... components, for as long as the points can support another."""
    mixture = _maximise(points, np.ones((len(points), 1)), floor)
    yield mixture
    for _ in range(1, min(MAX_COMPONENTS, len(points) // (2 * (points.shape[1] + 1)))):
        larger = insert_component(points, mixture, floor, rng)
        if larger is None:
            return
        mixture = run_em(points, larger, floor)
        yield mixture


def run_em(points: Floats, mixture: Mixture, floor: Floats, steps: int = MAX_STEPS) -> Mixture:
    """Full EM from this mixture, until the likelihood settles."""
    previous = -np.inf
    for _ in range(steps):
        log_joint = mixture.log_joint(points)
        log_density = log_sum_exp(log_joint)
        mixture = _maximise(points, np.exp(log_joint - log_density), floor)
        if abs(log_density.mean() - previous) < TOLERANCE:
            break
        previous = log_density.mean()
    return mixture


def insert_component(
    points: Floats, mixture: Mixture, floor: Floats, rng: np.random.Generator
) -> Mixture | None:
    """(1 − α)·mixture + α·φ for the candidate φ that gains most; None if there is no candidate."""
    log_joint = mixture.log_joint(points)
    log_density, owners = log_sum_exp(log_joint), log_joint.argmax(axis=1)
    best, best_gain = None, -np.inf
    for component in range(len(mixture.weights)):
        own = owners == component
        halves = _random_halves(points[own], rng)
        if not halves.size:
            continue
        found, gains = _partial_em(points[own], log_density[own], halves, len(points), floor)
        k = int(gains.argmax())
        if gains[k] > best_gain:
            best_gain = gains[k]
            best = Mixture(
                np.append((1 - found.weights[k]) * mixture.weights, found.weights[k]),
                np.concatenate([mixture.means, found.means[k : k + 1]]),
                np.concatenate([mixture.covariances, found.covariances[k : k + 1]]),
            )
    return best


def _random_halves(points: Floats, rng: np.random.Generator) -> Floats:
    """(n, candidates) of 0 and 1: the points nearer to one, or to the other, of a random pair."""
    if len(points) < 2:
        return np.empty((len(points), 0))
    pairs = points[[rng.choice(len(points), 2, replace=False) for _ in range(SPLITS)]]
    distances = np.square(points[:, None, None] - pairs).sum(axis=3)
    nearer = distances[:, :, 0] < distances[:, :, 1]
    halves = np.concatenate([nearer, ~nearer], axis=1)
    sizes = halves.sum(axis=0)
    usable: Floats = halves[:, (sizes > points.shape[1]) & (sizes < len(points))].astype(np.float64)
    return usable


def _partial_em(
    points: Floats, log_density: Floats, halves: Floats, total: int, floor: Floats
) -> tuple[Mixture, Floats]:
    """Improve each candidate alone, against the fixed mixture's log density (n, 1).

    A candidate is taken to have no density outside its parent's points, which keeps an insertion
    linear in the `total` number of points. Returns the candidates, each with its α as its weight,
    and a lower bound on the log-likelihood that each would gain.
    """
    responsibilities = halves
    for _ in range(PARTIAL_STEPS):
        _, means, covariances = _maximise(points, responsibilities, floor)
        alpha = (responsibilities.sum(axis=0) / total).clip(1e-9, 1 - 1e-9)
        log_new = np.log(alpha) + log_gaussians(points, means, covariances)
        log_both = np.logaddexp(np.log1p(-alpha) + log_density, log_new)
        responsibilities = np.exp(log_new - log_both)
    gains = (log_both - log_density).sum(axis=0) + (total - len(points)) * np.log1p(-alpha)
    # A candidate that has closed in on a handful of points has a high likelihood and no use.
    gains[responsibilities.sum(axis=0) < points.shape[1] + 1] = -np.inf
    return Mixture(alpha, means, covariances), gains


def _maximise(points: Floats, responsibilities: Floats, floor: Floats) -> Mixture:
    """The M step, from responsibilities (n, M)."""
    masses = responsibilities.sum(axis=0) + 1e-12
    means = responsibilities.T @ points / masses[:, None]
    deviations = (points - means[:, None]) * np.sqrt(responsibilities / masses).T[:, :, None]
    return Mixture(masses / masses.sum(), means, deviations.mT @ deviations + floor)
