"""How well two inspections of the same parts agree."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from pydantic import Field

from demur.arrays import Floats
from demur.evaluation.estimates import estimate_share
from demur.shapes import Resource

_DRAWS = 2000


class Agreement(Resource):
    """Both intervals are at 95%."""

    parts: int
    agreed: int
    agreement: float
    agreement_interval: tuple[float, float]
    kappa: float | None = Field(description="Cohen's. Null while only one class has been named.")
    kappa_interval: tuple[float, float] | None


def measure_agreement(pairs: Sequence[tuple[str, str]]) -> Agreement:
    """Cohen's kappa, with the interval of a Bayesian bootstrap.

    The usual normal interval has no width when the two always agree. So each end counts one
    imagined part: one on which they differ, or a rare one on which they agree.
    """
    parts, agreed = len(pairs), sum(one == other for one, other in pairs)
    found = partial(
        Agreement,
        parts=parts,
        agreed=agreed,
        agreement=agreed / parts,
        agreement_interval=estimate_share(agreed, parts).interval,
    )
    names, codes = np.unique(pairs, return_inverse=True)
    if len(names) < 2:
        return found(kappa=None, kappa_interval=None)
    cells, counts = np.unique(codes.reshape(parts, 2), axis=0, return_counts=True)
    common, other, *_ = order = np.argsort(-np.bincount(codes.ravel()))
    cells = np.vstack([cells, [common, other], [order[-1]] * 2])
    sides = np.eye(len(names))[cells.T]  # (2, cells, classes)

    def kappa(weights: Floats) -> Floats:
        observed = weights @ (cells[:, 0] == cells[:, 1])
        by_chance = ((weights @ sides[0]) * (weights @ sides[1])).sum(axis=-1)
        return np.asarray((observed - by_chance) / np.maximum(1 - by_chance, 1e-12))

    value = float(kappa(np.append(counts, [0, 0]) / parts))
    rng = np.random.default_rng(0)
    low = float(np.quantile(kappa(rng.dirichlet(np.append(counts, [1, 0]), _DRAWS)), 0.025))
    high = float(np.quantile(kappa(rng.dirichlet(np.append(counts, [0, 1]), _DRAWS)), 0.975))
    return found(kappa=value, kappa_interval=(min(low, value), max(high, value)))
