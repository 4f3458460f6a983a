"""A Gaussian mixture for each class (Jrad §3.2), in float64 and log space.

The mixtures live in a space of r dimensions, and have M components between them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.model.files import dump_fields, load_fields
from demur.model.scoring.logspace import log_sum_exp
from demur.model.sources.protocol import Chunk, Output

LOG_2PI = float(np.log(2 * np.pi))

PROJECTION, MIXTURES = "projection.safetensors", "mixtures.safetensors"
_NO_DENSITY = -1e300


@dataclass(frozen=True)
class Projection:
    """From standardised rows to the mixtures' space.

    columns            (m,) the numeric features
    basis              (m, r) orthonormal; the identity unless the table is wide
    residual_variance  (1,) of each direction that the basis leaves out
    variances          (r,) of the train rows along the basis. A bundle without them was calibrated
                       with the mean in place of a missing number, and is still scored in that way

    What is left out is one spherical Gaussian for all classes. It cancels in the posterior, but
    lets a row be novel in any direction.
    """

    columns: Ints
    basis: Floats
    residual_variance: Floats
    variances: Floats | None = None

    @property
    def left_out(self) -> int:
        return int(self.basis.shape[0] - self.basis.shape[1])

    def select_missing(self, missing: Bools | None) -> Bools | None:
        """(n, m) the numbers to integrate out, from the missing values (n, d) if there are any."""
        if self.variances is None or missing is None:
            return None
        return missing.take(self.columns, axis=1)

    def project(self, z: Floats, missing: Bools | None = None) -> tuple[Floats, Floats]:
        """(n, d) → points (n, r), and the log density (n,) of the rest, up to a constant.

        In a wide table a missing number takes its likeliest value given the others, under
        probabilistic PCA, and is charged the ½ that an ordinary residual costs.
        """
        numbers = z.take(self.columns, axis=1)
        if not self.left_out:
            return numbers, np.zeros(len(z))
        log_rest = np.zeros(len(z))
        if missing is not None and self.variances is not None:
            precision = np.diag(1 + self.residual_variance / self.variances)
            for row in np.flatnonzero(missing.any(axis=1)):
                lost = self.basis[missing[row]]
                point = np.linalg.solve(precision - lost.T @ lost, numbers[row] @ self.basis)
                numbers[row, missing[row]] = lost @ point
                log_rest[row] = -0.5 * min(len(lost), self.left_out)
        points = numbers @ self.basis
        residual = numbers - points @ self.basis.T
        return points, log_rest - 0.5 * np.vecdot(residual, residual) / self.residual_variance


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

    def evaluate(self, points: Floats, missing: Bools | None = None) -> tuple[Floats, Floats]:
        """(n, r) → the posterior (n, N) and the log density (n,).

        Coordinates that are `missing` (n, r) are integrated out of the posterior. A density in
        fewer dimensions could not be ranked among the others, so it is that of the row completed
        with ordinary values.
        """
        whitening, log_scales, starts = self._factors
        white = np.concatenate([points, np.ones((len(points), 1))], axis=1) @ whitening
        white = white.reshape(len(points), *self.means.shape)
        log_joint = log_scales - 0.5 * np.vecdot(white, white)
        completed = {}
        if missing is not None:
            for row in np.flatnonzero(missing.any(axis=1)):
                log_joint[row], completed[row] = self._marginalise(white[row], missing[row])
        peak = log_joint.max(axis=1, keepdims=True)
        joint = np.add.reduceat(np.exp(log_joint - peak), starts, axis=1)
        total = joint.sum(axis=1, keepdims=True)
        log_density = (peak + np.log(total))[:, 0]
        if completed:
            log_density[list(completed)] = list(completed.values())
        return joint / total, log_density

    def _marginalise(self, white: Floats, missing: Bools) -> tuple[Floats, float]:
        """One row's marginal log joint (M,) and completed log density, from its offsets (M, r).

        Each component moves the k missing coordinates to their conditional mean. The marginal is
        the density there over the conditional density's peak, and a draw is k/2 below that peak.
        """
        whitening, log_scales, _ = self._factors
        free = whitening[:-1][missing].reshape(-1, *self.means.shape).transpose(1, 2, 0)  # M, r, k
        precisions = free.mT @ free
        white = white - (free @ np.linalg.solve(precisions, free.mT @ white[:, :, None]))[:, :, 0]
        log_peaks, k = log_scales - 0.5 * np.vecdot(white, white), free.shape[2]
        log_marginals = log_peaks + 0.5 * (k * LOG_2PI - np.linalg.slogdet(precisions)[1])
        return log_marginals, float(log_sum_exp(log_peaks)[0]) - 0.5 * k

    def sample(self, rows: int, rng: np.random.Generator) -> Floats:
        """(rows, r) draws. Each component gets its share to within one row, to lessen noise."""
        edges = np.floor(np.cumsum(self.weights)[:-1] * rows + rng.random()).clip(max=rows)
        noise = np.split(rng.standard_normal((rows, self.means.shape[1])), edges.astype(np.int64))
        each = zip(self.means, np.linalg.cholesky(self.covariances), noise, strict=True)
        return rng.permutation(np.concatenate([mean + e @ root.T for mean, root, e in each]))

    @cached_property
    def _factors(self) -> tuple[Floats, Floats, Ints]:
        """Every component's whitening side by side, so that one product serves them all.

        A last row takes off the means, from points that end in a 1.
        """
        whitening, log_scales = whiten(self.covariances)
        return (
            np.hstack(list(np.concatenate([whitening, -self.means[:, None] @ whitening], axis=1))),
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


@dataclass(frozen=True)
class Densities:
    """The source of the `mixture` posterior and of novelty."""

    name: ClassVar[str] = "mixture"
    file_names: ClassVar[tuple[str, ...]] = (PROJECTION, MIXTURES)
    prior_weight: ClassVar[float] = 0.1
    floor: ClassVar[float] = 1e-4

    projection: Projection
    mixtures: Mixtures

    @property
    def values_per_row(self) -> int:
        return self.mixtures.means.size

    def evaluate(self, chunk: Chunk) -> Output:
        missing = self.projection.select_missing(chunk.missing)
        points, log_rest = self.projection.project(chunk.z, missing)
        unfilled = None if self.projection.left_out else missing
        posterior, log_density = self.mixtures.evaluate(points, unfilled)
        log_density += log_rest
        if chunk.missing is not None:
            # With nothing to integrate over, a dead sensor would pass for an ordinary row.
            log_density[chunk.missing.all(axis=1)] = _NO_DENSITY
        return Output(posterior, log_density=log_density)

    def write(self) -> dict[str, bytes]:
        return {PROJECTION: dump_fields(self.projection), MIXTURES: dump_fields(self.mixtures)}

    @classmethod
    def read(cls, files: Mapping[str, bytes]) -> Self:
        projection = load_fields(Projection, files[PROJECTION])
        return cls(projection, load_fields(Mixtures, files[MIXTURES]))
