"""Wild cells: numbers so far from the rest of their column that they are no measurements."""

import numpy as np

from demur.arrays import Bools, Floats

FARTHEST = 30.0  # Standard deviations of the column's other cells.


def is_wild(z: Floats) -> Bools:
    """Which of these standardised numbers are wild."""
    return np.abs(z) > FARTHEST
