"""A rate with its 95% interval, from audits whose chances differ; and two rules' rates, paired.

An audit with the chance a stands for 1/a parts. The intervals are Gaffke's: those weights are
multiplied by Dirichlet ones, along with one made-up audit that is as bad as a part can be for the
end in question. It has the floor, the lowest chance that any part had, and so weighs the most.

On a count of faults with even chances that is Clopper and Pearson's interval. Unlike a bootstrap it
has a width where no fault, or no disagreement, has been seen. It holds for one look at the audits:
`monitoring/sequential.py` has bounds that may be read again and again.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from demur.arrays import Bools, Floats
from demur.evaluation.losses import Losses
from demur.rules.certify.bounds import upper_bound

_TAIL = 0.025
_DRAWS = 10_000


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: tuple[float, float]
    rows: int


@dataclass(frozen=True)
class Paired:
    """`difference` is the second rate less the first. A rate that no row bears on is None."""

    first: Estimate | None
    second: Estimate | None
    difference: Estimate | None


def weighted_rate(means: Sequence[Losses], chances: Floats | None = None) -> float | None:
    """The rate on audits with these `chances` (n,), or on parts that all had the same.

    Rows with no outcome are left out. It is None if some mean is left with no row that counts.
    """
    if not all(each.known.any() for each in means):
        return None
    weights = np.ones(len(means[0].values)) if chances is None else 1 / chances
    return sum(
        float(np.average(each.values[each.known], weights=weights[each.known])) for each in means
    )


def estimate_rate(
    means: Sequence[Losses], chances: Floats | None = None, floor: float | None = None
) -> Estimate | None:
    """`weighted_rate`, with its interval. The same rows always give the same answer.

    `floor` is the lowest chance above 0 that any part had, drawn or not. By default it is the
    lowest of the `chances`, which is too high if some parts were so unlikely that none was drawn.
    """
    [first, *others], is_even = means, chances is None or (_scales(chances, floor) == 1).all()
    values = first.values[first.known]
    is_count = not others and (first.least, first.most) == (0, 1) and np.isin(values, (0, 1)).all()
    if is_even and is_count and len(values):
        return estimate_share(int(values.sum()), len(values))
    [draws] = _draw([means], chances, floor)
    return draws.estimate() if draws else None


def estimate_share(count: int, rows: int) -> Estimate:
    """With Clopper and Pearson's interval, which is exact."""
    low = 1 - upper_bound(rows - count, rows, 1 - _TAIL)
    return Estimate(count / rows, (low, upper_bound(count, rows, 1 - _TAIL)), rows)


def compare_rates(
    first: Sequence[Losses],
    second: Sequence[Losses],
    chances: Floats | None = None,
    floor: float | None = None,
) -> Paired:
    """`estimate_rate` for one rate under two sets of answers to the same parts."""
    one, other = _draw([first, second], chances, floor)
    difference = other.less(one) if one and other else None
    return Paired(*(each.estimate() if each else None for each in (one, other, difference)))


@dataclass(frozen=True)
class _Draws:
    """A rate under each draw of the weights, with the made-up row at its lowest and its highest."""

    value: float
    low: Floats
    high: Floats
    counts: Bools

    def less(self, other: Self) -> "_Draws":
        low, high = self.low - other.high, self.high - other.low
        return _Draws(self.value - other.value, low, high, self.counts | other.counts)

    def estimate(self) -> Estimate:
        low, high = float(np.quantile(self.low, _TAIL)), float(np.quantile(self.high, 1 - _TAIL))
        interval = round(low, 12), round(high, 12)
        return Estimate(round(self.value, 12), interval, int(self.counts.sum()))


def _draw(
    rates: Sequence[Sequence[Losses]], chances: Floats | None, floor: float | None
) -> list[_Draws | None]:
    """Several rates of the same rows, under the same draws."""
    chances = np.ones(len(rates[0][0].values)) if chances is None else chances
    scales = _scales(chances, floor)
    columns = [
        column
        for means in rates
        for each in means
        for column in (np.nan_to_num(each.values), each.known)
    ]
    # Rows that are alike in every column share one weight, which is the sum of theirs. It is drawn
    # as the gamma variable with that sum's mean and variance, which is exact for even chances.
    kinds, kind = np.unique(np.stack(columns, axis=1).round(12), axis=0, return_inverse=True)
    total, squares = np.bincount(kind, scales), np.bincount(kind, scales**2)
    rng = np.random.default_rng(0)
    weights = rng.gamma(total**2 / squares, squares / total, size=(_DRAWS, len(kinds)))
    sums = (weights @ np.asarray(kinds, np.float64)).T.reshape(len(rates), -1, 2, _DRAWS)
    made_up = rng.exponential(size=(len(rates[0]), _DRAWS))
    found: list[_Draws | None] = []
    for means, own in zip(rates, sums, strict=True):
        if (value := weighted_rate(means, chances)) is None:
            found.append(None)
            continue
        ends = np.array([(each.least, each.most) for each in means]).T[:, :, None]
        low, high = ((own[:, 0] + made_up * ends) / (own[:, 1] + made_up)).sum(axis=1)
        found.append(_Draws(value, low, high, np.any([each.known for each in means], axis=0)))
    return found


def _scales(chances: Floats, floor: float | None) -> Floats:
    """(n,) each row's weight, where the made-up row's is 1."""
    return np.asarray(chances.min(initial=floor or 1.0) / chances)
