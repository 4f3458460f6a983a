"""Tells equal rows that are copies of one part from those that tie by chance.

Rounded values lie on a grid. By chance, two rows share a cell of it about as often as they lie one
step apart. Copies leave far more rows in one cell than in the next. A *pattern* is a filled cell.
"""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.neighbors import NearestNeighbors

from demur.arrays import Bools, Floats, Ints

EXCESS = 2.0  # Ties are copies if they are so many times as frequent as chance makes them.
CROWDED = 1.0  # The rows that chance puts in a cell, from which its ties prove nothing.
MOST_EQUAL_SCORES = 20  # More are a level of the model, such as a tree's leaf.
SURE = 0.99  # Probabilities pile up from here on.
FEW_VALUES, FEWEST_PATTERNS = 10, 20
MOST_COLUMNS, MOST_QUERIES, MOST_SEARCHED, STEPS_TRIED = 64, 400, 50_000, 6
WINDOW = 17
MOST_OWN_COLUMNS, MOST_REISSUES, RARE_TIES = 3, 20, 0.01
FEWEST_LEAVES = 50  # Beside a model's levels, fewer rare scores are taken for its small leaves.


def index_ties(x: Floats) -> Ints:
    """(n,) one number for all the equal rows of x (n, d)."""
    values = np.nan_to_num(x, nan=np.inf) + 0.0  # −0 + 0 = 0
    keys = np.array([row.tobytes() for row in values], dtype=object)
    return pd.factorize(keys)[0].astype(np.int64)


def find_copies(x: Floats, labels: Ints, *, are_scores: bool = False) -> Ints:
    """(n,) one number for all the rows of x (n, d) that seem to be one part.

    Where the grid is crowded, nothing tells which rows are the copies. They are taken to be as
    many as elsewhere, since to count only the sparse rows once would bias every rate.
    """
    patterns = index_ties(x)
    firsts, counts = np.unique(patterns, return_index=True, return_counts=True)[1:]
    if len(firsts) == len(x):
        return patterns
    grid, classes = _Grid(x[firsts], counts), labels[firsts]
    alike = pd.factorize(patterns * (labels.max() + 1) + labels)[0]
    by_chance = grid.rows_by_chance(classes)
    sparse = ~grid.crowded(by_chance)
    if are_scores:
        sparse &= (counts <= MOST_EQUAL_SCORES) & (x[firsts].max(axis=1) < SURE)
    is_lookup = (are_scores or not grid.is_fine) and _classes_vary(grid, sparse, patterns, labels)
    if are_scores and sparse.sum() < FEWEST_LEAVES and counts.max() > MOST_EQUAL_SCORES:
        is_lookup = True
    if is_lookup or not grid.has_excess(sparse, by_chance):
        return _in_runs(alike, np.full(len(x), _common_factor(np.bincount(alike))))
    rows, parts = (np.bincount(classes, each * sparse, labels.max() + 1) for each in (counts, 1))
    factors = np.where(parts >= FEWEST_PATTERNS, rows / np.maximum(parts, 1), 1)
    runs = len(firsts) + _in_runs(alike, factors[labels])
    return pd.factorize(np.where(sparse[patterns], patterns, runs))[0].astype(np.int64)


def find_reissues(x: Floats, labels: Ints) -> Ints:
    """(n,) one number for the rows of x (n, d) that are copies but for a few columns.

    Such a column, as a serial number or a cycle time is, has more values than the copied ones.
    The rest must be too fine to tie by chance, and the ties small and of one class, as the
    settings of a recipe are not.
    """
    counts = [np.unique(column, return_counts=True)[1] for column in x.T]
    finest = np.argsort([-len(each) for each in counts], kind="stable")
    log_ties = np.log([np.square(counts[j] / len(x)).sum() for j in finest])
    for own in range(1, min(MOST_OWN_COLUMNS, x.shape[1] - 2) + 1):
        if log_ties[own:].sum() + np.log(len(x)) > np.log(RARE_TIES):
            break
        if len(counts[finest[own]]) == len(x):
            continue
        ties = index_ties(x[:, finest[own:]])
        if np.bincount(ties).max() <= MOST_REISSUES and _share_a_class(ties, labels):
            return find_copies(x[:, finest[own:]], labels)
    return np.arange(len(x))


def _share_a_class(ties: Ints, labels: Ints) -> bool:
    """Whether tied rows differ in class far less often than any rows would."""
    firsts = np.unique(ties, return_index=True)[1][ties]
    is_later = firsts != np.arange(len(ties))
    by_chance = (1 - np.bincount(labels)[labels[firsts[is_later]]] / len(labels)).sum()
    return bool(by_chance >= FEW_VALUES and 3 * (labels != labels[firsts]).sum() < by_chance)


