"""The Lagrangian dual g(μ) = E[min_i Σ_j p_j·(c_ij + μ·α_ij)] − μ·γ, and the ascent of it.

g is concave and piecewise linear. Each rule evaluated gives a plane above it, and the master LP
finds the top of those planes, which bounds the gap and proves when no rule keeps the limits.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from demur.arrays import Floats
from demur.rules.rule.rule import Rule
from demur.rules.search.deadline import Deadline
from demur.rules.search.master import PENALTY, Master
from demur.rules.search.reference import Reference

# From this many constraints on, plain cutting planes zigzag.
MANY = 5
_KEPT = 60  # Old planes, when the master is built anew.


@dataclass(frozen=True)
class Point:
    """The rule that minimises the Lagrangian at `mu`, with its cost and its α @ tally (K,)."""

    mu: Floats
    rule: Rule
    tally: Floats
    cost: float
    rates: Floats


class Dual:
    """The points evaluated so far for one problem, under limits that may change.

    A rule's tally depends on neither limits nor costs, so `tallies` still give valid planes after
    the limits have changed.
    """

    def __init__(self, reference: Reference, deadline: Deadline) -> None:
        self.reference, self._deadline = reference, deadline
        self.tallies: list[Floats] = []
        self.points: list[Point] = []
        self._master = Master(len(reference.numerators))
        self.alpha, self.gamma = np.zeros((0, 0)), np.zeros(0)
        self.row_weights = np.zeros(0)  # The most (K,) that one row can add to each rate.
        self._table, self._lowest = np.zeros((0, 0)), np.zeros(0)
        self._limits = b""
        self._cheapest: Point | None = None
        self._highest: dict[bytes, tuple[Point, float]] = {}

    def set_limits(self, limits: Floats) -> None:
        if self.points and limits.tobytes() == self._limits:
            return
        self._limits = limits.tobytes()
        alpha, self.gamma = self.reference.linear(limits)
        if self.points and np.array_equal(alpha, self.alpha):
            self._cheapest = self._find_cheapest()
            return
        # The limit of `label_error` is in α, so the points are no longer minimisers.
        start = self.highest(self.gamma)[0].mu if self.points else None
        self.alpha, self.points, self._cheapest = alpha, [], None
        self.row_weights = np.maximum(np.abs(alpha).max(axis=1, initial=0), 1e-12)
        del self.tallies[: -(_KEPT + 4 * len(alpha))]
        self._table = np.zeros((64, 1 + 2 * len(alpha)))
        self._master.clear()
        self._lowest = np.full(len(alpha), np.inf)
        for tally in self.tallies:
            self._add_plane(float(self.reference.objective @ tally), alpha @ tally)
        self.evaluate(np.zeros(len(alpha)))
        if start is not None and start.any():
            self.evaluate(start)

    def evaluate(self, mu: Floats) -> Point:
        self._deadline.check()
        rule = self.reference.rule(mu, self.alpha)
        tally = self.reference.tally(rule)
        point = Point(mu, rule, tally, float(self.reference.objective @ tally), self.alpha @ tally)
        if len(self.points) == len(self._table):
            self._table = np.concatenate([self._table, np.zeros_like(self._table)])
        row = self._table[len(self.points)]
        row[0], row[1 : 1 + len(mu)], row[1 + len(mu) :] = point.cost, mu, point.rates
        self.points.append(point)
        self.tallies.append(tally)
        self._add_plane(point.cost, point.rates)
        self._highest.clear()
        is_cheaper = self._cheapest is None or point.cost <= self._cheapest.cost
        if is_cheaper and (point.rates <= self.gamma).all():
            self._cheapest = point
        return point

    def highest(self, gamma: Floats) -> tuple[Point, float]:
        """The best point so far for the limits γ, and g there: no rule within them costs less."""
        if (key := gamma.tobytes()) not in self._highest:
            costs, mus, rates = self._columns()
            values = costs + (mus * (rates - gamma)).sum(axis=1)
            best = values.argmax()
            self._highest[key] = self.points[best], float(values[best])
        return self._highest[key]

    def cheapest(self) -> Point | None:
        """The cheapest point so far that keeps the limits; of equals, the latest."""
        return self._cheapest

    def room(self) -> Floats:
        """How far (K,) below each limit some rule has got."""
        room: Floats = np.maximum(self.gamma - self._lowest, 0)
        return room

    def climb(
        self, gamma: Floats, gap: float, steps: int, is_done: Callable[[], bool] = bool
    ) -> bool:
        """Raise g until it is within `gap` of its top. False if no mix of rules keeps γ.

        Each query lies between the best point and the master's, which damps the zigzag, and goes
        all the way once that has stopped giving planes that cut the master's point off.
        """
        damping = stride = 1.0 if len(gamma) < 3 else max(0.2, 2 / len(gamma))
        whole_way = False
        for _ in range(steps):
            centre, lower = self.highest(gamma)
            if lower > self.reference.ceiling + 0.01:
                return False
            mix = None if is_done() else self._master.solve(gamma)
            if mix is None:
                return True
            if mix.value - lower <= gap:
                return not mix.breaks_limits
            goal = mix.mu * min(1, (8 * centre.mu.max() + 4) / (mix.mu.max() + 1e-300))
            point = self.evaluate(mix.mu if whole_way else centre.mu + stride * (goal - centre.mu))
            precision = 1e-11 * (1 + mix.mu.sum())
            if point.cost + mix.mu @ (point.rates - gamma) < mix.value - precision:
                whole_way, stride = False, damping
            elif whole_way or np.array_equal(point.mu, mix.mu):
                return not mix.breaks_limits
            else:
                whole_way, stride = stride == 1, min(1.0, 2 * stride)
        return True

    def balance(self, mu: Floats, step: Floats, band: Floats, iterations: int) -> None:
        """Move each multiplier on its own until its rate lies within `band` under its limit.

        Steps follow the signs of the subgradient, as in Rprop, and the band widens as it goes.
        Limits on different classes barely interact, so this settles many of them at once.
        """
        last = np.zeros(len(mu))
        for _ in range(iterations):
            excess = self.evaluate(mu).rates - self.gamma
            sign = np.where(excess > 0, 1.0, -1.0 * ((excess < -band) & (mu > 0)))
            if not sign.any():
                return
            step = step * np.select([sign * last > 0, sign * last < 0], [1.5, 0.45], 1.0)
            mu, last = np.clip(mu + sign * step, 0, PENALTY), sign
            band = band * 1.1

    def _add_plane(self, cost: float, rates: Floats) -> None:
        self._master.add(cost, rates)
        self._lowest = np.minimum(self._lowest, rates)

    def _find_cheapest(self) -> Point | None:
        costs, _, rates = self._columns()
        costs = np.where((rates <= self.gamma).all(axis=1), costs, np.inf)[::-1]
        return self.points[-1 - costs.argmin()] if costs.min() < np.inf else None

    def _columns(self) -> tuple[Floats, Floats, Floats]:
        count, table = len(self.gamma), self._table[: len(self.points)]
        return table[:, 0], table[:, 1 : 1 + count], table[:, 1 + count :]
