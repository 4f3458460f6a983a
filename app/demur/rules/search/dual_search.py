"""From the dual's optimum, which may need a coin toss on tied rows, to a deterministic rule."""

from itertools import product

import numpy as np

from demur.arrays import Floats
from demur.rules.search.deadline import Deadline
from demur.rules.search.dual import MANY, Dual, Point
from demur.rules.search.reference import Found, Reference

GAP = 1e-4  # In units of the typical cost.
_MOST_ITERATIONS = 12
_MANY_SEGMENTS = 8


class DualSearch:
    """Searches the rules that minimise a Lagrangian."""

    def __init__(self, reference: Reference, deadline: Deadline) -> None:
        self.reference = reference
        self.dual = Dual(reference, deadline)
        self._count = len(reference.numerators)
        self._is_separable = bool(reference.problem.cells) and self._count >= _MANY_SEGMENTS
        self._balanced: Floats | None = None

    def is_possible(self, limits: Floats) -> bool:
        dual = self.dual
        dual.set_limits(limits)
        self._approach()
        return dual.climb(dual.gamma, GAP, 60 + 20 * self._count, lambda: bool(dual.cheapest()))

    def maximise(self, limits: Floats, gap: float = GAP) -> float | None:
        """The dual's value, within `gap`: the least cost of any rule. None if there is no rule."""
        dual = self.dual
        dual.set_limits(limits)
        self._approach()
        if not dual.climb(dual.gamma, gap, 200 + 20 * self._count):
            return None
        return dual.highest(dual.gamma)[1] * self.reference.unconstrained.cost_unit

    def find(self, limits: Floats, leeway: Floats | None = None) -> Found | None:
        """Without `leeway` the dual is solved in full, and the rule stepped off its ties."""
        point = None
        if leeway is not None and self._is_separable:
            point = self._balance(limits, leeway)
        elif leeway is not None:
            point = self._within_limits(leeway) if self.is_possible(limits) else None
        elif self.maximise(limits) is not None and (
            tied := self._within_limits(np.zeros(self._count))
        ):
            point = self._step_off_ties(tied)
        return None if point is None else self.reference.found(point.rule, point.tally)

    def _balance(self, limits: Floats, leeway: Floats) -> Point | None:
        """A rough solve with no master LP, which would take thousands of planes for 50 segments.

        Segments barely interact, so each multiplier is moved on its own. Only the first solve has
        the LP confirm a failure: a later one merely leaves a stop off the path.
        """
        dual, start = self.dual, self._balanced
        dual.set_limits(limits)
        mu = np.zeros(self._count) if start is None else start
        step = 0.3 * mu + 0.5 / (self.reference.rows * dual.row_weights)
        dual.balance(mu, step, np.maximum(self._grain(mu) * (mu > 0), leeway), 30)
        point = dual.cheapest()
        if point is None and start is None and self.is_possible(limits):
            point = self._within_limits(leeway)
        if point is not None and point.mu.any():
            self._balanced = point.mu
        return point

    def _approach(self) -> None:
        """With many constraints, get near the optimum before the first master LP."""
        dual = self.dual
        if self._count >= MANY and len(dual.tallies) == 1:
            step = 0.5 / (self.reference.rows * self.dual.row_weights)
            dual.balance(np.zeros(self._count), step, np.zeros(self._count), 30)

    def _grain(self, mu: Floats) -> Floats:
        """By how much (K,) a rate jumps when one row at the boundary changes its answer."""
        return np.minimum(self.dual.row_weights, 1 / (self.reference.rows * mu + 1e-12))

    def _within_limits(self, leeway: Floats) -> Point | None:
        """Solve for limits a little tighter, and tighter still wherever ties overshoot them."""
        dual = self.dual
        centre, _ = dual.highest(dual.gamma)
        margin = np.minimum(np.maximum(self._grain(centre.mu), leeway) / 2, dual.room() / 2)

        def is_done() -> bool:
            """Whether a rule keeps the limits, and leaves no more of them unused than it may."""
            if (best := dual.cheapest()) is None:
                return False
            centre, lower = dual.highest(dual.gamma)
            unused = np.maximum(np.maximum(self._grain(centre.mu), leeway), 2 * margin)
            return bool(best.cost - lower <= centre.mu @ unused + 1e-9)

        for iteration in range(_MOST_ITERATIONS):
            if is_done():
                break
            target = dual.gamma - margin
            if self._count >= MANY and iteration % 6 == 0:
                mu = dual.highest(target)[0].mu
                step = 0.02 * mu + 0.01 / (self.reference.rows * self.dual.row_weights)
                dual.balance(mu, step, np.maximum(self._grain(mu), 2 * margin), 40)
            if not is_done() and not dual.climb(target, 1e-10, 50, is_done):
                margin = margin / 3
                continue
            centre, _ = dual.highest(target)
            wider = np.maximum(3 * margin, self._grain(centre.mu) / 2)
            margin = np.where(centre.mu > 0, np.minimum(wider, 0.9 * dual.room()), margin)
        return dual.cheapest()

    def _step_off_ties(self, point: Point) -> Point:
        """A rule nearby that also keeps the limits, and that float32 noise cannot upset."""
        if not point.mu.any() or self.reference.is_steady(point.rule):
            return point
        dual = self.dual
        binding = np.flatnonzero(point.mu)[np.argsort(-point.mu[point.mu > 0])][:3]
        moves = [point.mu * (np.arange(self._count) == index) for index in binding] + [point.mu]
        for size, sign, move in product((5e-4, 1e-6, 1e-2), (1, -1), moves):
            moved = dual.evaluate(point.mu + sign * size * move)
            as_good = moved.cost <= point.cost + 2 * point.mu @ self._grain(point.mu)
            if (
                as_good
                and (moved.rates <= dual.gamma).all()
                and self.reference.is_steady(moved.rule)
            ):
                return moved
        return point
