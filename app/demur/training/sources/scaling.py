"""Fits the scaling of the features, without their wild cells.

A wild cell is so far from the rest of its column that it is no measurement, and once it is left out
its standardised value gives it away. A heavy tail is not wild, since it thins out with no wide gap.
Nor is a far cluster of many different values, which may be a class.
"""

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.model.scoring.inputs import Scaler

# Both in standard deviations of the column's other cells.
FARTHEST = 100.0  # Beyond this any value is wild.
FAR = 30.0  # Beyond this a code for no reading is wild, and no row is fit to shape a Gaussian.
GAP = 5.0  # A wild cell is this many times as far out as the farthest of the others.
MAX_SHARE = 0.2  # Of a column. A commoner value is an ordinary state of the line.
FEW_VALUES = 8
FEW_SHARE = 0.005  # A long column may hold this share of different wild values, if that is more.
MIN_SPREAD_CELLS = 10  # Fewer cells off the median say little about a column's spread.
CONSTANT_UNIT = 1e-4  # Of the constant: about a thousand of its FP32 roundings.

_NINES = [10.0**digits - last for digits in range(3, 10) for last in (1, 0.1, 0.01)]
_CODES = np.array(
    [
        *_NINES,
        *np.array(_NINES[:9], np.float32),
        2**15 - 1,
        2**15,
        2**16 - 1,
        2**31 - 1,
        2**31,
        2**32 - 1,
    ]
)
_OVERLOAD = 1e30  # Instruments send 9.9E+37, or the largest FP32 value.


def fit_scaler(x: Floats) -> Scaler:
    """Wild cells are left out. A column that otherwise never varies keeps its unit."""
    left_out = np.isnan(x)
    for j in np.flatnonzero(~left_out.all(axis=0)):
        present = ~left_out[:, j]
        left_out[present, j] = find_wild(x[present, j])
    values = np.ma.masked_array(x, left_out)
    center, scale = values.mean(axis=0).filled(0.0), values.std(axis=0).filled(0.0)
    varies = (values.max(axis=0) > values.min(axis=0)).filled(False) & (scale > 0)
    constant = values.max(axis=0).filled(0.0)  # Exactly the value, which the mean may not be.
    return Scaler(np.where(varies, center, constant), np.where(varies, scale, 1.0))


def widen_constants(scaler: Scaler, train: Floats) -> Scaler:
    """Give a large constant a unit in which its FP32 rounding is nothing to the mixtures."""
    z = scaler.standardise(train)
    constant = ((z == 0) | is_wild(z)).all(axis=0)
    unit = np.maximum(scaler.scale, CONSTANT_UNIT * np.abs(scaler.center))
    return Scaler(scaler.center, np.where(constant, unit, scaler.scale))


def is_wild(z: Floats, x: Floats | None = None) -> Bools:
    """Which standardised numbers are wild. Only their values `x` can show a code for no reading."""
    wild: Bools = np.abs(z) > FARTHEST
    if x is not None:
        far = np.abs(z) > FAR
        wild[far] |= _looks_like_code(x[far])
    return wild


def find_wild(values: Floats) -> Bools:
    """(n,) the wild cells among one column's numbers, none of which is missing."""
    wild = find_codes(values, FAR)
    if wild.mean() > MAX_SHARE:
        wild[:] = False
    wild[~wild] = _beyond_gap(values[~wild])
    return wild


def find_codes(values: Floats, deviations: float) -> Bools:
    """(n,) the cells that hold a usual code for no reading, such as -9999, far from the rest.

    These are known by their look, even beside a constant or where they are most of the column.
    """
    codes = _looks_like_code(values)
    if not codes.any() or codes.all():
        return np.zeros(len(values), bool)
    rest = values[~codes]
    rest = rest[~_beyond_gap(rest)]
    center = rest.mean()
    spread = rest.std() if np.ptp(rest) else 1.0
    limit = max(deviations * spread, GAP * np.abs(rest - center).max())
    found: Bools = codes & (np.abs(values - center) > limit)
    return found


def without_far_rows(z: Floats, labels: Ints, numeric: Bools) -> tuple[Floats, Ints]:
    """The standardised rows (n, d) that have no number beyond `FAR`, and their labels.

    A class that would lose most of its rows keeps them, with the mean in each far cell.
    """
    far = (np.abs(z) > FAR) & numeric
    if not far.any():
        return z, labels
    kept = ~far.any(axis=1)
    kept |= (2 * np.bincount(labels, kept) < np.bincount(labels))[labels]
    return np.where(far, 0.0, z)[kept], labels[kept]


def _looks_like_code(values: Floats) -> Bools:
    found: Bools = np.isin(np.abs(values), _CODES) | (np.abs(values) >= _OVERLOAD)
    return found


def _beyond_gap(values: Floats) -> Bools:
    """Go outwards from the median, and cut at the first wide gap with few values beyond it."""
    offsets = values - np.median(values)
    ordered = offsets[np.argsort(np.abs(offsets))]
    distances, counts = np.abs(ordered), np.arange(1, len(values) + 1)
    variances = np.cumsum(ordered**2) / counts - (np.cumsum(ordered) / counts) ** 2
    limits = np.maximum(FARTHEST * np.sqrt(variances.clip(min=0)), GAP * distances)
    for inside in np.flatnonzero(distances[1:] > limits[:-1]) + 1:
        spread_cells = np.count_nonzero(distances[:inside])
        if (
            spread_cells >= MIN_SPREAD_CELLS
            and inside >= (1 - MAX_SHARE) * len(values)
            and len(np.unique(ordered[inside:])) <= max(FEW_VALUES, FEW_SHARE * spread_cells)
        ):
            beyond: Bools = np.abs(offsets) >= distances[inside]
            return beyond
    return np.zeros(len(values), bool)
