"""Finds what is ordinary in each column, from the train and the tune rows.

An oddity is a missing value, a new category or a number out of range in one column, or the lack
of all numbers or of all values. One that these rows never show is not covered. Nor are the rarest
of the others, for as long as they take no more than `RARE` of the rows between them.
"""

import numpy as np

from demur.arrays import Bools, Floats
from demur.model.coverage import RARE, Coverage, with_rounding
from demur.model.scoring.inputs import Scaler
from demur.tables.schema.features import is_unseen
from demur.training.sources.scaling import is_wild

# A column's tail is the span of its values over that of their middle 90%: about 2 for a bell.
BELL_TAIL, LIGHT_TAIL, HEAVIEST_TAIL = 2.0, 3.0, 100.0
STRETCHES = (1, 2, 4, 8, 16, 32, 64)  # Of the margins of the columns whose tails are not light.


def fit_coverage(train: Floats, tune: Floats, numeric: Bools, scaler: Scaler) -> Coverage:
    """From encoded rows (n, d) and (m, d), and (d,) which columns are numbers."""
    low, high = _fit_ranges(train, tune, numeric, scaler)
    x = np.concatenate([train, tune])
    absent, unseen = np.isnan(x), is_unseen(x) & ~numeric
    sets = np.array([columns for columns in (numeric, np.ones_like(numeric)) if columns.any()])
    novel = unseen | np.concatenate([_seen_once(train, numeric), np.zeros(tune.shape, bool)])
    oddities = [
        (x < low) | (x > high),
        absent & ~unseen,
        novel,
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
        absent=(absent | novel).mean(axis=0),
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
    """The train rows' ranges, less wild cells, with a margin on each side.

    A bell-shaped column's margin is its span. Heavy tails get more, and are stretched further
    until the tune rows keep within them.
    """
    tame = ~np.isnan(train) & ~is_wild(scaler.standardise(train), train)
    spans = [_span(train[tame[:, j], j]) for j in range(len(numeric))]
    least, most, tail = np.array(spans).T
    empty = ~tame.any(axis=0)

    def ranges(stretch: float) -> tuple[Floats, Floats]:
        margin = (most - least) * np.where(tail > LIGHT_TAIL, stretch * tail / BELL_TAIL, 1)
        low, high = with_rounding(least - margin, most + margin)
        low[empty], high[empty] = np.inf, -np.inf
        low[~numeric], high[~numeric] = -np.inf, np.inf
        return low, high

    def share_outside(stretch: float) -> float:
        low, high = ranges(stretch)
        return float(((tune < low) | (tune > high)).any(axis=1).mean())

    allowed = share_outside(STRETCHES[-1]) + RARE / 2
    return ranges(next(each for each in STRETCHES if share_outside(each) <= allowed))


def _span(values: Floats) -> tuple[float, float, float]:
    """A column's least and greatest value, and its tail."""
    if not len(values):
        return 0.0, 0.0, 0.0
    least, low, high, most = np.quantile(values, [0, 0.05, 0.95, 1]).tolist()
    span = most - least
    tail = min(span / (high - low), HEAVIEST_TAIL) if high > low else HEAVIEST_TAIL
    return least, most, tail
