"""Tests and bounds on the mean of values in [0, 1], which hold however often they are read.

A bet that stakes the share f of its wealth against "the mean is at most m" multiplies that wealth
by 1 − f + f·x/m on seeing x. Under that hypothesis the factor has expectation at most 1, so by
Ville's inequality the wealth ever reaches 1/α with probability at most α. So does that of any
portfolio of such bets. Ours spreads one unit over stakes, since the size of a breach is unknown,
and over the places in the log at which to start, so that a long healthy past cannot hide one.

Two things can only lower the wealth, and so cost no validity: leaving out the bets that start
before some place, and putting 0 for a value that is not known.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from demur.arrays import Bools, Floats, Ints
from demur.model.scoring.logspace import log_sum_exp
from demur.tables.exports.chances import Stretches

_STAKES = expit(np.linspace(-7.5, 3.0, 15))
_AT_ORIGIN = 0.25  # The share of the wealth that starts with the first decision.
_SCALE = 200.0  # Decisions. Past this, the rest is spread nearly evenly over log(place).
_LEAST_MEAN = 1e-100
_MOST_FLOORS = 4


@dataclass(frozen=True)
class Drawn:
    """How some audits were drawn: each one's chance (n,), and the `period`, by places."""

    chances: Floats
    period: Stretches

    def take(self, rows: Bools | slice) -> "Drawn":
        return replace(self, chances=self.chances[rows])


@dataclass(frozen=True)
class Stream:
    """The values that bear on one mean, in the order of the log.

    values  (n,) in [0, 1], or NaN for a row that may have any value, or none
    places  (n,) rising: how many decisions came before each row
    start   the first place covered: no row after it is left out
    drawn   None if every part had the same chance to be a row
    """

    values: Floats
    places: Ints
    start: int = 0
    drawn: Drawn | None = None

    def since(self, place: int) -> "Stream":
        kept = self.places >= place
        drawn = self.drawn and Drawn(self.drawn.chances[kept], self.drawn.period.since(place))
        return Stream(self.values[kept], self.places[kept], max(self.start, place), drawn)

    def first(self, rows: int) -> "Stream":
        drawn = self.drawn and self.drawn.take(slice(rows))
        return Stream(self.values[:rows], self.places[:rows], self.start, drawn)

    def mirrored(self) -> "Stream":
        return replace(self, values=1 - self.values)

    def mean(self, latest: int = 0) -> float | None:
        """Over the `latest` known rows, or all of them. Each stands for 1/chance parts."""
        rows = np.flatnonzero(~np.isnan(self.values))[-latest:]
        weights = 1 / self.drawn.chances[rows] if self.drawn else None
        return float(np.average(self.values[rows], weights=weights)) if len(rows) else None

    def endowments(self) -> Floats:
        """(n,) the share of the wealth whose first bet is on each row."""
        edges = np.append(self.start, self.places + 1)
        shares: Floats = np.maximum(-np.diff(unspent(edges)), 1e-300)
        return shares


def unspent(places: Ints) -> Floats:
    """(n,) the share of the wealth whose first bet is at each place or later."""
    shares: Floats = (1 - _AT_ORIGIN) / (1 + np.log1p(places / _SCALE)) + _AT_ORIGIN * (places == 0)
    return shares


def log_wealth(stream: Stream, mean: float) -> Floats:
    """(n,) the portfolio's log wealth after each row, against "the mean is at most `mean`"."""
    gains, openings = _accounts(stream, mean)
    wealth = log_sum_exp(gains + np.logaddexp.accumulate(openings, axis=0))[:, 0]
    return wealth - math.log(len(_STAKES))


def first_refutation(stream: Stream, mean: float, alpha: float) -> int | None:
    """The first row at which the mean is shown to be above `mean`, if there is one."""
    if not (stream.values > mean).any():
        return None
    rows = np.flatnonzero(log_wealth(stream, mean) >= -math.log(alpha))
    return int(rows[0]) if len(rows) else None


