"""Array types, and the names of the axes that docstrings use.

n rows, d features, N classes, C ensemble members, K constraints, I options.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
