"""How often a reading may repeat before its gauge counts as stuck.

A frozen gauge gives values that are ordinary one by one, so no density sees it. The statistic is
how many of the last `WINDOW` parts had this part's very value. Unlike the length of a run, it also
finds one frozen station among several that take turns.
"""

from dataclasses import dataclass
from typing import Self
from zlib import crc32

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from demur.arrays import Floats, Ints
from demur.tables.schema.features import Schema

Keys = NDArray[np.uint64]
"""(c, n) what is compared: for n parts, the whole reading, the picture, and then each number."""

REPEATS = "repeats.safetensors"
WINDOW = 200
READING, PICTURE, NUMBERS = range(3)
NOTHING = np.float64(np.nan).view(np.uint64)  # The key of a missing value, which repeats nothing.

_FEWEST_READINGS, _FEWEST_VALUES = 20, 30  # The limits where the table has no ties at all.
# How many times the table's own count is still ordinary. The narrow margin must do where the wide
# one would leave a value unwatched.
_WIDE_MARGIN, _NARROW_MARGIN = 8, 4
_MOST_LEVELS = 16  # A column of no more values is a setting or a grade, and no gauge.
_COMMON = 4  # So many values of each key have limits of their own, as a zero often needs.
_SMALL_CLASS = 50
_CELLS_AT_ONCE, _MOST_CELLS = 20_000, 2_000_000
_HASH_FACTOR, _HASH_BITS = np.uint64(0x9E3779B97F4A7C15), 7  # Fibonacci hashing.


@dataclass(frozen=True)
class Repeats:
    """The most parts in a window that may share a key's value.

    limits         (c,) for any value but the common ones
    common         (c, m) the values that the table repeats most
    common_limits  (c, m)
    """

    limits: Ints
    common: Keys
    common_limits: Ints

    @classmethod
    def of_table(cls, keys: Keys, labels: Ints) -> Self:
        """From a table's rows in their own order, which shows runs if it is that of time."""
        most = max(5 * WINDOW, _MOST_CELLS // len(keys))
        keys, labels = keys[:, -most:], labels[-most:]
        counts = count_repeats(empty_window(len(keys)), keys)
        common = np.full((len(keys), _COMMON), NOTHING)
        usual = np.ones((len(keys), _COMMON + 1), np.int64)
        for place, (column, count) in enumerate(zip(keys, counts, strict=True)):
            values, ordinary = _ordinary_counts(column, count, labels)
            top = np.argsort(-ordinary, kind="stable")[: _COMMON + 1]
            top = top[ordinary[top] > 1]
            usual[place, : len(top)] = ordinary[top]
            common[place, : len(top[:_COMMON])] = values[top[:_COMMON]]
            if place >= NUMBERS and len(values) <= _MOST_LEVELS:
                usual[place] = WINDOW
        fewest = np.where(np.arange(len(keys)) < NUMBERS, _FEWEST_READINGS, _FEWEST_VALUES)
        wide, narrow = (
            fewest[:, None] + margin * (usual - 1) for margin in (_WIDE_MARGIN, _NARROW_MARGIN)
        )
        limits = np.minimum(wide, np.maximum(narrow, WINDOW - 1))
        return cls(limits[:, -1], common, limits[:, :-1])

    def exceeded(self, keys: Keys, counts: Ints) -> tuple[Ints, Ints]:
        """The key and the part of each count that is past its limit."""
        places, parts = np.nonzero(counts > self.limits[:, None])
        if not len(places):
            return places, parts
        is_common = self.common[places] == keys[places, parts, None]
        is_past = counts[places, parts] > (self.common_limits[places] * is_common).sum(axis=1)
        return places[is_past], parts[is_past]


def own_numbers(schema: Schema) -> Ints:
    """The places of the numbers that no picture gives. Each has a key."""
    own = schema.features[: len(schema.features) - schema.from_picture]
    return np.flatnonzero([feature.kind == "number" for feature in own])


def keys_of(x: Floats, numbers: Ints, from_picture: int) -> Keys:
    """From encoded rows (n, d). Categories have no part in it: a frozen gauge outlasts a shift."""
    values = x.take(numbers, axis=1)
    keys = np.full((NUMBERS + len(numbers), len(x)), NOTHING)
    if len(numbers):
        keys[READING] = digest_rows(values)
        keys[NUMBERS:] = values.view(np.uint64).T
    if from_picture:
        keys[PICTURE] = digest_rows(x[:, -from_picture:])
    return keys


def empty_window(keys: int) -> Keys:
    return np.full((keys, WINDOW - 1), NOTHING)


def count_repeats(before: Keys, keys: Keys) -> Ints:
    """(c, n) how many of the `WINDOW` parts up to each have its value. `before` precedes them."""
    if keys.shape[1] == 1:  # A lone part is the usual case, and a view costs more than its sum.
        counts = (before == keys).sum(axis=1, keepdims=True) + 1
    else:
        windows = sliding_window_view(np.concatenate([before, keys], axis=1), WINDOW, axis=1)
        counts, step = np.empty(keys.shape, np.int64), max(1, _CELLS_AT_ONCE // len(keys))
        for start in range(0, keys.shape[1], step):
            some = slice(start, start + step)
            counts[:, some] = (windows[:, some] == keys[:, some, None]).sum(axis=2, dtype=np.uint8)
    return np.asarray(counts * (keys != NOTHING))


def bound_repeats(before: Keys, keys: Keys) -> Ints:
    """(c, n) at least what `count_repeats` gives, in a fraction of its time.

    The parts are cut into stretches of `WINDOW`, and the values of each are tallied by a hash. A
    part's window lies within its own stretch and the one before.
    """
    values = np.concatenate([before, keys], axis=1)
    values *= _HASH_FACTOR
    values >>= 64 - _HASH_BITS
    stretches = np.arange(values.shape[1]) // WINDOW + 1  # Each key begins with an empty one.
    bins = values.view(np.int64)
    bins += stretches << _HASH_BITS
    bins += np.arange(len(keys))[:, None] * (stretches[-1] + 1) << _HASH_BITS
    tally, own = np.bincount(bins.ravel()), bins[:, WINDOW - 1 :]
    bounds = tally.take(own) + tally.take(own - 2**_HASH_BITS)
    return np.asarray(np.minimum(bounds, WINDOW) * (keys != NOTHING))


def digest_rows(rows: Floats) -> Keys:
    """(n,) equal for equal rows. Python's hash of bytes would differ between processes."""
    return np.array([crc32(row) for row in np.ascontiguousarray(rows)], np.uint64)


def _ordinary_counts(column: Keys, counts: Ints, labels: Ints) -> tuple[Keys, Ints]:
    """The distinct values, each with its highest count in a window.

    That is at least what a window of one class would hold, since a line may have another class
    mix than its table.
    """
    values, inverse = np.unique(column, return_inverse=True)
    sizes = np.bincount(labels)
    pairs, ties = np.unique(inverse * len(sizes) + labels, return_counts=True)
    expected = WINDOW * (ties - 1) // np.maximum(sizes[pairs % len(sizes)], _SMALL_CLASS)
    ordinary = np.ones(len(values), np.int64)
    np.maximum.at(ordinary, inverse, counts)
    np.maximum.at(ordinary, pairs // len(sizes), expected)
    return values, np.where(values == NOTHING, 1, ordinary)
