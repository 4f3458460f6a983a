"""The tightest error limit that each class's certify rows can show: that of a faultless rule."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from demur.arrays import Bools, Ints
from demur.model.evidence import Evidence, HeldOut
from demur.rules.certify.betting import Strata, bet_bound
from demur.rules.certify.bounds import tightest_limit


@dataclass(frozen=True)
class TightestLimit:
    """`units` are rows, or lots. `limit` is None where they can show nothing."""

    name: str
    units: int
    limit: float | None

    @classmethod
    def shown_by(cls, name: str, units: int, confidence: float) -> Self:
        """By so many single rows. As many lots show less."""
        return cls(name, units, as_shown(tightest_limit(units, confidence)) if units else None)


def tightest_limits(evidence: Evidence, confidence: float) -> list[TightestLimit]:
    """Each class, then all of them together."""
    classes = np.arange(len(evidence.classes))

    def tightest(name: str, of: int | None) -> TightestLimit:
        units = evidence.certify.count_units(of)
        limit = faultless_limit(evidence, classes >= 0 if of is None else classes == of, confidence)
        return TightestLimit(name, units, as_shown(limit) if units else None)

    return [*(tightest(name, k) for k, name in enumerate(evidence.classes)), tightest("", None)]


def as_shown(limit: float) -> float:
    """Rounded up, so that the figure shown is one that can be asked for."""
    return math.ceil(limit * 1e4) / 1e4


def faultless_limit(evidence: Evidence, among: Bools, confidence: float) -> float:
    """For a share of the rows of the classes `among` (N,). It is 1 if they have no certify row.

    Lots are tested by a bet, which allows for the largest of them. That takes a higher limit than
    as many single rows would.
    """
    sizes, pilot = (_unit_sizes(rows, among) for rows in (evidence.certify, evidence.tune))
    low = tightest_limit(len(sizes), confidence)
    if evidence.certify.lots is None or not len(sizes):
        return low
    typical = pilot.mean() if len(pilot) else 1
    largest = max(sizes.max(), pilot.max(initial=1))

    def strata(lots: Ints, limit: float) -> Strata:
        """What `Performance.strata` gives for lots without a fault."""
        top = limit + (1 - limit) * largest / typical
        return Strata(limit - limit * lots / typical, np.zeros_like(lots), np.array([top]))

    high = 1.0
    while high > 1.001 * low:
        limit = (low * high) ** 0.5
        passes = bet_bound(strata(sizes, limit), strata(pilot, limit), 1 - confidence) <= limit
        low, high = (low, limit) if passes else (limit, high)
    return high


def _unit_sizes(rows: HeldOut, among: Bools) -> Ints:
    sizes: Ints = np.unique(rows.units[among[rows.labels]], return_counts=True)[1]
    return sizes
