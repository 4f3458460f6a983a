"""Fits the networks' inputs and the mixtures' projection."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from demur.arrays import Bools, Floats
from demur.model.scoring.inputs import NetworkInputs
from demur.model.sources.mixtures import Projection
from demur.training.sources.scaling import is_wild

LONG_LIMIT = 5.0  # Standard deviations. The networks see nothing of what lies beyond.
MAX_BINS = 8
BIN_BUDGET = 256  # Over all features: wide tables get fewer bins each, and in the end none.
MAX_INDICATORS = 64  # For one feature. Rarer categories are left to the trees.
MAX_DIMENSIONS = 32
MIN_RESIDUAL_VARIANCE = 1e-3


def fit_inputs(x: Floats, z: Floats, numeric: Bools) -> NetworkInputs:
    """From the train rows (n, d), their standardised form, and (d,) which columns are numbers."""
    bins = min(MAX_BINS, BIN_BUDGET // max(1, int(numeric.sum())))
    ramps: list[tuple[float, float, float, float]] = []
    indicators: list[tuple[float, float]] = []
    for j in range(x.shape[1]):
        present = ~np.isnan(x[:, j])
        if numeric[j]:
            ramps += [
                (j, *ramp) for ramp in _ramps(z[present & ~is_wild(z[:, j], x[:, j]), j], bins)
            ]
        else:
            indicators += [(j, code) for code in np.unique(x[present, j])[:MAX_INDICATORS]]
    columns, middles, slopes, limits = np.array(ramps).reshape(-1, 4).T
    category_columns, codes = np.array(indicators).reshape(-1, 2).T
    return NetworkInputs(
        ramp_columns=columns.astype(np.int64),
        ramp_middles=middles,
        ramp_slopes=slopes,
        ramp_limits=limits,
        category_columns=category_columns.astype(np.int64),
        category_codes=codes,
        missing_columns=np.flatnonzero(np.isnan(x).any(axis=0)),
    )


def fit_projection(z: Floats, numeric: Bools, seed: int) -> Projection:
    """The leading principal axes of a wide table's numbers; a narrow table's as they are."""
    columns = np.flatnonzero(numeric)
    if len(columns) <= MAX_DIMENSIONS:
        return Projection(columns, np.eye(len(columns)), np.ones(1), np.ones(len(columns)))
    numbers = z[:, columns]
    basis = randomized_svd(numbers, min(MAX_DIMENSIONS, len(z)), random_state=seed)[2].T
    residual = numbers - numbers @ basis @ basis.T
    variance = np.square(residual).sum(axis=1).mean() / (len(columns) - basis.shape[1])
    variances = np.maximum((numbers @ basis).var(axis=0), MIN_RESIDUAL_VARIANCE)
    return Projection(columns, basis, np.array([max(variance, MIN_RESIDUAL_VARIANCE)]), variances)


def _ramps(values: Floats, bins: int) -> list[tuple[float, float, float]]:
    """The middle, slope and limit of each ramp of one standardised column."""
    distinct = len(np.unique(values))
    if distinct < 2:
        return [(0.0, 0.0, 0.0)]  # Weights that no row could train must never be heard.
    ramps = [(0.0, 1.0, LONG_LIMIT)]
    if bins > 1 and distinct > 2:
        edges = np.unique(np.quantile(values, np.linspace(0, 1, bins + 1)).round(9))
        ramps += [
            ((low + high) / 2, 1 / (high - low), 0.5)
            for low, high in zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True)
        ]
    return ramps