def highest_refuted(stream: Stream, alpha: float) -> float:
    """The most that the mean has been shown to exceed. Wealth falls as the tested mean rises."""
    return _bisect(lambda mean: first_refutation(stream, mean, alpha) is not None, 1.0, halvings=12)


def likeliest_change(stream: Stream, mean: float) -> int:
    """The row whose bet has won most by the end: where the mean seems to have risen."""
    gains, openings = _accounts(stream, mean)
    return int((gains[-1] + openings).max(axis=1).argmax())


def interval(stream: Stream, alpha: float) -> tuple[float, float]:
    """Bounds on a steady mean, from the bets that start with the stream's first row.

    They hold at all readings at once with probability 1 − α, even as old rows are dropped.
    """
    if not len(stream.values):
        return 0.0, 1.0
    each = alpha / 2 * float(stream.endowments()[0])
    sides = stream.values, stream.mirrored().values
    if stream.drawn is None or stream.drawn.period.is_even:
        low, high = (lower_bound(values, each) for values in sides)
    else:
        low, high = (_weighted_lower_bound(values, stream.drawn, each) for values in sides)
    return low, 1 - high


def lower_bound(values: Floats, alpha: float) -> float:
    """The highest mean that bets on all of the values (n,) refute."""
    distinct, counts = np.unique(np.nan_to_num(values), return_counts=True)
    needed = math.log(len(_STAKES) / alpha)

    def is_refuted(mean: float) -> bool:
        return bool(np.logaddexp.reduce(counts @ _log_factors(distinct, mean)) >= needed)

    return _bisect(is_refuted, float(distinct @ counts / max(len(values), 1)), halvings=20)


def _weighted_lower_bound(values: Floats, drawn: Drawn, alpha: float) -> float:
    """Likewise for the mean over a period's parts, whose chances of an audit differed.

    For a floor c, a part with the chance a ≥ c is bet on with c/a of the stake f if it is audited.
    Its factor then has the mean 1 + f·c·(x/m − 1), whatever a is. Any other part counts as x = 0.
    A low floor bets little and a high one gives up parts, so a few floors share α.
    """
    period, pairs = drawn.period, np.stack([np.nan_to_num(values), drawn.chances], axis=1)
    kinds, counts = np.unique(pairs, axis=0, return_counts=True)
    floors = np.unique(period.shares[period.shares > 0])
    floors = floors[np.unique(np.linspace(0, len(floors) - 1, _MOST_FLOORS).round().astype(int))]
    distinct, chances = kinds.T
    scales = np.where(chances >= floors[:, None], floors[:, None] / chances, 0)[:, :, None]
    given_up = (period.shares < floors[:, None]) @ period.parts
    lost = given_up[:, None] * np.log1p(-floors[:, None] * _STAKES)
    needed = math.log(len(floors) * len(_STAKES) / alpha)

    def is_refuted(mean: float) -> bool:
        excess = distinct[:, None] / max(mean, _LEAST_MEAN) - 1
        wealth = counts @ np.log1p(scales * _STAKES * excess) + lost
        return bool(np.logaddexp.reduce(wealth, axis=None) >= needed)

    return _bisect(is_refuted, float(np.average(distinct, weights=counts / chances)), halvings=20)


def _bisect(is_refuted: Callable[[float], bool], high: float, halvings: int) -> float:
    """The highest mean below `high` that is found to be refuted, or 0. It errs only downwards."""
    low = 0.0
    for _ in range(halvings):
        middle = (low + high) / 2
        low, high = (middle, high) if is_refuted(middle) else (low, middle)
    return low


def _accounts(stream: Stream, mean: float) -> tuple[Floats, Floats]:
    """Two (n, stakes): the bet that starts at row s is worth gains[t] + openings[s] after row t."""
    factors = _log_factors(np.nan_to_num(stream.values), mean)
    gains = factors.cumsum(axis=0)
    return gains, np.log(stream.endowments())[:, None] - (gains - factors)


def _log_factors(values: Floats, mean: float) -> Floats:
    """(n,) → (n, stakes)."""
    factors: Floats = np.log1p(_STAKES * (values[:, None] / max(mean, _LEAST_MEAN) - 1))
    return factors
