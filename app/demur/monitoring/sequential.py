"""Tests and bounds on the mean of values in [0, 1], which hold however often they are read.

A bet that stakes the share f of its wealth against "the mean is at most m" multiplies that wealth
by 1 − f + f·x/m on seeing x. Under that hypothesis the factor has expectation at most 1, so by
Ville's inequality the wealth ever reaches 1/α with probability at most α. So does that of any
portfolio of such bets. Ours spreads one unit over stakes, since the size of a breach is unknown,
and over the places in the log at which to start, so that a long healthy past cannot hide one.

Where x is seen only if its part is audited, with the chance a, the stake on an audit is f·c/a. The
floor c is the least chance that a part in that place could have had. The factor's mean over the
draw is then 1 + f·c·(x/m − 1), so a may depend on the part in any way: every part bears the same
expected stake. With even chances c = a, and nothing is lost.

Two things can only lower the wealth, and so cost no validity: leaving out the bets that start
before some place, and putting 0 for a value that is not known.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit

from demur.arrays import Bools, Floats, Ints
from demur.model.scoring.logspace import log_sum_exp

_STAKES = expit(np.linspace(-7.5, 3.0, 15))
_AT_ORIGIN = 0.25  # The share of the wealth that starts with the first decision.
_SCALE = 200.0  # Decisions. Past this, the rest is spread nearly evenly over log(place).
_LEAST_MEAN = 1e-100
_MOST_FLOORS = 4


@dataclass(frozen=True)
class Floors:
    """From the place edges[i] up to the next, no part's chance of an audit was below values[i]."""

    edges: Ints
    values: Floats

    def at(self, places: Ints) -> Floats:
        return self.values[np.searchsorted(self.edges[1:-1], places, side="right")]

    def parts(self, start: int) -> Ints:
        """How many parts were under each floor, from the place `start` on.

        The parts before the first that could be audited are left out.
        """
        first = self.edges[np.append(self.values > 0, True).argmax()]
        return np.diff(np.maximum(self.edges, max(start, first)))


@dataclass(frozen=True)
class Stream:
    """The values that bear on one mean, in the order of the log.

    values   (n,) in [0, 1], or NaN for a row that may have any value, or none
    places   (n,) rising: how many decisions came before each row
    start    the first place covered: no row after it is left out
    chances  (n,) with which audits were drawn, above their `floors`. Without them, all are alike
    """

    values: Floats
    places: Ints
    start: int = 0
    chances: Floats | None = None
    floors: Floors | None = None

    def __getitem__(self, rows: Bools | slice) -> Self:
        chances = None if self.chances is None else self.chances[rows]
        return replace(self, values=self.values[rows], places=self.places[rows], chances=chances)

    def since(self, place: int) -> Self:
        return replace(self[self.places >= place], start=max(self.start, place))

    @property
    def weights(self) -> Floats:
        """(n,) how many parts each row stands for."""
        return np.ones(len(self.values)) if self.chances is None else 1 / self.chances

    @property
    def own_floors(self) -> Floats:
        """(n,) the floor at each row's place."""
        return self.floors.at(self.places) if self.floors else 1 / self.weights

    def mean(self, latest: int = 0) -> float | None:
        """Over the `latest` known rows, or all of them."""
        rows = np.flatnonzero(~np.isnan(self.values))[-latest:]
        if not len(rows):
            return None
        return float(np.average(self.values[rows], weights=self.weights[rows]))

    def endowments(self) -> Floats:
        """(n,) the share of the wealth whose first bet is on each row."""
        edges = np.append(self.start, self.places + 1)
        shares: Floats = np.maximum(-np.diff(unspent(edges)), 1e-300)
        return shares


def unspent(places: Ints) -> Floats:
    """(n,) the share of the wealth whose first bet is at each place or later."""
    shares: Floats = (1 - _AT_ORIGIN) / (1 + np.log1p(places / _SCALE)) + _AT_ORIGIN * (places == 0)
    return shares


