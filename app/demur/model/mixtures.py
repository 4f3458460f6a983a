"""A Gaussian mixture for each class (Jrad §3.2), in float64 and log space.

The mixtures live in a space of r dimensions, and have M components between them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from demur.arrays import Floats, Ints
from demur.model.logspace import log_sum_exp

LOG_2PI = float(np.log(2 * np.pi))


@dataclass(frozen=True)
class Projection:
    """From standardised rows to the mixtures' space.

    columns            (m,) the numeric features
    basis              (m, r) orthonormal; the identity unless the table is wide
    residual_variance  (1,) of each direction that the basis leaves out

    What is left out is one spherical Gaussian for all classes. It cancels in the posterior, but
    lets a row be novel in any direction.
    """

    columns: Ints
    basis: Floats
    residual_variance: Floats

    @property
    def left_out(self) -> int:
        return int(self.basis.shape[0] - self.basis.shape[1])

    def project(self, z: Floats) -> tuple[Floats, Floats]:
        """(n, d) → points (n, r), and the log density (n,) of the rest, up to a constant."""
        numbers = z.take(self.columns, axis=1)
        if not self.left_out:
            return numbers, np.zeros(len(z))
        points = numbers @ self.basis
        residual = numbers - points @ self.basis.T
        return points, -0.5 * np.vecdot(residual, residual) / self.residual_variance


@dataclass(frozen=True)
class Mixtures:
    """The components of every class, class after class.

    sizes        (N,) how many components each class has, one at least
    weights      (M,) class share × weight within the class, so all sum to 1
    means        (M, r)
    covariances  (M, r, r)
    floors       (N, r, r) what EM added to each covariance of a class, for a later warm start
    """

    sizes: Ints
    weights: Floats
    means: Floats
    covariances: Floats
    floors: Floats

    def evaluate(self, points: Floats) -> tuple[Floats, Floats]:
        """(n, r) → the posterior (n, N) and the log density (n,)."""
        whitening, offsets, log_scales, starts = self._factors
        white = points @ whitening
        white -= offsets
        white = white.reshape(len(points), *self.means.shape)
        log_joint = log_scales - 0.5 * np.vecdot(white, white)
        peak = log_joint.max(axis=1, keepdims=True)
        joint = np.add.reduceat(np.exp(log_joint - peak), starts, axis=1)
        total = joint.sum(axis=1, keepdims=True)
        return joint / total, (peak + np.log(total))[:, 0]

    def sample(self, rows: int, rng: np.random.Generator) -> Floats:
        """(rows, r) draws. Each component gets its share to within one row, to lessen noise."""
        edges = np.floor(np.cumsum(self.weights)[:-1] * rows + rng.random()).clip(max=rows)
        noise = np.split(rng.standard_normal((rows, self.means.shape[1])), edges.astype(np.int64))
        parts = zip(self.means, np.linalg.cholesky(self.covariances), noise, strict=True)
        return rng.permutation(np.concatenate([mean + e @ root.T for mean, root, e in parts]))

    @cached_property
    def _factors(self) -> tuple[Floats, Floats, Floats, Ints]:
        """Every component's whitening side by side, so that one product serves them all."""
        whitening, log_scales = whiten(self.covariances)
        return (
            np.concatenate(list(whitening), axis=1),
            (self.means[:, None] @ whitening).ravel(),
            np.log(self.weights) + log_scales,
            np.cumsum(self.sizes) - self.sizes,
        )


def whiten(covariances: Floats) -> tuple[Floats, Floats]:
    """(M, r, r) → W (M, r, r) with W·Wᵀ = Σ⁻¹, and each Gaussian's log density at its mean (M,)."""
    roots = np.linalg.cholesky(covariances)
    log_root_determinants = np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
    log_scales = -0.5 * covariances.shape[1] * LOG_2PI - log_root_determinants
    return np.linalg.inv(roots).mT.astype(np.float64), log_scales


def log_gaussians(points: Floats, means: Floats, covariances: Floats) -> Floats:
    """(n, M) the log density of each point under each Gaussian."""
    whitening, log_scales = whiten(covariances)
    white = (points - means[:, None]) @ whitening
    log_densities: Floats = log_scales - 0.5 * np.vecdot(white, white).T
    return log_densities


def log_mixture(points: Floats, weights: Floats, means: Floats, covariances: Floats) -> Floats:
    """(n,) the log density under one mixture."""
    return log_sum_exp(np.log(weights) + log_gaussians(points, means, covariances))[:, 0]
