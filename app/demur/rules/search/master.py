"""The master LP of the cutting-plane method: the best random mix of the rules seen so far."""

from dataclasses import dataclass

import highspy
import numpy as np

from demur.arrays import Floats

# The price of breaking a limit, and so the largest multiplier, in units of the typical cost.
PENALTY = 1e7
_DUAL_SIMPLEX, _PRIMAL_SIMPLEX = 1, 4


@dataclass(frozen=True)
class Mix:
    """`value` bounds the dual from above, and `mu` (K,) maximises the cuts' model of it."""

    value: float
    mu: Floats
    breaks_limits: bool


class Master:
    """min Σ λ·cost + PENALTY·Σ s over λ in the simplex, with Σ λ·rates − s ≤ limits and s ≥ 0.

    A rule is a column and the limits are the right-hand side, so HiGHS starts from its last basis
    when either changes.
    """

    def __init__(self, constraints: int) -> None:
        self._count = constraints
        self._rows = np.arange(constraints + 1, dtype=np.int32)
        self._limits = np.full(constraints, np.inf)
        self._highs = highs = highspy.Highs()  # type: ignore[no-untyped-call]
        highs.setOptionValue("output_flag", False)
        highs.setOptionValue("presolve", "off")
        highs.setOptionValue("primal_feasibility_tolerance", 1e-10)
        highs.setOptionValue("dual_feasibility_tolerance", 1e-10)
        highs.setOptionValue("small_matrix_value", 1e-12)
        self.clear()

    def clear(self) -> None:
        count, nothing = self._count, self._rows[:0]
        self._highs.clearModel()
        lower, upper = np.append(np.full(count, -np.inf), 1), np.append(self._limits, 1)
        self._highs.addRows(count + 1, lower, upper, 0, nothing, nothing, np.zeros(0))
        slacks, ones = self._rows[:count], np.ones(count)
        self._highs.addCols(
            count, PENALTY * ones, 0 * ones, np.inf * ones, count, slacks, slacks, -ones
        )

    def add(self, cost: float, rates: Floats) -> None:
        self._highs.addCol(cost, 0, np.inf, self._count + 1, self._rows, np.append(rates, 1))

    def solve(self, limits: Floats) -> Mix | None:
        """None where HiGHS cannot reach an optimum, even afresh."""
        highs = self._highs
        for row in np.flatnonzero(limits != self._limits).tolist():
            highs.changeRowBounds(row, -np.inf, limits[row])
        self._limits = limits
        # The dual simplex can fail on these LPs, even afresh, where the primal does not.
        for strategy in (_DUAL_SIMPLEX, _DUAL_SIMPLEX, _PRIMAL_SIMPLEX):
            highs.setOptionValue("simplex_strategy", strategy)
            highs.run()
            if highs.getModelStatus() == highspy.HighsModelStatus.kOptimal:
                solution = highs.getSolution()
                return Mix(
                    highs.getObjectiveValue(),
                    np.maximum(-np.array(solution.row_dual[: self._count]), 0),
                    max(solution.col_value[: self._count], default=0) > 1e-9,
                )
            highs.clearSolver()
        return None
