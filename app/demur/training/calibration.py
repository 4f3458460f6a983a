"""The two small models that are fitted on the tune rows: the blend and the learned rejector.

Both have few parameters and a prior, because the solver takes the tune rows' scores for those of
unseen rows.
"""

from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression

from demur.arrays import Bools, Floats, Ints
from demur.model.scoring.rejector import DEGREE, POWERS, Rejector
from demur.model.scoring.scorer import Scorer
from demur.model.sources.external import ExternalScores
from demur.training.blending import fit_blend, fit_score_blend, with_tails
from demur.training.sources.densities import fit_novelty

REJECTOR_PRIOR_VARIANCE = 3.0
MIN_SPAN = 1e-3  # Of each axis of the rejector's plane, so that it cannot magnify rounding.


def calibrate_scorer(
    scorer: Scorer, tune: tuple[Floats, Ints], shares: Floats, reject_cost: float | None
) -> Scorer:
    """Add the blend, the rejector of the blend's errors, and the scale of novelty."""
    x, labels = tune
    scorer = with_tails(scorer, x, labels)
    chunks, planes, log_densities = [], [], []
    for outputs in map(scorer.evaluate, scorer.chunks(x)):
        chunks.append(scorer.calibration.posteriors(outputs))
        for output in outputs.values():
            if output.opinions:
                planes.append(output.opinions.plane())
            if output.log_density is not None:
                log_densities.append(output.log_density)
    sources = {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}
    if external := scorer.source(ExternalScores):
        blend = fit_score_blend(sources[external.name], labels, shares, bool(external.tails))
    else:
        blend = fit_blend(sources, labels, shares)
    wrong = blend.posterior(sources.values()).argmax(axis=1) != labels
    calibration = replace(
        scorer.calibration,
        blend=blend,
        rejector=fit_rejector(np.concatenate(planes), wrong, reject_cost),
        novelty=fit_novelty(scorer, x, np.concatenate(log_densities)) if log_densities else None,
    )
    return replace(scorer, calibration=calibration)


def fit_rejector(plane: Floats, wrong: Bools, reject_cost: float | None = None) -> Rejector:
    """A cubic logistic model of which rows are `wrong` (n,), from their (μ_p, v_p) (n, 2).

    With a `reject_cost` λ, right rows weigh λ and wrong ones 1 − λ (Lorieul, eq. 10), so that the
    cubic is at its best near the boundary for that cost. Those weights multiply the odds of an
    error by (1 − λ) / λ. That is undone afterwards, which leaves a probability of error, and the
    weighted classifier's boundary where it equals λ (eq. 11).
    """
    low = plane.min(axis=0)
    coefficients = np.zeros((DEGREE + 1, DEGREE + 1))
    rejector = Rejector(low, np.maximum(plane.max(axis=0), low + MIN_SPAN), coefficients)
    if wrong.all() or not wrong.any():  # Nothing to tell apart: Jeffreys' estimate of the rate.
        coefficients[0, 0] = np.log((wrong.sum() + 0.5) / ((~wrong).sum() + 0.5))
        return rejector
    degrees = np.add.outer(POWERS, POWERS)
    i, j = np.nonzero((degrees > 0) & (degrees <= DEGREE))
    powers = rejector.powers(plane)
    logistic = LogisticRegression(C=REJECTOR_PRIOR_VARIANCE, solver="newton-cholesky")
    cost = 0.5 if reject_cost is None else reject_cost
    weights = np.where(wrong, 1 - cost, cost)
    logistic.fit(powers[:, 0, i] * powers[:, 1, j], wrong, sample_weight=weights / weights.mean())
    coefficients[i, j] = logistic.coef_[0]
    coefficients[0, 0] = logistic.intercept_[0] + np.log(cost / (1 - cost))
    return rejector
