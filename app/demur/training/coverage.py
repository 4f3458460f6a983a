"""Finds what is ordinary in each column, from the train and the tune rows.

An oddity is a missing value, a new category or a number out of range in one column, or the lack
of all numbers or of all values. One that these rows never show is not covered. Nor are the rarest
of the others, for as long as they take no more than `RARE` of the rows between them.
"""

import numpy as np

from demur.arrays import Bools, Floats
from demur.model.coverage import RARE, Coverage, with_rounding
from demur.model.inputs import Scaler
from demur.tables.schema import is_unseen
from demur.training.wild_cells import is_wild

MARGINS = (1, 2, 4, 8, 16, 32, 64)  # How far a range may reach past the train rows, in steps.
HEAVIEST_TAIL = 100.0


def fit_coverage(train: Floats, tune: Floats, numeric: Bools, scaler: Scaler) -> Coverage:
    """From encoded rows (n, d) and (m, d), and (d,) which columns are numbers."""
    low, high = _fit_ranges(train, tune, numeric, scaler)
    x = np.concatenate([train, tune])
    absent, unseen = np.isnan(x), is_unseen(x) & ~numeric
    sets = np.array([columns for columns in (numeric, np.ones_like(numeric)) if columns.any()])
    oddities = [
        (x < low) | (x > high),
        absent & ~unseen,
        unseen | np.concatenate([_seen_once(train, numeric), np.zeros(tune.shape, bool)]),
        np.column_stack([absent[:, columns].all(axis=1) for columns in sets]),
    ]
    ordinary = _are_ordinary(np.concatenate(oddities, axis=1))
    unbounded, missing, new, empty = np.split(ordinary, len(numeric) * np.arange(1, 4))
    return Coverage(
        low=np.where(unbounded, -np.inf, low),
        high=np.where(unbounded, np.inf, high),
        missing=missing,
        unseen=np.where(numeric, missing, new),
        sets=sets[~empty],
    )


def _are_ordinary(shown: Bools) -> Bools:
    """(k,) from which rows show each oddity (n, k)."""
    counts, allowed = shown.sum(axis=0), RARE * len(shown)
    ordinary, held = counts > allowed, np.zeros(len(shown), bool)
    rare = np.flatnonzero((counts > 0) & ~ordinary)
    for oddity in rare[counts[rare].argsort(kind="stable")]:
        if np.count_nonzero(held | shown[:, oddity]) <= allowed:
            held |= shown[:, oddity]
        else:
            ordinary[oddity] = True
    return np.asarray(ordinary)


def _seen_once(train: Floats, numeric: Bools) -> Bools:
    """(n, d) the categories that would be new, had their own row been left out."""
    found = np.zeros(train.shape, bool)
    for column in np.flatnonzero(~numeric):
        present = ~np.isnan(train[:, column])
        codes = train[present, column].astype(np.int64)
        found[present, column] = np.bincount(codes)[codes] == 1
    return found


def _fit_ranges(
    train: Floats, tune: Floats, numeric: Bools, scaler: Scaler
) -> tuple[Floats, Floats]:
    """The train rows' ranges, less wild cells, with the least margin that the tune rows keep to."""
    tame = ~np.isnan(train) & ~is_wild(scaler.standardise(train))
    spans = [_span(train[tame[:, j], j]) for j in range(len(numeric))]
    least, most, step = np.array(spans).T
    empty = ~tame.any(axis=0)

    def ranges(margin: float) -> tuple[Floats, Floats]:
        low, high = with_rounding(least - margin * step, most + margin * step)
        low[empty], high[empty] = np.inf, -np.inf
        low[~numeric], high[~numeric] = -np.inf, np.inf
        return low, high

    def share_outside(margin: float) -> float:
        low, high = ranges(margin)
        return float(((tune < low) | (tune > high)).any(axis=1).mean())

    allowed = share_outside(MARGINS[-1]) + RARE / 2
    return ranges(next(margin for margin in MARGINS if share_outside(margin) <= allowed))


def _span(values: Floats) -> tuple[float, float, float]:
    """A column's least and greatest value, and the step of its margin.

    The step is about the span of a bell-shaped column, and more where the tails are heavy.
    """
    if not len(values):
        return 0.0, 0.0, 0.0
    least, low, high, most = np.quantile(values, [0, 0.05, 0.95, 1]).tolist()
    span = most - least
    tail = min(span / (high - low), HEAVIEST_TAIL) if high > low else HEAVIEST_TAIL
    return least, most, span * tail / 2