class _Grid:
    """The patterns (p, d) as cells, and how many rows (p,) each has."""

    def __init__(self, patterns: Floats, counts: Ints) -> None:
        rng = np.random.default_rng(0)
        cells = np.column_stack([_cells(column, rng) for column in patterns.T])
        finest = np.argsort(-cells.max(axis=0), kind="stable")[:MOST_COLUMNS]
        self.cells, self.counts = cells[:, finest], counts
        self.is_fine = (cells.max(axis=0) > max(len(counts) / 4, FEW_VALUES)).sum() > 1
        # A linear hash, so that a step is an addition. Its sums wrap round.
        self._weights = rng.integers(2**63, size=len(finest))
        self._keys = self.cells @ self._weights
        self._rows = pd.Series(counts).groupby(self._keys).sum()
        self.tied = rng.permutation(np.flatnonzero(counts > 1))[:MOST_QUERIES]
        others = np.union1d(rng.permutation(len(counts))[:MOST_SEARCHED], self.tied)
        search = NearestNeighbors(n_neighbors=min(5, len(others)), algorithm="brute")
        found = search.fit(self.cells[others]).kneighbors(self.cells[self.tied])[1]
        self.nearest = others[found[:, 1:]]  # (tied, up to 4)
        self._steps = self._common_steps()

    def rows_by_chance(self, classes: Ints) -> Floats:
        """(p,) the other rows to expect in each cell, if columns are independent within a class."""
        total = np.bincount(classes, self.counts)[classes]
        expected = total.copy()
        for column in self.cells.T:
            alike = pd.factorize(column * (classes.max() + 1) + classes)[0]
            others = np.bincount(alike, self.counts)[alike] - self.counts
            is_stop = (others == 0) & ((column == 0) | (column == column.max()))
            expected *= np.where(is_stop, 1, others / np.maximum(total - self.counts, 1))
        return np.asarray(expected)

    def crowded(self, by_chance: Floats) -> Bools:
        """(p,) judged without the next cell, which `has_excess` needs untouched."""
        crowded = by_chance >= CROWDED
        for step in self._steps[:1]:
            crowded |= sum(self._rows_at(k * step) > 0 for k in (-3, -2, 2, 3)) >= 3
        variants = np.zeros(len(crowded))  # The columns in which alone another is a little off.
        for column, weight in zip(self.cells.T, self._weights, strict=True):
            if column.max() < FEW_VALUES:
                variants += pd.Index(self._keys - column * weight).duplicated(keep=False)
            else:
                variants += np.isin(self._keys[:, None] + [-weight, weight], self._keys).any(axis=1)
        return np.asarray(crowded | (variants >= 3))

    def has_excess(self, among: Bools, by_chance: Floats) -> bool:
        """Whether more of these patterns are tied than chance explains."""
        units = list(np.eye(self.cells.shape[1], dtype=np.int64))
        chances = [1 - np.exp(-by_chance), *map(self._share_filled, [*self._steps, *units])]
        # A tie joins two rows in one pattern, where a step has a pattern at each end.
        expected = max(float(each[among].sum()) for each in chances) / 2
        return bool((self.counts[among] > 1).sum() > EXCESS * expected + 4 * expected**0.5)

    def _share_filled(self, step: Ints) -> Floats:
        """(p,) of the two cells that lie this step away, counting those within the grid."""
        moved = np.flatnonzero(step)
        ends = [self.cells[:, moved] + sign * step[moved] for sign in (-1, 1)]
        top = self.cells[:, moved].max(axis=0)
        inside = sum(((end >= 0) & (end <= top)).all(axis=1) for end in ends)
        filled = sum(self._rows_at(sign * step) > 0 for sign in (-1, 1))
        return np.asarray(filled / np.maximum(inside, 1))

    def _rows_at(self, step: Ints) -> Ints:
        return self._rows.reindex(self._keys + step @ self._weights, fill_value=0).to_numpy()

    def _common_steps(self) -> list[Ints]:
        """A step may move several columns, as when probabilities must sum to 1."""
        steps = self.cells[self.nearest] - self.cells[self.tied, None]
        steps = steps[steps.any(axis=2)]
        steps *= np.sign(steps[np.arange(len(steps)), (steps != 0).argmax(axis=1)])[:, None]
        distinct, counts = np.unique(steps, axis=0, return_counts=True)
        common = np.argsort(-counts, kind="stable")[:STEPS_TRIED]
        return list(distinct[common[counts[common] > 2]])


def _cells(column: Floats, rng: np.random.Generator) -> Ints:
    """(p,) the ranks of the values.

    In a column that tells most patterns apart, every value has a next one. There a gap is a step
    only if it is the least nearby and recurs, as one of a grid does.
    """
    values, ranks = np.unique(column, return_inverse=True)
    if len(values) <= max(FEW_VALUES, len(column) / 2):
        return ranks
    gaps = np.nan_to_num(np.diff(values), nan=np.inf)
    nearby = sliding_window_view(np.pad(gaps, WINDOW // 2, constant_values=np.inf), WINDOW)
    as_small = (nearby <= 1.001 * gaps[:, None]).sum(axis=1)
    is_step = (gaps <= 1.001 * nearby.min(axis=1)) & (as_small > 1) | (gaps <= 1.001 * gaps.min())
    widths = np.where(is_step, 1, rng.integers(4, 1000, len(gaps)))
    return np.asarray(np.append(0, widths.cumsum())[ranks])


def _classes_vary(grid: _Grid, among: Bools, patterns: Ints, labels: Ints) -> bool:
    """Whether tied rows differ in class about as often as neighbours do, as different parts would.

    This holds where the steps of a grid do not show, as among the scores of a tree's leaves.
    """
    ends = pd.Series(labels).groupby(patterns)
    first, last = ends.first().to_numpy(), ends.last().to_numpy()
    asked = among[grid.tied]
    tied, nearest = grid.tied[asked], grid.nearest[asked, :1]
    within, between = (first[tied] != last[tied]).sum(), (first[tied, None] != last[nearest]).sum()
    return bool(within and 3 * within >= between)


def _common_factor(counts: Ints) -> int:
    """How many times a whole table was repeated, where its counts are enough to show that."""
    return int(np.gcd.reduce(counts)) if len(counts) >= FEWEST_PATTERNS and np.ptp(counts) else 1


def _in_runs(alike: Ints, lengths: Floats) -> Ints:
    """(n,) the rows of each number in `alike`, cut into runs of these mean lengths (n,)."""
    places = pd.Series(alike).groupby(alike).cumcount().to_numpy()
    starts = np.random.default_rng(0).random(alike.max() + 1)[alike]
    runs = ((places + starts) / lengths).astype(np.int64)
    return np.asarray(pd.factorize(alike * (runs.max() + 1) + runs)[0], np.int64)