class Portfolio:
    """A bet for each stake, and for each row at which to start.

    log_factors  (n, stakes) what each row does to a bet
    endowments   (n,) the share of the wealth that starts at each row
    """

    def __init__(self, log_factors: Floats, endowments: Floats) -> None:
        # The bet that starts at row s is worth gains[t] + openings[s] after row t.
        self._gains = log_factors.cumsum(axis=0)
        with np.errstate(divide="ignore"):
            self._openings = np.log(endowments)[:, None] - (self._gains - log_factors)

    @classmethod
    def against(cls, stream: Stream, mean: float) -> Self:
        """The bets against "the mean is at most `mean`"."""
        values, scales = np.nan_to_num(stream.values), stream.own_floors * stream.weights
        return cls(_log_factors(values, scales, mean), stream.endowments())

    def log_wealth(self) -> Floats:
        """(n,) after each row."""
        by_stake = self._gains + np.logaddexp.accumulate(self._openings, axis=0)
        return log_sum_exp(by_stake)[:, 0] - math.log(by_stake.shape[1])

    def likeliest_change(self, row: int) -> int:
        """The start of the bet that has won most after this row: where the mean seems to rise."""
        return int((self._gains[row] + self._openings[: row + 1]).max(axis=1).argmax())


def first_refutation(stream: Stream, mean: float, alpha: float) -> Stream | None:
    """The rows that first show the mean to be above `mean`, from where it seems to have risen."""
    if not (stream.values > mean).any():
        return None
    bets = Portfolio.against(stream, mean)
    rows = np.flatnonzero(bets.log_wealth() >= -math.log(alpha))
    if not len(rows):
        return None
    return stream[bets.likeliest_change(rows[0]) : rows[0] + 1]


def highest_refuted(stream: Stream, alpha: float) -> float:
    """The most that the mean has been shown to exceed. Wealth falls as the tested mean rises."""
    return _bisect(lambda mean: first_refutation(stream, mean, alpha) is not None, 1.0, halvings=12)


def interval(stream: Stream, alpha: float) -> tuple[float, float]:
    """Bounds on a steady mean, from the bets that start with the stream's first row.

    They hold at all readings at once with probability 1 − α, even as old rows are dropped.
    """
    if not len(stream.values):
        return 0.0, 1.0
    bets = _even_stakes(stream)
    each = alpha / 2 * float(stream.endowments()[0]) / len(bets)
    low, high = (
        max(lower_bound(values, each, *bet) for bet in bets)
        for values in (stream.values, 1 - stream.values)
    )
    return low, 1 - high


def _even_stakes(stream: Stream) -> list[tuple[Floats | float, Floats | float]]:
    """Ways to put the same expected stake on every part of the period, for `lower_bound`.

    Each takes one floor c for the whole period, and counts a part under a lower one as x = 0. A low
    c bets little and a high one gives up parts, so a few are tried.
    """
    if stream.floors is None:
        return [(1.0, 0.0)]
    values, parts = stream.floors.values, stream.floors.parts(stream.start)
    floors = np.unique(values[(values > 0) & (parts > 0)])
    if not len(floors):
        return [(0.0, 0.0)]
    tried = np.unique(np.linspace(0, len(floors) - 1, _MOST_FLOORS).round().astype(int))
    return [
        (
            floor * stream.weights * (stream.own_floors >= floor),
            parts[values < floor].sum() * np.log1p(-floor * _STAKES),
        )
        for floor in floors[tried]
    ]


def lower_bound(
    values: Floats, alpha: float, scales: Floats | float = 1.0, handicap: Floats | float = 0.0
) -> float:
    """The highest mean that bets on all of the values (n,) refute.

    Each row has `scales` (n,) times the stake, and each bet starts at the log wealth `handicap`.
    """
    # As complex numbers, the pairs of a value and a scale sort far more quickly than as rows.
    pairs, counts = np.unique(np.nan_to_num(values) + 1j * scales, return_counts=True)
    distinct, scaled = np.array([pairs.real, pairs.imag], np.float64)
    needed = math.log(len(_STAKES) / alpha)

    def is_refuted(mean: float) -> bool:
        wealth = np.add(handicap, counts @ _log_factors(distinct, scaled, mean))
        return bool(np.logaddexp.reduce(wealth) >= needed)

    stakes = counts * scaled
    return _bisect(is_refuted, float(distinct @ stakes / (stakes.sum() or 1)), halvings=20)


def _bisect(is_refuted: Callable[[float], bool], high: float, halvings: int) -> float:
    """The highest mean below `high` that is found to be refuted, or 0. It errs only downwards."""
    low = 0.0
    for _ in range(halvings):
        middle = (low + high) / 2
        low, high = (middle, high) if is_refuted(middle) else (low, middle)
    return low


def _log_factors(values: Floats, scales: Floats, mean: float) -> Floats:
    """(n,) → (n, stakes)."""
    returns = np.minimum(scales, 1) * (values / max(mean, _LEAST_MEAN) - 1)
    return np.log1p(_STAKES * returns[:, None])
