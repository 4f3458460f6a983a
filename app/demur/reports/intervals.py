"""95% intervals around the rates that a report measures."""

from typing import NamedTuple

import numpy as np

from demur.rules.certify.bounds import upper_bound
from demur.rules.certify.trial import Trial
from demur.rules.problem.rates import Rate

_ONE_SIDE = 0.975
_RESAMPLES = 400


class Interval(NamedTuple):
    low: float
    high: float


def share_interval(count: int, rows: int) -> Interval:
    """Clopper and Pearson's."""
    low = 1 - upper_bound(rows - count, rows, _ONE_SIDE)
    return Interval(low, upper_bound(count, rows, _ONE_SIDE))


def rate_interval(trial: Trial, rate: Rate) -> Interval | None:
    """Exact for a count of rows, and else by the bootstrap. None if the rows show no spread."""
    sample, rule = trial.sample, trial.rule
    if trial.observed(rate) is None:
        return None
    if sample.is_binomial(rate):
        return share_interval(trial.count(rate.means[0]), trial.units(rate))
    rng, choice, values = np.random.default_rng(0), rule.choose(sample.rows.scores), []
    for _ in range(_RESAMPLES):
        # Rubin's weights, which unlike drawn rows never leave a class empty.
        truth = sample.truth * rng.exponential(size=(len(sample.truth), 1))
        tally = rule.menu.tally(choice, truth)
        values.append(rate.value(tally, truth.sum(axis=0), sample.problem.priors))
    low, high = np.quantile(np.array(values, dtype=float), [1 - _ONE_SIDE, _ONE_SIDE])
    return Interval(float(low), float(high)) if high - low > 1e-12 else None
