"""Fits the blend, the learned rejector and the scale of novelty, on the tune rows.

The first two have few parameters and a Gaussian prior, because the solver takes the tune rows'
scores for those of unseen rows.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from sklearn.linear_model import LogisticRegression

from demur.arrays import Bools, Floats, Ints
from demur.model.scoring.calibration import DEGREE, POWERS, SMALLEST, Blend, Rejector, finite_log
from demur.model.scoring.logspace import log_sum_exp
from demur.model.scoring.scorer import SOURCES, Scorer
from demur.model.sources.external import LEAST, ExternalScores, Tails
from demur.training.sources.densities import fit_novelty

REJECTOR_PRIOR_VARIANCE = 3.0
MIN_SPAN = 1e-3  # Of each axis of the rejector's plane, so that it cannot magnify rounding.

KINDS = {kind.name: kind for kind in SOURCES}
PRIOR_SPREAD = 0.2

# For external scores: the weight, the floor's logarithm and the shift.
SCORE_PRIOR = np.array([1.0, np.log(1e-4), 0.0])
SCORE_SPREADS = np.array([1.0, 5.0, 1.0])
SCORE_BOUNDS = [(0.0, np.inf), (np.log(1e-10), np.log(0.1)), (-np.inf, np.inf)]
BIAS_SPREAD = 0.3
LEAST_TAIL = 1e-4  # Enough to keep an order. Over the whole range of floats it comes to 0.07 nats.
HOTTEST = 1e3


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


def fit_blend(sources: Mapping[str, Floats], labels: Ints, shares: Floats) -> Blend:
    """A weight, never negative, for each of the named posteriors (n, N)."""
    prior = np.array([KINDS[name].prior_weight for name in sources])
    prior /= prior.sum()
    blend = Blend(prior, np.array([KINDS[name].floor for name in sources]), np.log(shares))
    log_ratios = blend.log_ratios(sources.values())

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        logits = blend.log_shares + np.tensordot(weights, log_ratios, axes=1)
        loss, residuals = _total_log_loss(logits, labels)
        return loss, np.tensordot(log_ratios, residuals, axes=2)

    bounds = [(0.0, np.inf)] * len(prior)
    weights = _most_probable(loss_and_gradient, prior, PRIOR_SPREAD, bounds, len(labels))
    return replace(blend, weights=weights)


def with_tails(scorer: Scorer, x: Floats, labels: Ints) -> Scorer:
    """The scorer, whose external scores get tails if some of the tune rows x are that sure.

    In a column that has zeros, they are worth its least other value: a float32 ends at 1e-45,
    and a complement 1 − p at 1e-16.
    """
    if not (source := scorer.source(ExternalScores)):
        return scorer
    given = x[:, source.columns]
    lowest = np.where(given > 0, given, 1.0).min(axis=0)
    if lowest.min() >= LEAST:
        return replace(scorer, sources=(ExternalScores(source.columns),))
    least = np.where((given <= 0).any(axis=0), np.minimum(lowest, LEAST), SMALLEST)
    logits = ExternalScores(source.columns, Tails(least, np.ones(1))).logits(x)

    def loss(log_temperature: float) -> float:
        cooled = logits / np.exp(log_temperature)
        own = (cooled - log_sum_exp(cooled))[:, np.arange(len(labels)), labels]
        return float(-log_sum_exp(own.T).mean())

    found = minimize_scalar(loss, bounds=(0.0, np.log(HOTTEST)), method="bounded")
    return replace(scorer, sources=(replace(source, tails=Tails(least, np.exp([found.x]))),))


def fit_score_blend(external: Floats, labels: Ints, shares: Floats, tails: bool = False) -> Blend:
    """A blend of the one source `external` (n, N).

    The weight is an inverse temperature. The floor says what a probability that was rounded to 0
    is worth. The biases are a shift along log π, which a model trained on rebalanced classes
    needs, and a small term for each class. With `tails`, a second weight goes on below the floor.
    """
    log_shares, logs = np.log(shares), finite_log(external)
    unit = max(1.0, float(-logs.mean()))  # Of the tail's weight, so that all slopes are of a size.

    def loss_and_gradient(values: Floats) -> tuple[float, Floats]:
        weight, floor, shift = values[0], np.exp(values[1]), values[2]
        log_ratios = np.log(external + floor) - log_shares
        logits = (1 + shift) * log_shares + weight * log_ratios + values[3 : 3 + len(shares)]
        if tails:
            logits += values[-1] / unit * logs
        loss, residuals = _total_log_loss(logits, labels)
        by_class = residuals.sum(axis=0)
        slopes = [
            np.vdot(residuals, log_ratios),
            weight * floor * np.sum(residuals / (external + floor)),
            by_class @ log_shares,
        ]
        of_tail = [np.vdot(residuals, logs) / unit] if tails else []
        return loss, np.concatenate([slopes, by_class, of_tail])

    prior = np.concatenate([SCORE_PRIOR, np.zeros(len(shares))])
    spreads = np.concatenate([SCORE_SPREADS, np.full(len(shares), BIAS_SPREAD)])
    bounds = SCORE_BOUNDS + [(-np.inf, np.inf)] * len(shares)
    if tails:
        prior, spreads = np.append(prior, 0.0), np.append(spreads, unit)
        bounds.append((LEAST_TAIL * unit, np.inf))
    values = _most_probable(loss_and_gradient, prior, spreads, bounds, len(labels))
    biases = values[2] * log_shares + values[3 : 3 + len(shares)]
    tail = values[-1:] / unit if tails else None
    return Blend(values[:1], np.exp(values[1:2]), log_shares, biases, tail)


def _total_log_loss(logits: Floats, labels: Ints) -> tuple[float, Floats]:
    """−Σ log p(true class), and its gradient (n, N) in the logits."""
    rows = np.arange(len(labels))
    log_posterior = logits - log_sum_exp(logits)
    residuals = np.exp(log_posterior)
    residuals[rows, labels] -= 1
    return -log_posterior[rows, labels].sum(), residuals


def _most_probable(
    loss_and_gradient: Callable[[Floats], tuple[float, Floats]],
    prior: Floats,
    spreads: Floats | float,
    bounds: Sequence[tuple[float, float]],
    rows: int,
) -> Floats:
    """The values that minimise a loss, summed over `rows`, plus ½·|(values − prior) / spreads|²."""

    def per_row(values: Floats) -> tuple[float, Floats]:
        loss, gradient = loss_and_gradient(values)
        strain = (values - prior) / spreads
        return float(loss + 0.5 * strain @ strain) / rows, (gradient + strain / spreads) / rows

    return minimize(per_row, prior, jac=True, method="L-BFGS-B", bounds=bounds).x
