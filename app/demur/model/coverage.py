"""The values that a model has evidence for, column by column.

A certificate speaks of rows like the held-out ones. The mixtures' density misses some rows that
are not: it skips missing numbers and categories, and hardly sees one column of a wide table.
"""

from dataclasses import dataclass

import numpy as np

from demur.arrays import Bools, Floats
from demur.tables.schema.features import is_unseen

RARE = 0.005  # The share of ordinary rows that may be held for a rare value, over all columns.
_FLOAT32 = np.finfo(np.float32)


@dataclass(frozen=True)
class Coverage:
    """What is ordinary in each of d columns.

    low, high   (d,) the range of a number. It is empty for a column that never had a value
    missing     (d,) whether the value may be missing
    unseen      (d,) whether it may be a category that no train row had
    sets        (k, d) sets of columns, none of which may be missing as a whole
    absent      (d,) the share of rows whose value is missing or new, or 1 if that is unknown
    """

    low: Floats
    high: Floats
    missing: Bools
    unseen: Bools
    sets: Bools
    absent: Floats

    def uncovered(self, x: Floats) -> Bools:
        """(n, d) the cells that are not ordinary. A set is blamed only where no one cell is."""
        found: Bools = (x < self.low) | (x > self.high)
        if (absent := np.isnan(x)).any():
            found |= absent & ~np.where(is_unseen(x), self.unseen, self.missing)
            for columns in self.sets:
                found[absent[:, columns].all(axis=1) & ~found.any(axis=1)] = columns
        return found


def with_rounding(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The range that also holds its ends as FP32 rounds them."""
    return low - _rounding(low), high + _rounding(high)


def _rounding(values: Floats) -> Floats:
    sizes = np.abs(values)
    return np.maximum(sizes * float(_FLOAT32.eps), np.minimum(sizes, float(_FLOAT32.tiny)))
